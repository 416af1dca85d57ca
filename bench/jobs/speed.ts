import { createReadStream, createWriteStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { snappyCompressor } from 'hysnappy';
import { jsonl, type Pipeline } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { sampleIn, type Row } from '../files/samples.js';
import { inTurns, spreadOf } from '../turns.js';
import { atLeast, figure, printTable } from '../report.js';

/** What the command line says to each part. */
export interface Sizes {
  scaled(size: number): number;
  rounds: number;
  release?: string;
}

/** Works in an empty folder. */
type Program = (folder: string) => Promise<{ rows: number }>;

const transform = (row: Row): object => ({ ...row, length: row.text.length });
const transformAll = (batch: Row[]): object[] => batch.map(transform);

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
function writersAlone(path: string): Record<string, Program> {
  const lines = readFileSync(path, 'utf8').trim().split('\n');
  const rows = lines.map((line) => transform(JSON.parse(line)) as Record<string, unknown>);
  const groups = Array.from({ length: Math.ceil(rows.length / 50_000) }, (_, index) =>
    Object.keys(rows[0]).map((name) => ({
      name,
      data: rows.slice(50_000 * index, 50_000 * (index + 1)).map((row) => row[name]),
    })),
  );
  const count = rows.length;
  const write = async (compressors = {}): Promise<{ rows: number }> => {
    for (const columnData of groups) parquetWriteBuffer({ columnData, compressors });
    return { rows: count };
  };
  return {
    'hyparquet-writer alone': () => write(),
    'The same with hysnappy': () => write({ SNAPPY: snappyCompressor() }),
  };
}

async function otherRelease(checkout: string, path: string): Promise<Program> {
  const [data, jobs] = await Promise.all(
    ['data', 'jobs'].map(
      (entry) => import(pathToFileURL(resolve(checkout, `dist/lib/${entry}/index.js`)).href),
    ),
  );
  return (folder) =>
    jobs.runJob({ dataset: () => data.jsonl(path), process: transformAll, ...placesIn(folder) });
}

async function rateOf(program: Program, root: string, rows: number): Promise<number> {
  const folder = mkdtempSync(join(root, 'run'));
  globalThis.gc?.();
  const start = performance.now();
  const done = await program(folder);
  const rate = (1000 * rows) / (performance.now() - start);
  if (done.rows !== rows) throw new Error(`A program did ${done.rows} rows of ${rows}.`);
  rmSync(folder, { recursive: true });
  return rate;
}

/** The rows a second of each program. */
function race(
  programs: Record<string, Program>,
  root: string,
  { rows, rounds }: { rows: number; rounds: number },
): ReturnType<typeof inTurns<string>> {
  const entrants = Object.entries(programs).map(([name, program]) => [
    name,
    () => rateOf(program, root, rows),
  ]);
  return inTurns(rounds, Object.fromEntries(entrants));
}

export async function trivial(root: string, { scaled, rounds, release }: Sizes): Promise<void> {
  const { path, rows } = sampleIn(root, {
    format: 'jsonl',
    text: 'short rows',
    bytes: scaled(100e6),
  });
  const dataset = (): Pipeline<Row> => jsonl<Row>(path);
  const job = { dataset, process: transformAll };
  const programs: Record<string, Program> = {
    'A bare script': (folder) => bareScript(path, folder),
    runJob: (folder) => runJob({ ...job, ...placesIn(folder) }),
    ...(release && { 'runJob of the other release': await otherRelease(release, path) }),
    'runJob with idColumn': (folder) => runJob({ ...job, ...placesIn(folder), idColumn: 'id' }),
    'runJob with processRow': (folder) =>
      runJob({ dataset, processRow: transform, concurrency: 64, ...placesIn(folder) }),
    'runJob to Parquet': (folder) => runJob({ ...job, ...placesIn(folder), format: 'parquet' }),
    ...writersAlone(path),
  };
  const rates = await race(programs, root, { rows, rounds });
  const ratio = (name: string, peer: string, targets: Record<string, number>): string =>
    atLeast(rates[name].median / rates[peer].median, targets[name]);
  printTable(
    `A trivial function over ${figure(rows)} rows of JSONL, median of ${rounds}`,
    Object.entries(rates).map(([name, runs]) => ({
      Program: name,
      'Rows/s': spreadOf(runs),
      'Of the bare script': ratio(name, 'A bare script', { runJob: 0.5, 'runJob to Parquet': 0.5 }),
      'Of runJob': ratio(name, 'runJob', { 'runJob with processRow': 0.158 }),
      'Of the writer': ratio(name, 'hyparquet-writer alone', { 'runJob to Parquet': 0.8 }),
    })),
  );
}

export async function slowCalls(root: string, { scaled, rounds }: Sizes): Promise<void> {
  const [concurrency, batchSize, callMs] = [32, 32, 50];
  const { path, rows } = sampleIn(root, {
    format: 'jsonl',
    text: 'short rows',
    bytes: scaled(100e6),
  });
  const ideal = (1000 * concurrency * batchSize) / callMs;
  const job =
    (buffer: number, prefetch?: number): Program =>
    (folder) =>
      runJob({
        dataset: () => (buffer ? jsonl<Row>(path).shuffle(buffer) : jsonl<Row>(path)),
        process: async (batch) => transformAll(await setTimeout(callMs, batch)),
        ...{ concurrency, batchSize, prefetch, ...placesIn(folder) },
      });
  const programs = {
    'In order': job(0),
    'With .shuffle(10_000)': job(10_000),
    'The same with prefetch: 1': job(10_000, 1),
  };
  printTable(
    `Calls of ${callMs} ms, ${concurrency} at a time, with ${batchSize} rows each, median of ${rounds}`,
    Object.entries(await race(programs, root, { rows, rounds })).map(([name, runs]) => ({
      Input: name,
      'Rows/s': spreadOf(runs),
      'Of the ideal': atLeast(runs.median / ideal, 0.9),
    })),
  );
}
