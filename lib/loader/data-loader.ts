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
 * Reads a dataset in batches, and can say after each one exactly where it stands. By default it
 * reads on the calling thread, in order, 32 rows at a time.
 *
 * A `for await` loop runs to the end of the current epoch, and only its last batch is short. After
 * a `break` or an error, the next loop goes on from there.
 *
 * @throws A loop throws the dataset's own error, in place of the batch that needed the row. It
 * keeps its message, stack, cause and plain fields, and gains `partition`, and `index` if it came
 * from a `get`, unless it has such a field. From a worker, an error of your own class arrives as an
 * `Error` with the same `name`.
 * @throws A loop also throws what {@link DataLoader.open} does, `UNSUPPORTED_VALUE` or `TOO_DEEP`
 * for a row or state that is not plain data, and `DATASET_FAILED` if the dataset threw something
 * that is no `Error`.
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
   *
   * @throws `INVALID_ARGUMENT` for an unknown or wrong option, and `UNSUPPORTED_VALUE` if `args` is
   * not plain data.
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
   * This rank's batches in an epoch of an indexed dataset, and `undefined` for other kinds. With
   * workers or an async function, it is that of the last epoch seen by `open()`, a batch or a
   * loaded state.
   */
  get length(): number | undefined {
    if (this.#settings.workers === 0 && !this.#pool.isClosed) this.#scheduler.measure();
    return this.#scheduler.length;
  }

  /**
   * Starts the workers, opens the dataset and checks it against a loaded state. The first loop does
   * so otherwise.
   *
   * @throws The dataset's own error; `INVALID_DATASET` if it has the wrong shape or its module does
   * not export it; `WRONG_DATA` if the state is for other data, or partitions see different data;
   * `WORKER_DIED` after `maxRestarts` replacements; and `CLOSED` after `close()`.
   * @example
   * loader.loadStateDict(saved);
   * await loader.open(); // fails now, and not at the first batch, if the files have changed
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

  /**
   * A copy of where the loader stands after the last batch that it handed out. It works at any
   * time, also after an error or `close()`. A state taken on an epoch's last batch has an empty
   * rest of that epoch, and one taken after the loop starts the next. Two states for one place may
   * differ, but they lead to the same rows.
   *
   * @example
   * writeFileSync('position.json', JSON.stringify(loader.stateDict()));
   */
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
   * Takes this rank's own state, or the states of all ranks, whose number may have changed. `epoch`
   * is then the lowest among this rank's partitions, and those that are ahead wait for the next.
   * `step` is the highest that was saved.
   *
   * @throws `WRONG_STATE` for one that is damaged, lacks a rank, or has another `seed`, `shuffle`
   * or `partitions`, and `UNSUPPORTED_VERSION` for one from a newer release. The loader then stays
   * as it was.
   * @example
   * loader.loadStateDict(JSON.parse(readFileSync('position.json', 'utf8')));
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

  /**
   * Gives datasets two seconds to clean up, and ends the workers. `stateDict()` still works
   * afterwards. A loader that is dropped without this ends its workers when it is garbage
   * collected. Workers never keep a finished program alive, except for a thread inside a native
   * call, such as `execSync`, for which Node itself waits.
   */
  close(): Promise<void> {
    this.#scheduler.stop();
    return this.#pool.close();
  }

  /** Lets `await using` close the loader. */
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
