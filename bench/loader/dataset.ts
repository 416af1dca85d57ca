import { tracked } from 'dogear';
import { defineDataset, type DatasetContext } from 'dogear/data';
import { random, sentence, workloads, type Random } from '../workloads.js';

export const BATCH = 32;

interface Endless {
  state: unknown;
  /** Changes the state, and gives the row that the change stands for. */
  row(place: number): unknown;
}

/** Per 32 rows, each does what its twin in torchdata_peer.py does for a batch. */
const ENDLESS = {
  cursor(next: Random): Endless {
    const state = workloads.cursor.init(next, 1);
    const row = (place: number): number => {
      state.step = Math.floor(place / BATCH);
      return (state.reader.offset = place);
    };
    return { state, row };
  },
  shuffle(next: Random): Endless {
    const state = workloads.shuffle.init(next, 1);
    const row = (): string => {
      const slot = next(state.buffer.length);
      const text = state.buffer[slot];
      state.buffer[slot] = sentence(next);
      return text;
    };
    return { state, row };
  },
  shards: (next: Random) => overShards(workloads.shards.init(next, 1), next),
  trackedShards: (next: Random) => overShards(tracked(workloads.shards.init(next, 1)), next),
};

function overShards(state: ReturnType<typeof workloads.shards.init>, next: Random): Endless {
  const names = Object.keys(state.shards);
  const row = (place: number): number => {
    if (place % BATCH === 0) state.shards[names[next(names.length)]].offset += BATCH;
    return place;
  };
  return { state, row };
}

export type Name = keyof typeof ENDLESS;

export default defineDataset(import.meta.url, (context: DatasetContext<{ name: Name }>) => {
  const { state, row } = ENDLESS[context.args.name](random(1 + context.partition));
  return {
    *[Symbol.iterator]() {
      for (let place = context.partition * 2 ** 29; ; place++) yield row(place);
    },
    stateDict: () => state,
    loadStateDict() {
      throw new Error('The benchmark never resumes.');
    },
  };
});
