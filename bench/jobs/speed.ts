import { createReadStream, createWriteStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { jsonl, type Pipeline } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { sampleIn, type Row } from '../files/samples.js';
import { atLeast, figure, printTable } from '../report.js';

export type Scaled = (size: number) => number;

const ROUNDS = 3;
const transform = (row: Row): object => ({ ...row, length: row.text.length });

const placesIn = (folder: string): { checkpoint: string; output: string; progress: false } => ({
  checkpoint: join(folder, 'checkpoint'),
  output: join(folder, 'output'),
  progress: false,
});

/** Reads and writes in blocks, and never syncs. */
async function bareScript(from: string, folder: string): Promise<{ rows: number }> {
  let rows = 0;
  async function* convert(chunks: AsyncIterable<string>): AsyncGenerator<string> {
    let rest = '';
    for await (const chunk of chunks) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      rows += lines.length;
      yield lines.map((line) => `${JSON.stringify(transform(JSON.parse(line)))}\n`).join('');
    }
  }
  await pipeline(createReadStream(from, 'utf8'), convert, createWriteStream(join(folder, 'out')));
  return { rows };
}

/** Gives the writer its columns ready made, and neither reads nor writes a file. */
function writerAlone(path: string): () => Promise<{ rows: number }> {
  const lines = readFileSync(path, 'utf8').trim().split('\n');
  const rows = lines.map((line) => transform(JSON.parse(line)) as Record<string, unknown>);
  const groups = Array.from({ length: Math.ceil(rows.length / 50_000) }, (_, index) =>
    Object.keys(rows[0]).map((name) => ({
      name,
      data: rows.slice(50_000 * index, 50_000 * (index + 1)).map((row) => row[name]),
    })),
  );
  const count = rows.length;
  return async () => {
    for (const columnData of groups) parquetWriteBuffer({ columnData });
    return { rows: count };
  };
}

export async function trivial(root: string, scaled: Scaled): Promise<void> {
  const { path, rows } = sampleIn(root, {
    format: 'jsonl',
    text: 'short rows',
    bytes: scaled(100e6),
  });
  const dataset = (): Pipeline<Row> => jsonl<Row>(path);
  const job = { dataset, process: (batch: Row[]) => batch.map(transform) };
  const entrants: Record<string, (folder: string) => Promise<{ rows: number }>> = {
    'A bare script': (folder) => bareScript(path, folder),
    runJob: (folder) => runJob({ ...job, ...placesIn(folder) }),
    'runJob with idColumn': (folder) => runJob({ ...job, ...placesIn(folder), idColumn: 'id' }),
    'runJob with processRow': (folder) =>
      runJob({ dataset, processRow: transform, concurrency: 64, ...placesIn(folder) }),
    'runJob to Parquet': (folder) => runJob({ ...job, ...placesIn(folder), format: 'parquet' }),
    'hyparquet-writer alone': writerAlone(path),
  };
  const rates = new Map(Object.keys(entrants).map((name) => [name, [] as number[]]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, run] of Object.entries(entrants)) {
      const folder = mkdtempSync(join(root, 'run'));
      globalThis.gc?.();
      const start = performance.now();
      const done = await run(folder);
      rates.get(name)?.push((1000 * rows) / (performance.now() - start));
      if (done.rows !== rows) throw new Error(`${name} did ${done.rows} rows of ${rows}.`);
      rmSync(folder, { recursive: true });
    }
  }
  const median = (name: string): number =>
    rates.get(name)?.sort((a, b) => a - b)[ROUNDS >> 1] ?? NaN;
  const ratio = (name: string, peer: string, targets: Record<string, number>): string =>
    atLeast(median(name) / median(peer), targets[name]);
  printTable(
    `A trivial function over ${figure(rows)} rows of JSONL, median of ${ROUNDS}`,
    Array.from(rates, ([name, all]) => ({
      Program: name,
      'Rows/s': figure(median(name)),
      Spread: `${figure(Math.min(...all))} to ${figure(Math.max(...all))}`,
      'Of the bare script': ratio(name, 'A bare script', { runJob: 0.5, 'runJob to Parquet': 0.5 }),
      'Of runJob': ratio(name, 'runJob', { 'runJob with processRow': 0.158 }),
    })),
  );
}

export async function slowCalls(root: string, scaled: Scaled): Promise<void> {
  const [concurrency, batchSize, callMs] = [32, 32, 50];
  const { path, rows } = sampleIn(root, {
    format: 'jsonl',
    text: 'short rows',
    bytes: scaled(100e6),
  });
  const ideal = (1000 * concurrency * batchSize) / callMs;
  const table = [];
  for (const [buffer, prefetch] of [[0], [10_000], [10_000, 1]]) {
    const start = performance.now();
    await runJob({
      dataset: () => (buffer ? jsonl<Row>(path).shuffle(buffer) : jsonl<Row>(path)),
      process: async (batch) => (await setTimeout(callMs, batch)).map(transform),
      ...{ concurrency, batchSize, prefetch, ...placesIn(mkdtempSync(join(root, 'run'))) },
    });
    const rate = (1000 * rows) / (performance.now() - start);
    table.push({
      'Shuffle buffer': figure(buffer),
      prefetch: String(prefetch ?? ''),
      'Rows/s': figure(rate),
      'Of the ideal': atLeast(rate / ideal, 0.9),
    });
  }
  printTable(`Calls of ${callMs} ms, ${concurrency} at a time, with ${batchSize} rows each`, table);
}
