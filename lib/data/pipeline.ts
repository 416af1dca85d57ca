import { describe, DogearError } from '../errors.js';
import { PLAN, type Awaitable, type Plan, type PlanContext, type Plannable } from './plan.js';
import type { Random } from './random.js';
import { batch, type BatchOptions } from './stages/batch.js';
import { bucket, type BucketOptions } from './stages/bucket.js';
import type { Many } from './stages/collect.js';
import { filter } from './stages/filter.js';
import { flatMap } from './stages/flat-map.js';
import { map, type MapOptions, type RowFunction } from './stages/map.js';
import { pack, type Tokens } from './stages/pack.js';
import { repeat } from './stages/repeat.js';
import { shuffle } from './stages/shuffle.js';
import { addStage, confine, type Stage } from './stages/stage.js';
import { after } from './stages/step.js';
import { take } from './stages/take.js';
import { through, type StatefulStage } from './stages/through.js';
import { isUndivided, TRAITS, type Traits } from './traits.js';

type MakePlan<Row> = (context?: PlanContext) => Awaitable<Plan<Row>>;

/**
 * A source and its stages. It holds no position, so it can be read any number of times, and each
 * method returns a new pipeline. Each partition runs the stages on its own rows.
 *
 * A stage's function is called as `fn(row, random)`, may be async, and may change its row. It must
 * give the same result for the same row and draws, since a resume may call it again. Its error is
 * thrown as it is, after all rows that the stage gave before it.
 *
 * @throws `INVALID_ARGUMENT`, from any method, for a wrong argument, an unknown option or an
 * argument too many. At a resume, `WRONG_DATA` if the stages or their settings differ.
 * @example
 * jsonl('web/*.jsonl').map((row) => encode(row.text)).pack(2048).shuffle(10_000);
 */
export class Pipeline<Row> implements Plannable<Row> {
  readonly [PLAN]: MakePlan<Row>;
  /** @internal */
  readonly [TRAITS]: Traits;

  /** @internal */
  constructor(makePlan: MakePlan<Row>, traits: Traits = {}) {
    this[TRAITS] = traits;
    this[PLAN] = isUndivided(this) ? (context) => after(makePlan(context), confine) : makePlan;
  }

  /**
   * Replaces each row by what `fn` gives for it, in order. By default each partition runs one call
   * at a time, and an error is thrown. The options may change at a resume.
   *
   * @throws `UNSUPPORTED_VALUE`, with `concurrency`, if a row that enters is not plain data.
   * @example
   * urls.map(download, { concurrency: 8, onError: 'skip' });
   */
  map<Out>(fn: RowFunction<Row, Out>, options: MapOptions = {}): Pipeline<Out> {
    return this.#add(map(fn, options));
  }

  /**
   * Keeps the rows that pass a type guard, and narrows their type.
   *
   * @example
   * lines.filter((row) => typeof row === 'string');
   */
  filter<Kept extends Row>(test: (row: Row, random: Random) => row is Kept): Pipeline<Kept>;
  /**
   * Keeps the rows for which `test` gives a truthy value, or a promise of one.
   *
   * @example
   * documents.filter((row) => row.language === 'en');
   */
  filter(test: RowFunction<Row, unknown>): Pipeline<Row>;
  filter(test: RowFunction<Row, unknown>, ...extra: unknown[]): Pipeline<Row> {
    refuseExtra('filter', extra, 'For concurrency, work out the answer in a map before it.');
    return this.#add(filter(test));
  }

  /**
   * Replaces each row by all the rows that `fn` gives for it, as an array or another finite
   * iterable, sync or async. The state holds the rest of one result, so one of over 16 MiB gets the
   * warning `LARGE_FLAT_MAP`. Read large inputs with `sharded` instead.
   *
   * @throws `INVALID_DATASET` if `fn` gives a string or anything that is not iterable, and
   * `UNSUPPORTED_VALUE` if a row that it gives is not plain data.
   * @example
   * documents.flatMap((row) => row.text.split('\n\n'));
   */
  flatMap<Out>(fn: RowFunction<Row, Many<Out>>): Pipeline<Out>;
  flatMap<Out>(fn: RowFunction<Row, Many<Out>>, ...extra: unknown[]): Pipeline<Out> {
    refuseExtra('flatMap', extra, 'For concurrency, make the lists in a map before it.');
    return this.#add(flatMap(fn));
  }

