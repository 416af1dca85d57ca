/** Gives a whole number below `bound`. */
export type Random = (bound: number) => number;

/** A worker's state, shaped like that of a real loader. */
export interface Workload<State = unknown> {
  /** The bytes of new information in a step, which is the floor for a delta. */
  changed: number;
  /** `scale` multiplies the size of the state, and leaves the size of a step alone. */
  init(next: Random, scale: number): State;
  /** Changes the state in place, as one batch would. */
  step(state: State, next: Random): void;
  /** Takes a state that has grown back to its size, off the clock. It says whether it did. */
  rewind?(state: State): boolean;
}

export function random(seed: number): Random {
  let x = seed >>> 0 || 1;
  return (bound) => {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    return (x >>> 0) % bound;
  };
}

export const workload = <State>(definition: Workload<State>): Workload<State> => definition;
export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));
const shardName = (index: number): string => `shard-${String(index).padStart(6, '0')}.jsonl`;
const tokens = (next: Random, length: number): number[] => times(length, () => next(50_000));

export function sentence(next: Random): string {
  const bytes = Buffer.allocUnsafe(200);
  for (let i = 0; i < bytes.length; i++) bytes[i] = 97 + next(26);
  return bytes.toString('latin1');
}

export interface Row {
  id: number;
  text: string;
  label: number;
}

export const row = (next: Random): Row => ({
  id: next(1e9),
  text: sentence(next),
  label: next(10),
});

export function shuffleBuffer<T>(
  itemBytes: number,
  make: (next: Random) => T,
): Workload<{ buffer: T[] }> {
  return {
    changed: 32 * itemBytes,
    init: (next, scale) => ({ buffer: times(10_000 * scale, () => make(next)) }),
    step({ buffer }, next) {
      for (let i = 0; i < 32; i++) buffer[next(buffer.length)] = make(next);
    },
  };
}

export const workloads = {
  /** A reader's position and nothing else. */
  cursor: workload({
    changed: 8,
    init: () => ({
      epoch: 0,
      step: 0,
      seed: 42,
      split: 'train',
      reader: {
        file: shardName(0),
        fileIndex: 0,
        offset: 0,
        line: 0,
        ended: false,
        encoding: 'utf8',
      },
      sampler: {
        size: 1_000_000,
        cursor: 0,
        shuffled: true,
        dropLast: false,
        rank: 0,
        worldSize: 8,
      },
      mix: { web: 0.7, code: 0.2, books: 0.1, temperature: 1.5 },
    }),
    step(state, next) {
      state.step += 1;
      state.reader.offset += 1 + next(8192);
    },
  }),
  /** One position per shard. A step advances one of them. */
  shards: workload({
    changed: 24,
    init: (_, scale) => ({
      shards: Object.fromEntries(
        times(10_000 * scale, (i) => [shardName(i), { offset: 0, done: false }]),
      ),
    }),
    step({ shards }, next) {
      shards[shardName(next(10_000))].offset += 1 + next(8192);
    },
  }),
  /** A shuffle buffer of texts. A step replaces 32 at random places. */
  shuffle: shuffleBuffer(202, sentence),
  /** The same buffer holding parsed rows. */
  records: shuffleBuffer(207, row),
  /** A token-packing queue. A step takes 2,048 from the front and appends as many. */
  tokens: workload({
    changed: 2048 * 2.5,
    init: (next, scale) => ({ tokens: tokens(next, 100_000 * scale) }),
    step(state, next) {
      state.tokens.splice(0, 2048);
      for (let i = 0; i < 2048; i++) state.tokens.push(next(50_000));
    },
  }),
  /** A 16 MiB seen-set. A step changes 32 scattered bytes. */
  bitmap: workload({
    changed: 32 * 4,
    init: (_, scale) => ({ seen: new Uint8Array(scale * 2 ** 24).fill(1) }),
    step({ seen }, next) {
      for (let i = 0; i < 32; i++) seen[next(seen.length)] ^= 1 << next(8);
    },
  }),
  /** 16 MiB of sampling weights that never change, beside a counter. */
  frozen: workload({
    changed: 4,
    init: (next, scale) => ({
      step: 0,
      weights: new Float32Array(scale * 2 ** 22).map(() => next(1000) / 1000),
    }),
    step(state) {
      state.step += 1;
    },
  }),
  /** Rows in flight. A step removes 32 from anywhere, and appends as many. */
  queue: workload({
    changed: 32 * 209,
    init: (next, scale) => ({ queue: times(10_000 * scale, () => row(next)) }),
    step({ queue }, next) {
      for (let i = 0; i < 32; i++) queue.splice(next(queue.length), 1);
      for (let i = 0; i < 32; i++) queue.push(row(next));
    },
  }),
  /** A list of token lists. A step drops 16 from the front of 32 of them, and appends 16. */
  buckets: workload({
    changed: 32 * (16 * 2.5 + 2),
    init: (next, scale) => ({ buckets: times(1000 * scale, () => tokens(next, 200)) }),
    step({ buckets }, next) {
      for (let i = 0; i < 32; i++) {
        const bucket = buckets[next(buckets.length)];
        bucket.splice(0, 16);
        bucket.push(...tokens(next, 16));
      }
    },
  }),
  /** A shuffle buffer of packed examples, each an Int32Array of 128 tokens. */
  packed: shuffleBuffer(514, (next) => Int32Array.from(tokens(next, 128))),
  /** A least-recently-used Map of texts. A step makes 24 hits and 8 misses. */
  lru: workload({
    changed: 24 * 2 + 8 * 210,
    init: (next, scale) => ({
      cache: new Map(times(10_000 * scale, (i) => [`key-${i}`, sentence(next)])),
    }),
    step({ cache }, next) {
      const keys = [...cache.keys()];
      for (let i = 0; i < 24; i++) {
        const key = keys[8 + next(keys.length - 8)];
        const text = cache.get(key) as string;
        cache.delete(key);
        cache.set(key, text);
      }
      for (const key of keys.slice(0, 8)) {
        cache.delete(key);
        cache.set(`key-${next(1e9)}`, sentence(next));
      }
    },
  }),
};

export type WorkloadName = keyof typeof workloads;
