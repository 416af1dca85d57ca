import { DogearError } from '../errors.js';
import { checkArgument, checkOptions } from '../options.js';
import { readRank } from '../rank.js';
import type { Storage } from '../storage/index.js';
import { toStorage } from '../storage/location.js';
import { Chain } from './chain.js';
import { choose, warnOfDamagedHead } from './choose.js';
import type { CommitSettings } from './commit/committer.js';
import { Follower } from './commit/follower.js';
import type { Generation } from './commit/generation.js';
import { readHead } from './commit/head.js';
import { Leader } from './commit/leader.js';
import type { Checkpoint } from './commit/manifest.js';
import { findDamage } from '../storage/checksum.js';
import { withLiveTensors } from './live-tensors.js';
import { isPartFile } from './metadata.js';
import { A_LOCATION, A_STEP, A_STEP_OR_TAG, A_TAG, TAG_PATH } from './options.js';
import { CALL_RULES, SAVE_RULES, STORE_RULES } from './options.js';
import type { CallOptions, SaveOptions, StoreOptions } from './options.js';
import { Saver, type PendingState } from './saver.js';
import { StorageReader, type PartReader } from './storage-reader.js';
import { StorageWriter } from './storage-writer.js';
import { Turns } from './turns.js';

/**
 * Atomic, incremental checkpoints in one location. Get one from `CheckpointStore.open`. Calls take
 * effect in the order in which they are made.
 *
 * @throws From any method, the errors of its `Storage`, `INVALID_ARGUMENT` for a wrong argument or
 * an unknown option, and `CLOSED` after `close`.
 * @example
 * await using store = await CheckpointStore.open('runs/7');
 * const saved = await store.load<{ loader: LoaderState }>();
 * if (saved) loader.loadStateDict(saved.state.loader);
 * for await (const batch of loader) await store.save(loader.step, { loader });
 */
export class CheckpointStore {
  readonly #settings: CommitSettings;
  readonly #reader: PartReader;
  readonly #saver: Saver;
  readonly #turns = new Turns();
  /** A read-only store has none. */
  #committer: Leader | Follower | undefined;
  /** The step that was last loaded or saved. */
  #leastStep = 0;
  #isClosed = false;

  private constructor(storage: Storage, options: StoreOptions) {
    const reader = (this.#reader = options.reader ?? new StorageReader(storage));
    this.#settings = {
      ...readRank(options),
      storage,
      keep: options.keep ?? 3,
      rankTimeoutMs: options.rankTimeoutMs ?? 600_000,
      isPartFile,
      audit: async (checkpoint) => {
        const opening = Chain.open(reader, checkpoint, options.signal);
        return (await findDamage(opening.then((chain) => chain.check())))?.message;
      },
    };
    this.#saver = new Saver(options.writer ?? new StorageWriter(storage), this.#settings);
  }

