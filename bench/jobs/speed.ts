import { createReadStream, createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { jsonl } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { writeSample, type Row } from '../files/samples.js';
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

export async function trivial(root: string, scaled: Scaled): Promise<void> {
  const { path, rows } = writeSample(root, 'jsonl', scaled(300e6), 'ASCII');
  const job = { dataset: () => jsonl<Row>(path), process: (batch: Row[]) => batch.map(transform) };
  const entrants: Record<string, (folder: string) => Promise<{ rows: number }>> = {
    'A bare script': (folder) => bareScript(path, folder),
    runJob: (folder) => runJob({ ...job, ...placesIn(folder) }),
    'runJob with idColumn': (folder) => runJob({ ...job, ...placesIn(folder), idColumn: 'id' }),
    'runJob to Parquet': (folder) => runJob({ ...job, ...placesIn(folder), format: 'parquet' }),
  };
  const rates: Record<string, number> = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, run] of Object.entries(entrants)) {
      const folder = mkdtempSync(join(root, 'run'));
      globalThis.gc?.();
      const start = performance.now();
      const done = await run(folder);
      rates[name] = Math.max(rates[name] ?? 0, (1000 * rows) / (performance.now() - start));
      if (done.rows !== rows) throw new Error(`${name} did ${done.rows} rows of ${rows}.`);
      rmSync(folder, { recursive: true });
    }
  }
  printTable(
    `A trivial process over ${figure(rows)} rows of JSONL, best of ${ROUNDS}`,
    Object.entries(rates).map(([name, rate]) => ({
      Program: name,
      'Rows/s': figure(rate),
      'Of the bare script': atLeast(
        rate / rates['A bare script'],
        name === 'runJob' ? 0.5 : undefined,
      ),
    })),
  );
}

export async function slowCalls(root: string, scaled: Scaled): Promise<void> {
  const [concurrency, batchSize, callMs] = [32, 32, 50];
  const { path, rows } = writeSample(root, 'jsonl', scaled(100e6), 'ASCII');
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