  /**
   * Adds a stage of your own, which may remember earlier rows in a state that Dogear keeps. A step
   * runs to its end before its rows are handed on, and each is copied at its yield.
   *
   * @throws `UNSUPPORTED_VALUE` if the state or a row is not plain data, and `WRONG_DATA` at a resume
   * if the name differs.
   * @example
   * lines.through({
   *   name: 'dedupe',
   *   init: () => ({ seen: new Set<string>() }),
   *   *step(line, { seen }) {
   *     if (seen.has(line)) return;
   *     seen.add(line);
   *     yield line;
   *   },
   * });
   */
  through<Out, State extends object>(stage: StatefulStage<Row, Out, State>): Pipeline<Out>;
  through<Out, State extends object>(
    stage: StatefulStage<Row, Out, State>,
    ...extra: unknown[]
  ): Pipeline<Out> {
    refuseExtra('through', extra, 'Its steps run one at a time.');
    return this.#add(through(stage));
  }

  /**
   * Gives arrays of `rows` rows. Each partition's last one may be short, unless `dropLast` drops
   * it. Give the loader `batchSize: null` to get these arrays as its batches.
   *
   * @throws `UNSUPPORTED_VALUE` if a row is not plain data.
   * @example
   * lines.batch(64).map(embedAll);
   */
  batch(rows: number, options: BatchOptions = {}): Pipeline<Row[]> {
    return this.#add(batch(rows, options));
  }

  /**
   * Gives arrays of rows of similar length. In each, the number of rows times the longest length is
   * at most `maxTokens`. A row that is longer than that comes alone.
   *
   * Each partition fills a pool, by default for 64 arrays, sorts it by length, cuts it into arrays
   * and gives those in a seeded order. Partitions may get different numbers of arrays, so if ranks
   * must take equally many steps, `repeat()` and count the steps.
   *
   * @throws `INVALID_DATASET` if `length` gives anything but a finite number from 0 up, and
   * `UNSUPPORTED_VALUE` if a row is not plain data.
   * @example
   * tokens.bucket({ length: (ids) => ids.length, maxTokens: 16_384 }).map(pad);
   */
  bucket(options: BucketOptions<Row>): Pipeline<Row[]> {
    return this.#add(bucket(options));
  }

  /**
   * Draws rows at random from a buffer of `rows` rows, shared out over the partitions. The order
   * follows from the loader's seed, and the buffer is part of the state.
   *
   * @throws `UNSUPPORTED_VALUE` if a row is not plain data, and `TOO_DEEP` if it is nested past
   * what a state holds, which is 256 levels in all.
   * @example
   * jsonl('web/*.jsonl').shuffle(10_000);
   */
  shuffle(rows: number): Pipeline<Row>;
  shuffle(rows: number, ...extra: unknown[]): Pipeline<Row> {
    refuseExtra('shuffle', extra, "Its order comes from the loader's seed.");
    return this.#add(shuffle(rows));
  }

  /**
   * Joins lists of tokens and cuts them into rows of `length`. It adds no separator, and drops each
   * partition's remainder. A later stage that holds these typed arrays, as `shuffle` does, makes a
   * state that does not survive JSON, so save that with a `CheckpointStore`.
   *
   * @throws `INVALID_DATASET` if a row is not a list of 32-bit integers.
   * @example
   * lines.map((line) => [...encode(line), END_OF_TEXT]).pack(2048);
   */
  pack(this: Pipeline<Tokens>, length: number): Pipeline<Int32Array>;
  pack(this: Pipeline<Tokens>, length: number, ...extra: unknown[]): Pipeline<Int32Array> {
    refuseExtra('pack', extra, 'Add separators or padding in a map before it.');
    return this.#add(pack(length));
  }

  /**
   * Ends each partition after its share of `rows`. A partition that has fewer is not made up for.
   * `take(n).repeat()` repeats `n` rows, or with `shuffle: true` other ones in each round.
   *
   * @example
   * jsonl('web/*.jsonl').take(1000);
   */
  take(rows: number): Pipeline<Row> {
    return this.#add(take(rows));
  }

  /**
   * Starts each partition again whenever it ends, with fresh randomness, unless it had no row. The
   * epoch then never ends, so count steps or add `take`.
   *
   * @throws `NO_ROWS` if that leaves a rank without rows, or if a later stage makes nothing of
   * 200,000 rows running and of a whole round. `batch` and `bucket` may take as long as they need.
   * @example
   * jsonl('web/*.jsonl').shuffle(10_000).repeat();
   */
  repeat(): Pipeline<Row>;
  repeat(...extra: unknown[]): Pipeline<Row> {
    refuseExtra('repeat', extra, 'It never ends: follow it with take(), or loop over epochs.');
    return this.#add(repeat());
  }

  #add<Out, State>(stage: Stage<Row, Out, State>): Pipeline<Out> {
    return new Pipeline(async (context) => addStage(await this[PLAN](context), stage), {
      inputs: [this],
    });
  }
}

/** Other libraries take a count, a seed or options here, and to ignore one would mislead. */
function refuseExtra(method: string, [extra]: readonly unknown[], advice: string): void {
  if (extra === undefined) return;
  const message = `${method} was given an argument too many: ${describe(extra)}. ${advice}`;
  throw new DogearError('INVALID_ARGUMENT', message);
}
