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

interface Server extends Disposable {
  /** Copies of a file, whose requests take `millis`. They are new each time, so nothing is cached. */
  urlsOf(name: string, copies: number, millis: number): string;
}

export async function serve(folder: string): Promise<Server> {
  const server = fork(new URL('server.js', import.meta.url), [folder]);
  const [port] = await once(server, 'message');
  let run = 0;
  return {
    // The server ignores what follows a name, so that one file stands for many.
    urlsOf: (name, copies, millis) =>
      `http://127.0.0.1:${port}/${millis}/${name}/${run++}/{1..${copies}}`,
    [Symbol.dispose]: () => server.disconnect(),
  };
}

export async function latency({ sample, folder, bytes, rounds }: Setting): Promise<void> {
  const cases: [name: string, file: Sample, copies: number, shuffle?: boolean][] = [
    ['JSONL', sample(), 3],
    ['JSONL, shuffle: true', sample(), 3, true],
    ['JSONL in files of 500 kB', sample({ bytes: SMALL_BYTES }), (3 * bytes) / SMALL_BYTES],
    ['JSONL, zstd', sample({ codec: 'zstd' }), 3],
    ['Parquet', sample({ format: 'parquet' }), 3],
  ];
  using server = await serve(folder);
  const table: Record<string, string>[] = [];
  for (const [name, file, copies, shuffle] of cases) {
    const entrants = [0, 50].map((millis) => () => {
      const path = server.urlsOf(basename(file.path), copies, millis);
      return timeLoader({ ...file, path, rows: copies * file.rows }, { shuffle });
    });
    const [near, far] = await inTurns(Math.min(rounds, 3), entrants);
    const Ratio = atLeast(median(near) / median(far), 0.6);
    table.push({ Data: name, 'At once, ms': spreadOf(near), 'After 50 ms': spreadOf(far), Ratio });
  }
  printTable('Three times the size over HTTP, listing and sampling included', table);
}