  /**
   * Opens a folder, a URL or a `Storage`. Unless `readOnly`, it fences any earlier writer for good,
   * and waits for all ranks to open. By default it keeps 3 checkpoints.
   *
   * @throws `NOT_A_STORE` if the location holds something else, `MISSING_RANKS` if ranks do not come
   * in time, and `UNSUPPORTED_VERSION` for the files of a later release.
   *
   * @example
   * const store = await CheckpointStore.open('s3://bucket/runs/7', { keep: 5 });
   */
  static async open(
    location: string | URL | Storage,
    options: StoreOptions = {},
  ): Promise<CheckpointStore> {
    checkArgument('CheckpointStore.open', 'location', location, A_LOCATION);
    checkOptions('CheckpointStore.open', options, STORE_RULES);
    options.signal?.throwIfAborted();
    const storage = await toStorage(location);
    const store = new CheckpointStore(storage, options);
    if (options.readOnly) {
      await readHead(storage);
      return store;
    }
    const role = store.#settings.rank === 0 ? Leader : Follower;
    const [committer, head] = await role.open(store.#settings, options.signal);
    warnOfDamagedHead(storage, head);
    store.#committer = committer;
    store.#leastStep = head.manifest.checkpoints.at(-1)?.step ?? 0;
    return store;
  }

  /**
   * Captures the state before it returns, and writes it in the background. Once it resolves, the
   * checkpoint survives a kill or a power cut. One that rejects may or may not have been stored. It
   * replaces the kept steps from `step` on.
   *
   * At the top of the state and in its plain objects, an object with a synchronous `stateDict()`
   * stands for its result, and a tracker for its `getState()`. A loader or a tracker costs only
   * what changed since this store last saved it. For that it keeps a copy of its state and a log of
   * changes, and drops both when the log outweighs the copy. Several stores may save the same one.
   * A `tracked` value costs only what was written, if no other call is under way.
   *
   * The whole state is written after `open`, a rollback, a failed save or damage that `load` found,
   * and when no other chain is kept. It is also written when more than half of it changed, when the
   * deltas weigh as much as their base or would take nearly as long to load, and when a load would
   * have to read more than 64 parts.
   *
   * A state may be larger than 4 GiB, but on Node 20 no single array may, nor all that is outside
   * large arrays together. An array over 256 MiB is written and read in slices, so it is in memory
   * three times at most: the caller's, the store's and the loaded one.
   *
   * @throws
   * - `UNSUPPORTED_VALUE`, with the path, for an async `stateDict()`, for a loader or tracker
   *   inside an array, Map, Set or tracked value, and for a value that a state cannot hold.
   * - `INVALID_ARGUMENT`, with the path `['tag']`, for a malformed tag.
   * - `WRONG_STEP` for a step below the last loaded or saved, or one that differs between ranks.
   * - `FENCED` once another writer has opened the location, or it was emptied.
   * - `MISSING_RANKS` if ranks do not come in time, or one fails with an error that is not
   *   Dogear's.
   * - `READ_ONLY` if the store was opened with `readOnly`.
   * @example
   * for await (const batch of loader) {
   *   await train(batch);
   *   await store.save(loader.step, { loader });
   * }
   */
  async save(step: number, state: unknown, options: SaveOptions = {}): Promise<void> {
    this.#checkOpen();
    checkOptions('save', options, SAVE_RULES);
    const committer = this.#committer;
    if (!committer) {
      throw new DogearError(
        'READ_ONLY',
        'This store only reads. Open it without readOnly to save.',
      );
    }
    const { tag, signal } = options;
    const capture = this.#capture(step, state, tag);
    const save = { ...this.#saver.toSave(step, capture, signal), tag };
    await this.#turns.take(async () => {
      try {
        await committer.commit(save);
      } catch (error) {
        this.#saver.forget();
        throw error;
      } finally {
        capture.release?.();
      }
    });
  }

