/** A cluster's configuration is on disk for exactly as long as its machines may exist. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { DogearError, quote, quoteWhole } from '../../errors.js';
import { CONFIG_VERSION, type Config } from './config.js';

const folder = (): string => join(homedir(), '.dogear', 'clusters');

export const recordPath = (name: string): string => join(folder(), `${name}.json`);

export const formatConfig = (config: Config): string => `${JSON.stringify(config, null, 2)}\n`;

export function listRecords(): string[] {
  const files = existsSync(folder()) ? readdirSync(folder()) : [];
  return files.filter((file) => file.endsWith('.json')).map((file) => basename(file, '.json'));
}

export function createRecord(config: Config): void {
  const name = config.cluster_name;
  try {
    mkdirSync(folder(), { recursive: true });
    writeFileSync(recordPath(name), formatConfig(config), { flag: 'wx' });
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    const problem =
      code === 'EEXIST'
        ? `A cluster named ${quote(name)} is up. Choose another name, or run: dogear cluster down ${name}`
        : `Could not write ${quoteWhole(recordPath(name))} (${code}). Set HOME to a writable folder.`;
    throw new DogearError('CLUSTER_REFUSED', problem, { cause });
  }
}

export function readRecord(name: string): Config {
  const path = recordPath(name);
  if (!existsSync(path)) {
    const problem = `No cluster named ${quote(name)} was brought up from here.`;
    const advice = `Those that are up: ${listRecords().map(quote).join(', ') || 'none'}.`;
    throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice} See dogear cluster up.`);
  }
  let cause: unknown;
  try {
    const config: Config = JSON.parse(readFileSync(path, 'utf8'));
    if (config.provider.dogear.version === CONFIG_VERSION && config.cluster_name === name)
      return config;
  } catch (error) {
    cause = error;
  }
  const problem = `${quoteWhole(path)} is not version ${CONFIG_VERSION} of the cluster ${quote(name)}.`;
  const advice = 'Upgrade Dogear, or run ray down on that file and then delete it.';
  throw new DogearError('UNSUPPORTED_VERSION', `${problem} ${advice}`, { cause });
}

export function deleteRecord(name: string): void {
  rmSync(recordPath(name), { force: true });
}
