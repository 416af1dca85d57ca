/** What each benchmark's program starts with. */
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';

/** The command line of an npm script, with `--parts` to choose among its measurements. */
export function commandFor(script: string, parts: string[]): Command {
  return new Command(`npm run ${script} --`)
    .addOption(new Option('--parts <names...>', 'what to measure').choices(parts).default(parts))
    .action(() => {
      console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}`);
    });
}

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1.');
}

export function parseScale(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

/** A folder that is deleted when the program ends, also by Ctrl-C. */
export function scratchFolder(parent = tmpdir()): string {
  const folder = mkdtempSync(join(parent, 'dogear-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  return folder;
}