  /**
   * Gives this rank's state at a step or with a tag, and by default the newest sound one. It gives
   * `undefined` if nothing was ever saved, or nothing with that tag. Tensors are host records, or
   * after `useTensorflow`, tensors that the caller disposes.
   *
   * Saves may then go on from the loaded step. Loading a tag forbids no step that was allowed
   * before.
   *
   * @throws `WRONG_STEP` for a step that is not kept, `DAMAGED_CHECKPOINT` if no checkpoint, or not
   * the one asked for, is sound, `WRONG_WORLD_SIZE` if another number of ranks saved it, and
   * `UNSUPPORTED_VERSION` if a later release did.
   * @example
   * const best = await store.load<{ loss: number }>('best');
   */
  async load<T = unknown>(
    step?: number | string,
    options: CallOptions = {},
  ): Promise<{ step: number; state: T } | undefined> {
    const { rank, worldSize } = this.#settings;
    const found = await this.#load('load', step, options, async (chain) => {
      if (chain.ranks.length !== worldSize) throw otherWorldSize(chain.ranks.length, worldSize);
      // Ranks that only read have no leader. They agree because each looks at every part.
      if (!this.#committer) await chain.check(chain.ranks.filter((other) => other !== rank));
      return [await chain.readState(rank)];
    });
    return found && { step: found.step, state: found.states[0] as T };
  }

  /**
   * As `load`, with the state of each rank that saved: for resuming on another world size.
   *
   * @example
   * const saved = await store.loadAll<{ loader: LoaderState }>();
   * if (saved) loader.loadStateDict(saved.states.map((state) => state.loader));
   */
  async loadAll<T = unknown>(
    step?: number | string,
    options: CallOptions = {},
  ): Promise<{ step: number; states: T[] } | undefined> {
    return this.#load('loadAll', step, options, (chain) => chain.readStates() as Promise<T[]>);
  }

  /** The steps that are kept, ascending, without those that only a tag keeps. */
  async steps(): Promise<number[]> {
    this.#checkOpen();
    const { manifest } = await this.#turns.take(() => readHead(this.#settings.storage));
    return manifest.checkpoints.map(({ step }) => step);
  }

  /**
   * This writer's turn at the storage. A read-only store has none.
   * @internal
   */
  get generation(): Generation | undefined {
    return this.#committer?.generation;
  }

  /**
   * Makes the next save a base, which shares no file with earlier ones. No save may be under way.
   * @internal
   */
  endChain(): void {
    this.#saver.forget();
  }

  /** Waits for the calls that have been made. A save that fails rejects by itself. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#turns.take(async () => this.#saver.forget());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  /** A refused save still takes its turn, so that the ranks stay in step and all hear of it. */
  #capture(step: number, state: unknown, tag: string | undefined): PendingState {
    try {
      checkArgument('save', 'step', step, A_STEP);
      if (tag !== undefined) checkArgument('save', 'tag', tag, A_TAG, TAG_PATH);
      const capture = this.#saver.capture(state, this.#turns.isIdle);
      const take: PendingState['take'] = () => {
        if (step < this.#leastStep) throw earlierStep(step, this.#leastStep);
        this.#leastStep = step;
        return capture.take();
      };
      return { ...capture, take };
    } catch (error) {
      return { take: () => Promise.reject(error) };
    }
  }

  async #load<T>(
    owner: string,
    step: number | string | undefined,
    options: CallOptions,
    read: (chain: Chain) => Promise<T[]>,
  ): Promise<{ step: number; states: T[] } | undefined> {
    this.#checkOpen();
    const path = typeof step === 'string' ? TAG_PATH : undefined;
    if (step !== undefined) checkArgument(owner, 'step', step, A_STEP_OR_TAG, path);
    checkOptions(owner, options, CALL_RULES);
    const inLockStep = this.#committer && this.#settings.worldSize > 1;
    return this.#turns.take(async () => {
      options.signal?.throwIfAborted();
      const choice = await choose(this.#settings.storage, {
        step,
        inLockStep,
        read: async (checkpoint) =>
          read(await Chain.open(this.#reader, checkpoint, options.signal)),
        onDamage: (checkpoint, problem) => this.#distrust(checkpoint, problem),
      });
      // Had a later attempt moved the head, its step might not be the one that rank 0 got.
      if (inLockStep) await this.#committer?.checkFence();
      if (!choice) return undefined;
      if (!choice.isNewest) this.#saver.forget();
      // A tag may outlive a rollback, and to look at it must not forbid the steps before it.
      const ceiling = typeof step === 'string' ? this.#leastStep : Infinity;
      this.#leastStep = Math.min(choice.checkpoint.step, ceiling);
      return { step: choice.checkpoint.step, states: withLiveTensors(choice.value) };
    });
  }

  #distrust(checkpoint: Checkpoint, problem: string): void {
    this.#committer?.distrust(checkpoint, problem);
    this.#saver.forget();
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new DogearError('CLOSED', 'The store is closed. Open it again.');
  }
}

function earlierStep(step: number, least: number): DogearError {
  const problem = `Expected a step from ${least} up, as that was last loaded or saved; found ${step}.`;
  const advice =
    'Resume with load(), roll back with load(step), or start afresh in another folder.';
  return new DogearError('WRONG_STEP', `${problem} ${advice}`);
}

function otherWorldSize(saved: number, worldSize: number): DogearError {
  const problem = `The checkpoint was saved with worldSize ${saved}, and this store has ${worldSize}.`;
  return new DogearError('WRONG_WORLD_SIZE', `${problem} Use loadAll() to get every rank's state.`);
}
