/** What the loader costs for each row: when rows are large, and when a map is concurrent. */
import { Worker } from 'node:worker_threads';
import { from, type Pipeline } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import { atLeast, figure, printTable } from '../report.js';
import { IMAGES, type Image } from './images.js';
import { inTurns, spreadOf } from '../turns.js';

const SCRIPT = new URL('./images.js', import.meta.url);
const WORKERS = 2;

/** Each run includes starting and ending its workers. */
export async function measureLargeRows(rounds: number): Promise<void> {
  const { bare, ...others } = await inTurns(rounds, {
    bare: () => millisOf(readBare),
    '2 threads': () => millisOf(() => readImages(WORKERS)),
    inline: () => millisOf(() => readImages(0)),
  });
  printTable(`${figure(IMAGES.rows)} rows of ${figure(IMAGES.bytes / 1000)} kB`, [
    { Reader: 'two bare workers with transfer lists', ms: spreadOf(bare) },
    ...Object.entries(others).map(([name, millis]) => ({
      Reader: `Dogear, ${name}`,
      ms: spreadOf(millis),
      Speed: atLeast(bare.median / millis.median, name === 'inline' ? undefined : 0.5),
    })),
  ]);
}

async function readImages(workers: number): Promise<void> {
  await using loader = new DataLoader<Image>({ dataset: SCRIPT, workers, batchSize: IMAGES.batch });
  const tally = new Tally();
  for await (const rows of loader) tally.add(rows);
  if (!tally.isWhole) throw new Error('Rows are missing.');
}

/** Each worker has two batches on order, as the loader's have. */
async function readBare(): Promise<void> {
  const tally = new Tally();
  const workers = Array.from(
    { length: WORKERS },
    (_, worker) => new Worker(SCRIPT, { workerData: { bare: { worker, workers: WORKERS } } }),
  );
  await new Promise<void>((resolve, reject) => {
    for (const worker of workers) {
      worker.on('error', reject).on('message', (rows: Image[]) => {
        worker.postMessage('more');
        tally.add(rows);
        if (tally.isWhole) resolve();
      });
      for (let order = 0; order < 2; order++) worker.postMessage('more');
    }
  });
  await Promise.all(workers.map((worker) => worker.terminate()));
}

class Tally {
  #sound = 0;

  get isWhole(): boolean {
    return this.#sound === IMAGES.rows;
  }

  add(rows: Image[]): void {
    for (const { id, pixels } of rows) this.#sound += Number(pixels.at(-1) === id % 256);
  }
}

const ROWS = 200_000;

/** The function does nothing, so this is the cost of the stage itself, inline. */
export async function measureMap(rounds: number): Promise<void> {
  const source = from({ length: ROWS, get: (id) => ({ id, label: id % 10 }) });
  const rows = [];
  for (const [name, input] of Object.entries({
    from: source,
    'shuffle(10_000)': source.shuffle(10_000),
  })) {
    const run = (concurrency: number) => () =>
      millisOf(() => drain(input.map(async (row) => row, { concurrency })));
    const { one, many } = await inTurns(rounds, { one: run(1), many: run(16) });
    rows.push({
      Behind: name,
      'One at a time, ms': spreadOf(one),
      'concurrency: 16, ms': spreadOf(many),
      Speed: atLeast(one.median / many.median),
    });
  }
  printTable(`An async map of ${figure(ROWS)} rows`, rows);
}

async function drain(pipeline: Pipeline<unknown>): Promise<void> {
  await using loader = new DataLoader({ dataset: () => pipeline });
  let rows = 0;
  for await (const { length } of loader) rows += length;
  if (rows !== ROWS) throw new Error('Rows are missing.');
}

async function millisOf(work: () => Promise<void>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
