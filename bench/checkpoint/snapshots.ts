/** What it costs to save a loader after every batch, and to load it again. */
import { deepStrictEqual } from 'node:assert';
import { CheckpointStore, StorageWriter, type CheckpointMetadata } from 'dogear/checkpoint';
import { from, type Pipeline } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import { openStorage } from 'dogear/storage';
import { atMost, figure, printTable } from '../report.js';
import { median, spreadOf } from '../turns.js';
import { random, row } from '../workloads.js';
import { mean, millisOf } from './saving.js';

const WARM_UP_SAVES = 200;
/** Loads are slowest at the end of a chain, and slower before a fold than after it. */
const PLACES_LOADED = 8;

const next = random(1);
const RECORDS = Array.from({ length: 1000 }, () => row(next));

/** They cost next to nothing to make, which leaves the batch no time to hide a save in. */
const ROWS = {
  numbers: (id: number): unknown => id,
  records: (id: number): unknown => ({ ...RECORDS[id % RECORDS.length], id }),
};

interface Setup {
  rows: keyof typeof ROWS;
  buffer: number;
  saves: number;
}

class Recorder extends StorageWriter {
  readonly parts: CheckpointMetadata['parts'] = [];

  override finish(metadata: CheckpointMetadata): Promise<void> {
    this.parts.push(metadata.parts[0]);
    return super.finish(metadata);
  }
}

/** A loader and a store in memory. With a `prefetch` of 2, each batch comes with its own delta. */
class Loop {
  readonly loader: DataLoader;
  readonly #batches: AsyncIterator<unknown>;

  private constructor(
    { rows, buffer }: Setup,
    readonly store: CheckpointStore,
    readonly recorder: Recorder,
    readonly savesLoader: boolean,
  ) {
    const dataset = (): Pipeline<unknown> => from({ length: 1e8, get: ROWS[rows] }).shuffle(buffer);
    this.loader = new DataLoader({ dataset, batchSize: 32, prefetch: 2 });
    this.#batches = this.loader[Symbol.asyncIterator]();
  }

  static async start(setup: Setup, savesLoader: boolean, keep?: number): Promise<Loop> {
    const writer = new Recorder(await openStorage('memory:'));
    const store = await CheckpointStore.open(writer.storage, { writer, keep });
    const loop = new Loop(setup, store, writer, savesLoader);
    await loop.#batches.next(); // It fills the buffer.
    return loop;
  }

  async run(saves: number): Promise<void> {
    const { loader, store } = this;
    for (let left = saves; left > 0; left--) {
      await this.#batches.next();
      await store.save(loader.step, this.savesLoader ? { loader } : { counter: loader.step });
    }
  }
}

async function timeSaves(setup: Setup, savesLoader: boolean): Promise<[number, Recorder]> {
  const loop = await Loop.start(setup, savesLoader);
  globalThis.gc?.();
  const millis = await millisOf(() => loop.run(setup.saves));
  await loop.loader.close();
  return [(1000 * millis) / setup.saves, loop.recorder];
}

/** The most by which the last checkpoints of a chain load slower than the base that follows. */
async function timeLoads(setup: Setup): Promise<{ base: number; ratio: number }> {
  const loop = await Loop.start(setup, true, PLACES_LOADED + 1);
  const { loader, store, recorder } = loop;
  // Loading an earlier step would end the writer's chain.
  const reader = await CheckpointStore.open(recorder.storage, { readOnly: true });
  await loop.run(2);
  do await loop.run(1);
  while (!recorder.parts.at(-1)?.whole);
  const steps = await store.steps();
  const times = steps.map((): number[] => []);
  for (let round = 0; round < 8 + 300_000 / setup.buffer; round++) {
    // Each round starts one further, or the major collections would always fall on the same steps.
    for (let turn = round; turn < round + steps.length; turn++) {
      const i = turn % steps.length;
      times[i].push(await millisOf(() => reader.load(steps[i])));
    }
  }
  deepStrictEqual((await store.load())?.state, { loader: loader.stateDict() });
  await loader.close();
  const medians = times.map(median);
  const base = medians.pop() as number;
  return { base, ratio: Math.max(...medians) / base };
}

function setupsOf(saves: number): Setup[] {
  const kinds = Object.keys(ROWS) as Setup['rows'][];
  return kinds.flatMap((rows) => [10_000, 100_000].map((buffer) => ({ rows, buffer, saves })));
}

export async function measureSnapshots(saves: number, rounds: number): Promise<void> {
  const table = [];
  for (const setup of setupsOf(saves)) {
    for (const savesLoader of [false, true]) {
      await timeSaves({ ...setup, buffer: 10_000, saves: WARM_UP_SAVES }, savesLoader);
    }
    const [counters, loaders]: number[][] = [[], []];
    let parts: Recorder['parts'] = [];
    for (let round = 0; round < rounds; round++) {
      counters.push((await timeSaves(setup, false))[0]);
      const [micros, recorder] = await timeSaves(setup, true);
      loaders.push(micros);
      parts = recorder.parts;
    }
    table.push({
      Rows: setup.rows,
      Buffer: figure(setup.buffer),
      'A counter, µs': spreadOf(counters),
      '{ loader }, µs': spreadOf(loaders),
      'Of the counter': atMost(median(loaders) / median(counters), 3),
      Bases: figure(parts.filter(({ whole }) => whole).length),
      'Bytes a save': figure(mean(parts.map(({ bytes }) => bytes))),
      'Bytes of a base': figure(parts[1].bytes),
    });
  }
  printTable(`A batch of 32 and a save to memory, as the mean of ${figure(saves)}`, table);
}

export async function measureChains(): Promise<void> {
  const table = [];
  for (const setup of setupsOf(0)) {
    const { base, ratio } = await timeLoads(setup);
    table.push({
      Rows: setup.rows,
      Buffer: figure(setup.buffer),
      'A base, ms': figure(base),
      'The slowest delta, in bases': atMost(ratio, 2),
    });
  }
  printTable('Loading { loader } from memory', table);
}
