/** Runs Ray's own commands on a cluster's configuration. */
import type { Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { quoteWhole } from '../../errors.js';
import { runGroup } from '../process-group.js';
import type { Config } from './config.js';
import { recordPath } from './records.js';

export interface CommandResult {
  succeeded: boolean;
  printed: string;
  /** For a message: how it ended, and its last lines. */
  report: string;
}

interface Options {
  signal?: AbortSignal;
  timeoutMs?: number;
  output?: Writable;
}

/** This process's, which passes on its proxy settings. */
export function rayEnvironment(config: Config): NodeJS.ProcessEnv {
  const { variables } = config.provider.dogear;
  const env: NodeJS.ProcessEnv = { ...process.env, ...variables, PYTHONUNBUFFERED: '1' };
  if (!variables.AWS_PROFILE) delete env.AWS_PROFILE;
  if (variables.AWS_SHARED_CREDENTIALS_FILE) {
    // Keys in the environment would win over the file, and may be another account's.
    delete env.AWS_ACCESS_KEY_ID;
    delete env.AWS_SECRET_ACCESS_KEY;
    delete env.AWS_SESSION_TOKEN;
  }
  return env;
}

export async function runRay(
  config: Config,
  args: string[],
  options: Options,
): Promise<CommandResult> {
  const { signal, timeoutMs, output } = options;
  signal?.throwIfAborted();
  const timeout = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
  const chunks: Buffer[] = [];
  const ending = await runGroup(['ray', ...args, recordPath(config.cluster_name)], {
    env: rayEnvironment(config),
    stop: AbortSignal.any([signal ?? [], timeout ?? []].flat()),
    graceMs: 2000,
    onOutput: (bytes) => [chunks.push(bytes), output?.write(bytes)],
    advice: 'Machines are created by Ray. Install it with: pip install "ray[default]" boto3',
  });
  const printed = stripVTControlCharacters(Buffer.concat(chunks).toString());
  const how = timeout?.aborted ? `had not finished after ${timeoutMs} ms` : ending.summary;
  const lines = printed
    .replace(/^.*\.py:\d+ -- /gm, '')
    .trim()
    .split(/\s*\n\s*/);
  const last = quoteWhole(lines.slice(-4).join(' | ').slice(-800));
  return { succeeded: ending.status === 0, printed, report: `ray ${args[0]} ${how}: ${last}.` };
}
