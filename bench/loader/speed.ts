import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderOptions } from 'dogear/loader';
import type { Python } from '../python.js';
import { atLeast, printTable } from '../report.js';
import dataset, { BATCH, type Name } from './dataset.js';
import { inTurns, spreadOf } from '../turns.js';

const TARGETS = { cursor: 3, shuffle: 10, shards: 15 };

type AfterBatch = (loader: DataLoader<unknown, { name: Name }>) => Promise<unknown> | undefined;
type Tuning = Pick<LoaderOptions, 'prefetch' | 'mode'>;

/** With a `prefetch` of 2, as torchdata has, each 32 rows travel with a delta of their own. */
const SETUPS: Record<string, Tuning> = {
  threads: {},
  processes: { mode: 'process' },
  'threads, a delta per batch': { prefetch: 2 },
};

/** Each figure is the median of `rounds` runs on a fresh loader, which the entrants take in turn. */
export async function measureSpeed(
  rounds: number,
  seconds: number,
  torchdata?: Python<unknown>,
): Promise<void> {
  for (const saves of [false, true]) {
    const rows = [];
    for (const name of ['cursor', 'shuffle', 'shards'] as const) {
      const afterBatch: AfterBatch = saves ? (loader) => void loader.stateDict() : () => undefined;
      const ours = Object.entries(SETUPS).map(([setup, tuning]) => [
        setup,
        () => rateOf(name, tuning, seconds, afterBatch),
      ]);
      const entrants = { ...Object.fromEntries(ours), ...peer(torchdata, name, saves, seconds) };
      const rates = await inTurns<string>(rounds, entrants);
      const cells = Object.entries(rates).map(([entrant, rate]) => {
        if (!torchdata || entrant === 'torchdata') return [entrant, spreadOf(rate)];
        const ratio = atLeast(rate.median / rates.torchdata.median, saves ? 1 : TARGETS[name]);
        return [entrant, `${spreadOf(rate)}: ${ratio}`];
      });
      rows.push({ Dataset: name, ...Object.fromEntries(cells) });
    }
    printTable(`Batches a second${saves ? ', with stateDict() after each' : ''}`, rows);
  }
}

/** Both loaders send a delta with each batch. Ours is also saved, where torchdata's is only asked. */
export async function measureSaves(
  rounds: number,
  seconds: number,
  torchdata?: Python<unknown>,
): Promise<void> {
  const saving = (name: Name) => async (): Promise<number> => {
    const store = await CheckpointStore.open('memory:');
    return rateOf(name, { prefetch: 2 }, seconds, (loader) => store.save(loader.step, { loader }));
  };
  const rates = await inTurns<string>(rounds, {
    tracked: saving('trackedShards'),
    scanned: saving('shards'),
    ...peer(torchdata, 'shards', true, seconds),
  });
  const rows = Object.entries(rates).map(([name, rate]) => ({
    State: name,
    'Batches a second': spreadOf(rate),
    ...(torchdata && {
      Speed: atLeast(rate.median / rates.torchdata.median, name === 'tracked' ? 50 : undefined),
    }),
  }));
  printTable('shards, with a delta and a save to memory for each batch', rows);
}

function peer(
  torchdata: Python<unknown> | undefined,
  workload: Name,
  saves: boolean,
  seconds: number,
): Record<string, () => Promise<number>> {
  const question = { workload, saves, warm_up: seconds, seconds };
  return torchdata ? { torchdata: () => torchdata.ask(question) } : {};
}

/** It warms up for as long as it is timed. */
async function rateOf(
  name: Name,
  tuning: Tuning,
  seconds: number,
  afterBatch: AfterBatch,
): Promise<number> {
  const options = { dataset, args: { name }, workers: 2, batchSize: BATCH };
  await using loader = new DataLoader({ ...options, ...tuning });
  const batches = loader[Symbol.asyncIterator]();
  await batches.next();
  async function rate(): Promise<number> {
    const [start, first] = [performance.now(), loader.step];
    while (performance.now() - start < 1000 * seconds) {
      await batches.next();
      const saving = afterBatch(loader);
      if (saving) await saving;
    }
    return (1000 * (loader.step - first)) / (performance.now() - start);
  }
  await rate();
  return await rate();
}
