import { tracked } from 'dogear';
import { race } from './race.js';
import { atLeast, atMost, figure, printTable, spread } from './report.js';
import { dogear } from './senders.js';
import { requireRight, trialWithWrites } from './trial.js';
import { row, sentence, shuffleBuffer, times, workload, workloads } from './workloads.js';
import type { Workload } from './workloads.js';

const FIRST_ADDED = 2 ** 24;

export const TRACKED_WORKLOADS: Record<string, Workload> = {
  shards: workloads.shards,
  /** As the scanned workload, with each new row frozen. */
  records: shuffleBuffer(207, (next) => Object.freeze(row(next))),
  /** A Set of 100,000 ids. A step adds 32. */
  seen: workload({
    changed: 32 * 5,
    init: (_, scale) => ({ seen: new Set(times(100_000 * scale, (i) => i)), next: FIRST_ADDED }),
    step(state) {
      const { seen, next } = state;
      for (let i = 0; i < 32; i++) seen.add(next + i);
      state.next += 32;
    },
    rewind(state) {
      if (state.next < FIRST_ADDED + 8192) return false;
      while (state.next > FIRST_ADDED) state.seen.delete(--state.next);
      return true;
    },
  }),
  /** A Map of 10,000 texts. A step rewrites 24, and moves 8 to the end. */
  cache: workload({
    changed: 24 * 204 + 8 * 4,
    init: (next, scale) => ({ cache: new Map(times(10_000 * scale, (i) => [i, sentence(next)])) }),
    step({ cache }, next) {
      for (let i = 0; i < 24; i++) cache.set(next(cache.size), sentence(next));
      for (let i = 0; i < 8; i++) {
        const key = next(cache.size);
        const text = cache.get(key) as string;
        cache.delete(key);
        cache.set(key, text);
      }
    },
  }),
  shuffle: workloads.shuffle,
  tokens: workloads.tokens,
  buckets: workloads.buckets,
};

/** How many times as fast as a scan each must be. These must also cope with ten times the state. */
const TARGETS: Record<string, number | undefined> = { shards: 100, records: 3, seen: 20 };

/** Races each workload as a tracked state against the same scanned, and at ten times the size. */
export async function measureTracked(names: string[], rounds: number): Promise<void> {
  const rows = [];
  for (const name of names.filter((each) => each in TRACKED_WORKLOADS)) {
    const scanned = trialWithWrites(TRACKED_WORKLOADS[name], dogear);
    const [small, large] = [1, 10].map((scale) =>
      trialWithWrites(TRACKED_WORKLOADS[name], dogear, scale, tracked),
    );
    const entrants = { scanned: scanned.entrant, small: small.entrant, large: large.entrant };
    const costs = await race(entrants, rounds);
    requireRight(name, scanned, small, large);
    const median = (entrant: string): number => costs[entrant].quartiles[1];
    const growth = median('large') / median('small');
    rows.push({
      Workload: name,
      'Scanned, µs': spread(costs.scanned.quartiles),
      'Tracked, µs': spread(costs.small.quartiles),
      Speed: atLeast(median('scanned') / median('small'), TARGETS[name]),
      'Ten times the state takes': TARGETS[name] ? atMost(growth, 2) : figure(growth),
    });
  }
  printTable('A step with its write, tracked and scanned: median (quartiles)', rows);
}
