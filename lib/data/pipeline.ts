import { describe, DogearError } from '../errors.js';
import { PLAN, type Awaitable, type Plan, type Plannable } from './plan.js';
import type { Random } from './random.js';
import { filter } from './stages/filter.js';
import { flatMap, type Many } from './stages/flat-map.js';
import { map, type MapOptions, type RowFunction } from './stages/map.js';
import { pack, type Tokens } from './stages/pack.js';
import { repeat } from './stages/repeat.js';
import { shuffle } from './stages/shuffle.js';
import { addStage, type Stage } from './stages/stage.js';
import { take } from './stages/take.js';

/**
 * A source and its stages. It holds no position, so it can be read any number of times, and each
 * method returns a new pipeline. Each partition runs the stages on its own rows.
 */
export class Pipeline<Row> implements Plannable<Row> {
  readonly [PLAN]: () => Awaitable<Plan<Row>>;

  /** @internal */
  constructor(makePlan: () => Awaitable<Plan<Row>>) {
    this[PLAN] = makePlan;
  }

  /** Replaces each row by what `fn` gives for it. The order is kept at any concurrency. */
  map<Out>(fn: RowFunction<Row, Out>, options: MapOptions = {}): Pipeline<Out> {
    return this.#add(map(fn, options));
  }

  /** Keeps the rows for which `test` gives a truthy value. */
  filter<Kept extends Row>(test: (row: Row, random: Random) => row is Kept): Pipeline<Kept>;
  filter(test: RowFunction<Row, unknown>): Pipeline<Row>;
  filter(test: RowFunction<Row, unknown>, ...extra: unknown[]): Pipeline<Row> {
    refuseExtra('filter', extra, 'For concurrency, work out the answer in a map before it.');
    return this.#add(filter(test));
  }

  /** Replaces each row by all the rows that `fn` gives for it. */
  flatMap<Out>(fn: RowFunction<Row, Many<Out>>): Pipeline<Out>;
  flatMap<Out>(fn: RowFunction<Row, Many<Out>>, ...extra: unknown[]): Pipeline<Out> {
    refuseExtra('flatMap', extra, 'For concurrency, make the lists in a map before it.');
    return this.#add(flatMap(fn));
  }

  /** Draws rows at random from a buffer of `rows` rows, shared out over the partitions. */
  shuffle(rows: number): Pipeline<Row>;
  shuffle(rows: number, ...extra: unknown[]): Pipeline<Row> {
    refuseExtra('shuffle', extra, "Its order comes from the loader's seed.");
    return this.#add(shuffle(rows));
  }

  /** Joins lists of tokens and cuts them into rows of `length`. A partition's remainder is dropped. */
  pack(this: Pipeline<Tokens>, length: number): Pipeline<Int32Array>;
  pack(this: Pipeline<Tokens>, length: number, ...extra: unknown[]): Pipeline<Int32Array> {
    refuseExtra('pack', extra, 'Add separators or padding in a map before it.');
    return this.#add(pack(length));
  }

  /** Ends each partition after its share of `rows`. */
  take(rows: number): Pipeline<Row> {
    return this.#add(take(rows));
  }

  /** Starts each partition again whenever it ends, with fresh randomness, unless it had no row. */
  repeat(): Pipeline<Row>;
  repeat(...extra: unknown[]): Pipeline<Row> {
    refuseExtra('repeat', extra, 'It never ends: follow it with take(), or loop over epochs.');
    return this.#add(repeat());
  }

  #add<Out, State>(stage: Stage<Row, Out, State>): Pipeline<Out> {
    return new Pipeline(async () => addStage(await this[PLAN](), stage));
  }
}

/** Other libraries take a count, a seed or options here, and to ignore one would mislead. */
function refuseExtra(method: string, [extra]: readonly unknown[], advice: string): void {
  if (extra === undefined) return;
  const message = `${method} was given an argument too many: ${describe(extra)}. ${advice}`;
  throw new DogearError('INVALID_ARGUMENT', message);
}
