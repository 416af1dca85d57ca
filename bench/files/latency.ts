/** How much of its rate one partition keeps when each request takes 50 ms. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { atLeast, printTable } from '../report.js';
import { median, spreadOf } from '../turns.js';
import { timeLoader } from './dataset.js';
import type { Sample } from './samples.js';
import { inTurns, type Setting } from './setting.js';

const SMALL_BYTES = 500_000;

/** A pass over copies of a file in the served folder. `time` gives its milliseconds. */
export interface RemotePass {
  name: string;
  path: string;
  copies: number;
  time(urls: string): Promise<number>;
}

export async function raceDelays(
  folder: string,
  passes: RemotePass[],
  rounds: number,
): Promise<void> {
  const server = fork(new URL('server.js', import.meta.url), [folder]);
  const [port] = await once(server, 'message');
  const table: Record<string, string>[] = [];
  let run = 0;
  try {
    for (const { name, path, copies, time } of passes) {
      // The server ignores what follows a name, so one file stands for many, and for new ones in
      // each run, which then has to take its own samples.
      const entrants = [0, 50].map(
        (millis) => () =>
          time(`http://127.0.0.1:${port}/${millis}/${basename(path)}/${run++}/{1..${copies}}`),
      );
      const [near, far] = await inTurns(rounds, entrants);
      const Ratio = atLeast(median(near) / median(far), 0.6);
      table.push({
        Data: name,
        'At once, ms': spreadOf(near),
        'After 50 ms': spreadOf(far),
        Ratio,
      });
    }
  } finally {
    server.disconnect();
  }
  printTable('Three times the size over HTTP, listing and sampling included', table);
}

export function latency({ sample, folder, bytes, rounds }: Setting): Promise<void> {
  const over = (name: string, file: Sample, copies: number, shuffle?: boolean): RemotePass => ({
    ...{ name, path: file.path, copies },
    time: (path) => timeLoader({ ...file, path, rows: copies * file.rows }, { shuffle }),
  });
  const passes = [
    over('JSONL', sample(), 3),
    over('JSONL, shuffle: true', sample(), 3, true),
    over('JSONL in files of 500 kB', sample({ bytes: SMALL_BYTES }), (3 * bytes) / SMALL_BYTES),
    over('JSONL, zstd', sample({ codec: 'zstd' }), 3),
    over('Parquet', sample({ format: 'parquet' }), 3),
  ];
  return raceDelays(folder, passes, Math.min(rounds, 3));
}
