import { setImmediate } from 'node:timers/promises';
import { END } from '../data/plan.js';
import { DogearError } from '../errors.js';
import { OUTLINE, type Snapshot } from '../state/snapshots.js';
import type { LoaderState } from './position/loader-state.js';
import { freshState, resumedState } from './position/resume.js';
import { Scheduler } from './scheduler/scheduler.js';
import { readSettings, type LoaderOptions, type LoaderSettings } from './settings.js';
import { Warnings } from './warnings.js';
import { Pool } from './workers/pool.js';

/** The longest that a loop keeps timers and signal handlers waiting, unless a batch takes longer. */
const TURN_MILLIS = 2;

/** Ends the workers of a loader that was dropped without `close()`. */
const dropped = new FinalizationRegistry<Pool>((pool) => void pool.close());

/** What a loop gets at each step. A `batchSize` of type `any` is taken for a number. */
type Batch<Row, Size> = Size extends null ? ([Size] extends [string] ? never : Row) : Row[];

/**
 * Reads a dataset in batches, and can say after each one exactly where it stands. A `for await`
 * loop runs to the end of the current epoch. After a `break` or an error, the next goes on from there.
 *
 * @example
 * const loader = new DataLoader({ dataset, batchSize: 64, workers: 2 });
 * if (saved) loader.loadStateDict(saved);
 * for await (const rows of loader) {
 *   train(rows);
 *   await store.save(loader.step, { loader });
 * }
 * await loader.close();
 */
export class DataLoader<Row = unknown, Args = unknown, Size = number> implements AsyncIterable<
  Batch<Row, Size>
> {
  readonly #settings: LoaderSettings;
  readonly #pool: Pool;
  readonly #warnings = new Warnings();
  #scheduler: Scheduler;
  #epochsEnded = 0;
  #turnEnds = 0;

  /**
   * Starts nothing: workers start with the first batch, or with `open()`.
   * @throws `INVALID_ARGUMENT` for an unknown or wrong option.
   */
  constructor(options: LoaderOptions<Row, Args, Size>) {
    this.#settings = readSettings(options);
    const state = freshState(this.#settings);
    this.#pool = new Pool(this.#settings);
    this.#scheduler = this.#schedule(state);
    if (this.#settings.workers > 0) dropped.register(this, this.#pool);
  }

  /** Counts from 0, and goes up when a loop has run to its end. */
  get epoch(): number {
    return this.#scheduler.epoch;
  }

  /** The batches handed out, over all epochs. With `batchSize: null`, the rows. */
  get step(): number {
    return this.#scheduler.step;
  }

  /** The broken rows that this rank's sources and maps have left out so far, over all epochs. */
  get skipped(): number {
    return this.#scheduler.skipped;
  }

  /**
   * About how many rows this rank has yet to give in this epoch, or `NaN` if its sources cannot tell.
   * @internal
   */
  get remaining(): number {
    return this.#scheduler.remaining;
  }

  /**
   * This rank's batches in an epoch of an indexed dataset. With workers or an async function, it is
   * that of the last epoch seen by `open()`, a batch or a loaded state.
   */
  get length(): number | undefined {
    if (this.#settings.workers === 0 && !this.#pool.isClosed) this.#scheduler.measure();
    return this.#scheduler.length;
  }

  /**
   * Starts the workers, opens the dataset and checks it against a loaded state. A loop does too.
   * @throws The dataset's own error, `INVALID_DATASET`, `WRONG_DATA` if the state is for other data,
   * `WORKER_DIED`, or `CLOSED`.
   */
  async open(): Promise<void> {
    for (;;) {
      this.#checkOpen();
      const news = this.#scheduler.open();
      if (!news) return;
      await news;
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Batch<Row, Size>, void, undefined> {
    this.#checkOpen();
    // Another loop may end the epoch while this one rests.
    for (const epochsEnded = this.#epochsEnded; ;) {
      if (performance.now() > this.#turnEnds) await this.#letOthersRun();
      if (epochsEnded !== this.#epochsEnded) return;
      this.#checkOpen();
      const next = this.#scheduler.next();
      if (next === END) return void this.#epochsEnded++;
      if (Array.isArray(next))
        yield (this.#settings.unbatched ? next[0] : next) as Batch<Row, Size>;
      else await next;
    }
  }

  /** Where the loader stands after the last batch that it handed out. It can be called any time. */
  stateDict(): LoaderState {
    return this.#scheduler.state();
  }

  /**
   * Stands for what `stateDict()` gives now, however far the loader goes on, and costs only what
   * has changed since the last one.
   * @internal
   */
  snapshot(): Snapshot<LoaderState> {
    return this.#scheduler.snapshot();
  }

  /** @internal */
  [OUTLINE](): unknown {
    return this.snapshot()[OUTLINE]();
  }

  /**
   * Takes this rank's own state, or the states of all ranks, whose number may have changed.
   * @throws `WRONG_STATE` for one that is damaged, is for other options or lacks a rank, and
   * `UNSUPPORTED_VERSION` for one from a newer release. The loader then stays as it was.
   */
  loadStateDict(state: LoaderState | readonly LoaderState[]): void {
    this.#checkOpen();
    this.#moveTo(resumedState(state, this.#settings));
  }

  /**
   * Goes back to the first batch of epoch 0, as a new loader would stand.
   * @internal
   */
  rewind(): void {
    this.#checkOpen();
    this.#moveTo(freshState({ ...this.#settings, partitions: this.#scheduler.count }));
  }

  /** Lets datasets clean up, and ends the workers. `stateDict()` still works afterwards. */
  close(): Promise<void> {
    this.#scheduler.stop();
    return this.#pool.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #moveTo(state: LoaderState): void {
    const scheduler = this.#schedule(state);
    this.#scheduler.stop();
    this.#scheduler = scheduler;
    this.#pool.wake();
  }

  #schedule(state: LoaderState): Scheduler {
    const scheduler = new Scheduler(this.#settings, this.#pool, this.#warnings, state);
    this.#warnings.onLayout(this.#settings, state.partitions, state.positions.length);
    return scheduler;
  }

  async #letOthersRun(): Promise<void> {
    // Signals arrive when the event loop polls, which it need not do before the first immediate.
    await setImmediate();
    await setImmediate();
    this.#turnEnds = performance.now() + TURN_MILLIS;
  }

  #checkOpen(): void {
    this.#settings.signal?.throwIfAborted();
    if (!this.#pool.isClosed) return;
    const advice = "To go on, make a new one and load this one's stateDict().";
    throw new DogearError('CLOSED', `The loader is closed. ${advice}`);
  }
}
