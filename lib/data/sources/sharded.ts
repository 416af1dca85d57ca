import { describe, DogearError, quote } from '../../errors.js';
import { A_FUNCTION, ANYTHING, checkArgument, checkOptions, type Rule } from '../../options.js';
import { builtInKindOf, copyBinary, isObject } from '../../state/values.js';
import { digestOf } from '../digest.js';
import { A_NAME } from '../fingerprint.js';
import { shareOf } from '../indexed.js';
import { interleave, INTERLEAVE, type InterleaveState } from '../interleave.js';
import { permutation } from '../permutation.js';
import { Pipeline } from '../pipeline.js';
import { END, type Awaitable, type Cursor, type Pass } from '../plan.js';
import { fold } from '../random.js';
import { copyRow } from '../row.js';
import { after, AGAIN, stepping, type Step } from '../stages/step.js';

/**
 * What `sharded` reads: a list of shards, and how to read one from a position on.
 *
 * @example
 * const letters: ShardedSource<string, string, number> = {
 *   name: 'letters',
 *   shards: () => ['abc', 'de'],
 *   *read(word, at = 0) {
 *     for (; at < word.length; at++) yield [word[at], at + 1];
 *   },
 * };
 */
export interface ShardedSource<Row, Shard, Position> {
  /** Names the source in errors. A state that was taken under another name is refused. */
  name: string;
  /**
   * Lists the shards as plain data. It is called for each partition and epoch, and must give the
   * same list in the same order. A state that was taken on another list is refused, so put a size
   * or a version into each shard, and a changed file is noticed too.
   */
  shards(): Awaitable<readonly Shard[]>;
  /**
   * A generator, sync or async, that yields each row with the position of the row after it. That is
   * plain data and not `undefined`, and is copied at the yield. `position` is one that it has
   * yielded before, perhaps the one after the last row, or `undefined` at the start of the shard. A
   * generator that is left early is closed, so clean up in a `finally`.
   */
  read(shard: Shard, position: Position | undefined): ShardRows<Row, Position>;
}

type ShardRows<Row, Position> =
  Iterable<readonly [Row, Position]> | AsyncIterable<readonly [Row, Position]>;

/**
 * The options of `sharded`.
 *
 * @example
 * sharded(source, { interleave: 4 });
 */
export interface ShardedOptions {
  /**
   * How many shards each partition draws from at once, from 1 to 4,096: in turn, or at random under
   * `shuffle: true`. It cannot change at a resume. Default: 1.
   */
  interleave?: number;
}

const A_SOURCE: Rule = ['an object { name, shards, read }', isObject];

/**
 * Makes a source of your own from shards that stay as they are. Dogear deals them out to the
 * partitions in turn, in a seeded order under `shuffle: true`, and resumes inside one. Rows keep
 * their order within a shard. With fewer shards than partitions, several partitions read each shard
 * and keep every nth row of it. The state holds only a position for each open shard.
 *
 * @throws `INVALID_ARGUMENT` for a wrong field or option. When read, `UNSUPPORTED_VALUE` if a shard
 * or position is not plain data, and `INVALID_DATASET` if `read` yields anything but `[row, next]`.
 * At a resume, `WRONG_DATA` if the name or shards differ.
 * @example
 * sharded({
 *   name: 'numbers',
 *   shards: () => [{ from: 0, to: 500 }, { from: 500, to: 900 }],
 *   *read({ from, to }, position) {
 *     for (let n = position ?? from; n < to; n++) yield [n * n, n + 1];
 *   },
 * });
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for a position with no annotation
export function sharded<Row, Shard, Position = any>(
  source: ShardedSource<Row, Shard, Position>,
  options: ShardedOptions = {},
): Pipeline<Row> {
  checkArgument('sharded', 'its first argument', source, A_SOURCE);
  checkArgument('sharded', 'name', source.name, A_NAME);
  checkArgument('sharded', 'shards', source.shards, A_FUNCTION);
  checkArgument('sharded', 'read', source.read, A_FUNCTION);
  // The fields of a class's instance are its own business.
  if (builtInKindOf(source) === 'Object') {
    checkOptions("sharded's first argument", source, {
      name: ANYTHING,
      shards: ANYTHING,
      read: ANYTHING,
    });
  }
  checkOptions('sharded', options, { interleave: INTERLEAVE });
  const { name } = source;
  const { interleave: width = 1 } = options;

  return new Pipeline(async () => {
    const listed = await source.shards();
    if (!Array.isArray(listed))
      refuse(name, `shards() must give an array; found ${describe(listed)}.`);
    const shards: Shard[] = copyRow(listed, copyBinary, `In sharded(${quote(name)}), shards`);
    // Each reading gets a copy, so that none can change what the next round reads.
    const read: typeof source.read = (shard, position) => source.read(copyRow(shard), position);
    return {
      fingerprint: {
        ...{ source: 'sharded', name, shards: shards.length, content: digestOf(shards) },
        ...(width > 1 && { interleave: width }),
      },
      fresh: false,
      endless: false,
      open: (pass, state) => openShards({ name, shards, read, width }, pass, state),
    };
  });
}

/** A sharded source whose shards have been listed. They need not be plain data. */
export interface Shards<Row, Shard, Position> {
  name: string;
  shards: readonly Shard[];
  read: ShardedSource<Row, Shard, Position>['read'];
  /** The option `interleave`. */
  width: number;
}

