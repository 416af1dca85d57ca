/** The contract between the loader and a pipeline, and between one stage and the next. */
import type { DogearError } from '../errors.js';
import type { RandomKey } from './random.js';

// Both symbols are global, since a dataset's module may load a copy of Dogear of its own.

/** What a cursor gives after its last row. */
export const END: unique symbol = Symbol.for('dogear.end');
/** The method by which a pipeline makes its plan. */
export const PLAN: unique symbol = Symbol.for('dogear.plan');

export type Awaitable<T> = T | Promise<T>;

export interface Plannable<Row> {
  /** Looks at the data, such as by listing files, and reads no row. */
  [PLAN](context?: PlanContext): Awaitable<Plan<Row>>;
}

/** Whatever plans an input hands this on as it is. */
export interface PlanContext {
  /** The fingerprint under which the run has read so far. A source finds in it what it pinned. */
  earlier?: unknown;
}

export interface Plan<Row> {
  /**
   * @internal
   * Small JSON that tells this data and these stages from any that would read a state differently.
   * It is the same on every partition, is stored with each state, and is shown in errors.
   */
  fingerprint: unknown;
  /** @internal Its rows are plain data that nothing else holds, so the loader need not check or copy them. */
  fresh: boolean;
  /** @internal It repeats, so a rank that reaches its end has been left without rows. */
  endless: boolean;
  /** @internal `state` is the caller's own copy of a cursor's `state()`, or `undefined` for the start. */
  open(pass: Pass, state: unknown): Awaitable<Cursor<Row>>;
  /**
   * @internal
   * Only a plan with a mix that may gain rows at a resume has this. It says whether a part that has
   * ended in this state has rows again today. `open` goes on with those, unless it opens for a replay.
   */
  revives?(state: unknown): boolean;
  /** Is never set. It carries the type of the rows into the package's declarations. */
  row?: Row;
}

/** One partition's way through the data. */
export interface Pass {
  partition: number;
  partitions: number;
  /** Whether a source gives its blocks in a seeded order. */
  shuffle: boolean;
  /**
   * Stands for seed, epoch and repeat. All partitions share it, and fold in what sets them apart.
   * Sources start by folding in a number from 0 up, and stages one below.
   */
  key: RandomKey;
  /** Reports a broken row that is left out. It counts with the row that `next` is fetching. */
  skip(error: DogearError): void;
  /**
   * Says that something has happened that is not certain to come again, such as the fetch of a page.
   * The state is then taken right after the row that `next` is fetching, and must hold the outcome.
   * So no position that counts that row, or a later one, reads across the event again.
   */
  uncertain(): void;
  /** Whether `next` is fetching a row that was handed out before. It must come as it did then. */
  replaying(): boolean;
  /** A source that knows its size hands this a gauge. Stages that would make it lie leave it out. */
  watch?(gauge: Gauge): void;
}

/** About what fraction of its rows a partition's source has given, if it can tell just now. */
export type Gauge = () => number | undefined;

/** Its methods are called one at a time. After `END`, `next` is not, and after an error only `close` is. */
export interface Cursor<Row> {
  /** A cursor that has the row at hand saves its caller an `await` by returning it as it is. */
  next(): Awaitable<Row | typeof END>;
  /**
   * Plain data from which `open` goes on with the next row, or with `END` once that has come. It
   * may share memory with the cursor, since it is only read, and only until the next call.
   */
  state(): unknown;
  close(): Awaitable<void>;
}

export function isThenable<T>(value: Awaitable<T>): value is Promise<T> {
  return typeof value === 'object' && typeof (value as Promise<T> | null)?.then === 'function';
}

export function isPipeline(value: unknown): value is Plannable<unknown> {
  return typeof value === 'object' && value !== null && PLAN in value;
}
