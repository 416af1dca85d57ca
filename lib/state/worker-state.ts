import { describe, DogearError, quote } from '../errors.js';
import { isCount } from './codec/encode.js';
import type { Delta, WorkerId } from './delta.js';
import { kindOf } from './kind.js';
import { OUTLINE } from './revision.js';
import { Tracker } from './tracker.js';

/**
 * All that a worker needs to go on: the state of its dataset, and of the iterator over that.
 *
 * @example
 * const state: WorkerState<{ offset: number }> = { workerId: 0, datasetState: { offset: 32 } };
 */
export interface WorkerState<D = unknown, I = unknown> {
  /** A string, or an integer from 0 up. */
  workerId: WorkerId;
  /** Any state. The default is `null`. */
  datasetState?: D | null;
  /**
   * The iterator's state, and whether it has ended. The default for it and its fields is `null`.
   */
  fetcherState?: { datasetIterState?: I | null; fetcherEnded?: boolean | null } | null;
}

/** A worker's state as it comes back, with `null` for whatever was left out. */
interface FullWorkerState<D, I> {
  /** Also `null`, until a tracker built without state meets its worker. */
  workerId: WorkerId;
  datasetState: D | null;
  fetcherState: { datasetIterState: I | null; fetcherEnded: boolean | null } | null;
}

/**
 * As `IncrementalState`, without `update`, for the state of one worker. Keep one for each worker on
 * both sides. What a state leaves out comes back as `null`.
 *
 * @throws `WRONG_WORKER` for a state, delta or snapshot of another worker, `INVALID_ARGUMENT` for a
 * state that is not a `WorkerState` or has further keys, and whatever `IncrementalState` throws.
 * @example
 * const [sender, receiver] = [new IncrementalWorkerState(), new IncrementalWorkerState()];
 * receiver.applyDelta(sender.generateDelta({ workerId: 0, datasetState: { line: 7 } }));
 * receiver.getState(); // { workerId: 0, datasetState: { line: 7 }, fetcherState: null }
 */
export class IncrementalWorkerState<D = unknown, I = unknown> {
  readonly #tracker: Tracker;
  #workerId: WorkerId | null;

  /** Without a state, it adopts the `workerId` of the first state or delta that it is given. */
  constructor(initial?: WorkerState<D, I> | null) {
    const blank = initial === undefined || initial === null;
    this.#tracker = new Tracker(trackedPart(blank ? { workerId: 0 } : initial));
    this.#workerId = blank ? null : initial.workerId;
  }

  /** Returns what changed since the last state, which `next` then replaces. */
  generateDelta(next: WorkerState<D, I>): Delta {
    const tracked = trackedPart(next);
    return this.#asWorker(next.workerId, () => this.#tracker.generateDelta(tracked, next.workerId));
  }

  /**
   * As `generateDelta`, and also for tensors that can only be read by waiting, as on WebGPU. It
   * keeps the rules of `IncrementalState.generateDeltaAsync`.
   *
   * @example
   * const delta = await tracker.generateDeltaAsync({ workerId, datasetState: { table } });
   */
  async generateDeltaAsync(next: WorkerState<D, I>): Promise<Delta> {
    const tracked = trackedPart(next);
    const { workerId } = next;
    return this.#tracker.generateDeltaAsync(tracked, workerId, (commit) =>
      this.#asWorker(workerId, commit),
    );
  }

  /** The whole state as a delta. Any tracker of this worker accepts it, and can then follow. */
  snapshot(): Delta {
    return this.#tracker.snapshot(this.#workerId);
  }

  /** Takes the sender's next delta or a snapshot, and refuses any other. */
  applyDelta(delta: Delta): void {
    this.#tracker.applyDelta(delta, () => {
      // Two trackers that are both still blank have nothing to tell each other.
      if (delta.workerId !== null || delta.hash !== this.#blankHash()) {
        this.#checkWorker(delta.workerId, 'delta');
      }
    });
    this.#workerId = delta.workerId;
  }

  /** A fresh copy that the caller owns. After `useTensorflow`, the caller disposes its tensors. */
  getState(): FullWorkerState<D, I> {
    const tracked = this.#tracker.getState() as object;
    return { workerId: this.#workerId, ...tracked } as FullWorkerState<D, I>;
  }

  /** @internal As `getState`, with tensors as host records whether or not tfjs is in use. */
  getPlainState(): Omit<FullWorkerState<D, I>, 'workerId'> {
    return this.#tracker.getPlainState() as FullWorkerState<D, I>;
  }

  /** @internal */
  [OUTLINE](): unknown {
    const workerId = this.#workerId;
    if (workerId === null) return { workerId, ...this.getPlainState() };
    return this.#tracker.revision({ workerId });
  }

  /** Frees the tracker's device memory. It can still be used, and then takes some again. */
  dispose(): void {
    this.#tracker.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #asWorker(workerId: WorkerId, generate: () => Delta): Delta {
    this.#checkWorker(workerId, 'state');
    const delta = generate();
    this.#workerId = workerId;
    return delta;
  }

  #blankHash(): number | undefined {
    return this.#workerId === null ? this.snapshot().hash : undefined;
  }

  #checkWorker(workerId: WorkerId | null, what: string): void {
    if (workerId !== null && (this.#workerId === null || this.#workerId === workerId)) return;
    const expected = this.#workerId === null ? 'a worker' : `worker ${describe(this.#workerId)}`;
    const found = workerId === null ? 'no worker' : `worker ${describe(workerId)}`;
    const advice = 'Keep one IncrementalWorkerState for each worker, on both sides.';
    const message = `Expected a ${what} of ${expected}, found one of ${found}. ${advice}`;
    throw new DogearError('WRONG_WORKER', message);
  }
}

/** The state without its `workerId`, which each delta carries instead. */
function trackedPart(state: WorkerState): object {
  checkKeys(state, 'A worker state', ['workerId', 'datasetState', 'fetcherState']);
  const { workerId, datasetState = null, fetcherState = null } = state;
  if (typeof workerId !== 'string' && !isCount(workerId)) {
    refuse(`workerId must be a string or an integer from 0 up; found ${describe(workerId)}.`);
  }
  if (fetcherState === null) return { datasetState, fetcherState };
  checkKeys(fetcherState, 'fetcherState', ['datasetIterState', 'fetcherEnded']);
  const { datasetIterState = null, fetcherEnded = null } = fetcherState;
  if (fetcherEnded !== null && typeof fetcherEnded !== 'boolean') {
    refuse(`fetcherEnded must be true or false; found ${describe(fetcherEnded)}.`);
  }
  return { datasetState, fetcherState: { datasetIterState, fetcherEnded } };
}

function checkKeys(value: object, name: string, known: string[]): void {
  if (kindOf(value) !== 'Object')
    refuse(`${name} must be a plain object; found ${describe(value)}.`);
  const unknown = Object.keys(value).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const advice = 'Put your own data in datasetState or datasetIterState.';
  refuse(`${name} has only ${known.join(', ')}; found ${quote(unknown)}. ${advice}`);
}

function refuse(message: string): never {
  throw new DogearError('INVALID_ARGUMENT', message);
}