/** A partition's shards. */
interface Deal {
  count: number;
  /** Where its `nth` shard is among all. */
  indexOf(nth: number): number;
  /** It keeps every `of`-th row of a shard, from row `own` on. */
  seat: { own: number; of: number };
}

/**
 * Deals the shards out to the partitions in turn. If there are too few for that, several partitions
 * read each one, and its rows are dealt out. Stored loader states rely on both.
 */
export function dealShards(length: number, pass: Pass): Deal {
  const { partition, partitions } = pass;
  const order = pass.shuffle ? permutation(fold(pass.key, 0), length) : (place: number) => place;
  const isShared = length > 0 && length < partitions;
  const first = isShared ? partition % length : partition;
  return {
    count: isShared ? 1 : shareOf(length, partition, partitions),
    indexOf: (nth) => order(first + nth * partitions),
    seat: isShared
      ? { own: Math.floor(partition / length), of: shareOf(partitions, first, length) }
      : { own: 0, of: 1 },
  };
}

export function openShards<Row, Shard, Position>(
  source: Shards<Row, Shard, Position>,
  pass: Pass,
  state: unknown,
): Cursor<Row> {
  const { count, indexOf, seat } = dealShards(source.shards.length, pass);
  const ended = { shards: 0, rows: 0 };
  const onEnd = (rows: number): void => {
    ended.shards++;
    ended.rows += rows;
  };
  const open = (nth: number, saved: unknown): Cursor<Row> =>
    openShard(source, indexOf(nth), seat, saved as ShardState<Position>, onEnd);
  const cursor = interleave({ count, open }, source.width, pass, state);
  // A shard in hand is taken to be as long as those that have ended.
  pass.watch?.(() => {
    if (ended.rows === 0) return undefined;
    const { begun, open } = cursor.state() as InterleaveState<ShardState<Position>>;
    let done = begun;
    for (const shard of Object.values(open)) {
      done -= 1 - Math.min(1, ((shard?.rows ?? 0) * ended.shards) / ended.rows);
    }
    return done / count;
  });
  return cursor;
}

interface ShardState<Position> {
  /** How many of the shard's rows have been read, for this partition or others. */
  rows: number;
  position: Position | null;
}

function openShard<Row, Shard, Position>(
  { name, shards, read }: Shards<Row, Shard, Position>,
  index: number,
  seat: Deal['seat'],
  state: ShardState<Position> | undefined,
  onEnd: (rows: number) => void,
): Cursor<Row> {
  let { rows, position } = state ?? { rows: 0, position: null };
  const label = `In sharded(${quote(name)}), next`;
  const iterator = iterate(
    name,
    read(shards[index], rows > 0 ? copyRow(position as Position) : undefined),
  );

  function take({ done, value }: IteratorResult<readonly [Row, Position]>): Step<Row> {
    if (done) {
      onEnd(rows);
      return END;
    }
    if (!Array.isArray(value) || value.length !== 2 || value[1] === undefined) {
      const place = `row ${rows} of shard ${index}`;
      refuse(name, `read() must yield [row, next]; found ${describeYield(value)} as ${place}.`);
    }
    position = copyRow(value[1], copyBinary, label);
    return rows++ % seat.of === seat.own ? value[0] : AGAIN;
  }
  return {
    next: stepping<Row>(() => after(iterator.next(), take)),
    state: (): ShardState<Position> => ({ rows, position }),
    close: () => after(iterator.return?.(), () => {}),
  };
}

function iterate<Item>(
  name: string,
  items: Iterable<Item> | AsyncIterable<Item>,
): Iterator<Item> | AsyncIterator<Item> {
  if (isObject(items) && Symbol.asyncIterator in items) return items[Symbol.asyncIterator]();
  if (isObject(items) && Symbol.iterator in items) return items[Symbol.iterator]();
  refuse(name, `read() must be a generator, as in async *read(); it gave ${describe(items)}.`);
}

function describeYield(value: unknown): string {
  if (!Array.isArray(value)) return describe(value);
  return value.length === 2 ? 'undefined for next' : `an array of length ${value.length}`;
}

function refuse(name: string, problem: string): never {
  throw new DogearError('INVALID_DATASET', `In sharded(${quote(name)}), ${problem}`);
}
