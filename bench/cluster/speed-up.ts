import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { atLeast, figure, printTable } from '../report.js';
import { scratchFolder } from '../setup.js';

const DOGEAR = fileURLToPath(new URL('../../lib/cli/main.js', import.meta.url));
const JOB = fileURLToPath(new URL('job.js', import.meta.url));

export function benchSpeedUp({ rows, rounds }: { rows: number; rounds: number }): void {
  const times = Array.from({ length: rounds }, () => [timeJob(1, rows), timeJob(2, rows)]);
  const [one, two] = [0, 1].map((entrant) => Math.min(...times.map((round) => round[entrant])));
  printTable(`A CPU-bound job of ${figure(rows)} rows under dogear run`, [
    { Ranks: '1', Seconds: figure(one), 'Speed-up': '' },
    { Ranks: '2', Seconds: figure(two), 'Speed-up': atLeast(one / two, 1.7) },
  ]);
}

/** The whole command, with its start-up and its commits. */
function timeJob(ranks: number, rows: number): number {
  const folder = scratchFolder();
  const start = performance.now();
  const job = [process.execPath, JOB, folder, `${rows}`];
  const args = [DOGEAR, 'run', '--ranks', `${ranks}`, '--max-restarts', '0', '--', ...job];
  execFileSync(process.execPath, args, { stdio: 'inherit' });
  const seconds = (performance.now() - start) / 1000;
  const files = readdirSync(join(folder, 'output')).filter((file) => file.endsWith('.jsonl'));
  const lines = files.flatMap((file) =>
    readFileSync(join(folder, 'output', file), 'utf8')
      .trim()
      .split('\n'),
  );
  if (lines.length !== rows || new Set(lines).size !== rows)
    throw new Error('The output is wrong.');
  return seconds;
}
