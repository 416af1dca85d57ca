import { DataLoader, type LoaderOptions } from 'dogear/loader';
import type { Python } from '../python.js';
import { atLeast, figure, printTable } from '../report.js';
import dataset, { BATCH, type Name } from './dataset.js';

const TARGETS: Record<Name, number> = { cursor: 3, shuffle: 10, shards: 15 };
const WARM_UP_SECONDS = 0.5;
const SECONDS = 1;

type Tuning = Pick<LoaderOptions, 'prefetch' | 'mode'>;

/** With a `prefetch` of 2, as torchdata has, each 32 rows travel with a delta of their own. */
const SETUPS: Record<string, Tuning> = {
  threads: {},
  processes: { mode: 'process' },
  'threads, a delta per batch': { prefetch: 2 },
};

/** Each figure is the median of `rounds` runs on a fresh loader, which the entrants take in turn. */
export async function measureSpeed(rounds: number, torchdata?: Python<unknown>): Promise<void> {
  for (const saves of [false, true]) {
    const rows = [];
    for (const name of Object.keys(TARGETS) as Name[]) {
      const rates: Record<string, number[]> = {};
      for (let round = 0; round < rounds; round++) {
        for (const [setup, tuning] of Object.entries(SETUPS)) {
          (rates[setup] ??= []).push(await rateOf(name, tuning, saves));
        }
        const question = { workload: name, saves, warm_up: WARM_UP_SECONDS, seconds: SECONDS };
        if (torchdata) (rates.torchdata ??= []).push(await torchdata.ask(question));
      }
      const cells = Object.entries(rates).map(([entrant, runs]) => {
        const rate = median(runs);
        if (!torchdata || entrant === 'torchdata') return [entrant, figure(rate)];
        const ratio = atLeast(rate / median(rates.torchdata), saves ? 1 : TARGETS[name]);
        return [entrant, `${figure(rate)}: ${ratio}`];
      });
      rows.push({ Dataset: name, ...Object.fromEntries(cells) });
    }
    printTable(`Batches a second${saves ? ', with stateDict() after each' : ''}`, rows);
  }
}

async function rateOf(name: Name, tuning: Tuning, saves: boolean): Promise<number> {
  const options = { dataset, args: { name }, workers: 2, batchSize: BATCH };
  await using loader = new DataLoader({ ...options, ...tuning });
  const batches = loader[Symbol.asyncIterator]();
  await batches.next();
  async function rate(seconds: number): Promise<number> {
    const [start, first] = [performance.now(), loader.step];
    while (performance.now() - start < 1000 * seconds) {
      await batches.next();
      if (saves) loader.stateDict();
    }
    return (1000 * (loader.step - first)) / (performance.now() - start);
  }
  await rate(WARM_UP_SECONDS);
  return await rate(SECONDS);
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}
