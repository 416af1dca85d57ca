/** Stored loader states rely on how a pool is filled, cut and ordered, so none of that may change. */
import { describe, DogearError } from '../../errors.js';
import { A_FUNCTION, ANYTHING, checkArgument, checkOptions, integer } from '../../options.js';
import type { Random } from '../random.js';
import type { Stage } from './stage.js';
import { through } from './through.js';

/**
 * The options of a pipeline's `bucket`.
 *
 * @example
 * const byTokens: BucketOptions<number[]> = { length: (ids) => ids.length, maxTokens: 16_384 };
 */
export interface BucketOptions<Row> {
  /** The length of a row, such as its number of tokens. */
  length(row: Row): number;
  /** The most that an array's number of rows times its longest length may come to. */
  maxTokens: number;
  /**
   * How many rows each partition sorts at a time. A smaller pool takes less memory, and needs more
   * padding. Default: as many as fill 64 arrays.
   */
  pool?: number;
}

/** With so many arrays cut from a pool, even long-tailed lengths leave little padding. */
const ARRAYS_PER_POOL = 64;

interface Pool<Row> {
  rows: Row[];
  lengths: number[];
  tokens: number;
}

export function bucket<Row>(options: BucketOptions<Row>): Stage<Row, Row[]> {
  checkOptions('bucket', options, { length: ANYTHING, maxTokens: ANYTHING, pool: integer(1) });
  const { length, maxTokens, pool: size } = options;
  checkArgument('bucket', 'length', length, A_FUNCTION);
  checkArgument('bucket', 'maxTokens', maxTokens, integer(1));
  const name = `bucket(${maxTokens}${size ? `, pool ${size}` : ''})`;

  function* cut({ rows, lengths }: Pool<Row>, random: Random): Iterable<Row[]> {
    for (const group of shuffled(groupByLength([...lengths], maxTokens), random)) {
      yield group.map((index) => rows[index]);
    }
  }
  return through<Row, Row[], Pool<Row>>(
    {
      name,
      init: () => ({ rows: [], lengths: [], tokens: 0 }),
      *step(row, pool, random) {
        const tokens = checkLength(length(row));
        pool.rows.push(row);
        const count = pool.lengths.push(tokens);
        // A row that comes alone fills one array, however long it is.
        const total = (pool.tokens += Math.min(tokens, maxTokens));
        if (size ? count < size : total < ARRAYS_PER_POOL * maxTokens) return;
        yield* cut(pool, random);
        pool.rows.length = pool.lengths.length = pool.tokens = 0;
      },
      flush: cut,
    },
    name,
  );
}

/** A row counts as at least 1 long, so that empty rows fill an array too. */
function checkLength(length: unknown): number {
  if (typeof length === 'number' && length >= 0 && length < Infinity) return Math.max(1, length);
  const message = `bucket's length must give a finite number from 0 up; found ${describe(length)}.`;
  throw new DogearError('INVALID_DATASET', message);
}

/** The indexes of each array's rows. It cuts from the longest down, so only the last one is short. */
function groupByLength(lengths: number[], maxTokens: number): number[][] {
  const order = [...lengths.keys()].sort((a, b) => lengths[b] - lengths[a]);
  const groups = [];
  for (let start = 0; start < order.length;) {
    const count = Math.max(1, Math.floor(maxTokens / lengths[order[start]]));
    groups.push(order.slice(start, (start += count)));
  }
  return groups;
}

/** Training should not see the lengths fall in each pool. */
function shuffled<Item>(items: Item[], random: Random): Item[] {
  for (let last = items.length - 1; last > 0; last--) {
    const other = Math.floor(random() * (last + 1));
    [items[last], items[other]] = [items[other], items[last]];
  }
  return items;
}
