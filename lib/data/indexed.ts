import { withOrigin } from './origin.js';
import { permutation } from './permutation.js';
import { END, isThenable, type Awaitable, type Cursor, type Pass } from './plan.js';
import { fold, randomFor, type Random } from './random.js';

/**
 * Rows that can be fetched in any order. A loader gives them in index order, or with
 * `shuffle: true` in a seeded order of all rows that takes no memory.
 *
 * @example
 * const images: Indexed<Buffer> = { length: paths.length, get: (index) => readFile(paths[index]) };
 */
export interface Indexed<Row> {
  /** The number of rows. A state that was taken on another number is refused. */
  readonly length: number;
  /**
   * Gives a row, and may be async. `random` depends on the seed, the epoch and the index alone.
   * Each partition runs one call at a time; for more, use `from(rows).map(fn, { concurrency })`.
   */
  get(index: number, random: Random): Awaitable<Row>;
}

export function isIndexed(value: unknown): value is Indexed<unknown> {
  const { length, get } = Object(value);
  return typeof get === 'function' && Number.isSafeInteger(length) && length >= 0;
}

/** How many of `length` rows fall to a partition, when they are dealt out in turn. */
export function shareOf(length: number, partition: number, partitions: number): number {
  return Math.floor(length / partitions) + Number(partition < length % partitions);
}

/** Reads a partition's share of the rows. Its state is how many it has given. */
export function openIndexed<Row>(dataset: Indexed<Row>, pass: Pass, given: number): Cursor<Row> {
  const { length } = dataset;
  const order = pass.shuffle ? permutation(fold(pass.key, 0), length) : undefined;
  const key = fold(pass.key, 1);
  pass.watch?.(() => given / shareOf(length, pass.partition, pass.partitions));
  return {
    next() {
      const position = given * pass.partitions + pass.partition;
      if (position >= length) return END;
      given++;
      const index = order ? order(position) : position;
      return getRow(dataset, index, randomFor(key, index));
    },
    state: () => given,
    close() {},
  };
}

function getRow<Row>(dataset: Indexed<Row>, index: number, random: Random): Awaitable<Row> {
  try {
    const row = dataset.get(index, random);
    if (!isThenable(row)) return row;
    return Promise.resolve(row).catch((error) => Promise.reject(withOrigin(error, 'index', index)));
  } catch (error) {
    throw withOrigin(error, 'index', index);
  }
}
