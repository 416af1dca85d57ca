import type { Draft } from 'immer';
import type { Delta } from './delta.js';
import { OUTLINE } from './revision.js';
import { Tracker } from './tracker.js';

/**
 * Holds a private copy of a state, and makes or applies the deltas between its versions. Any
 * tracker can do either. It shares nothing that can change with its caller, and a call that throws
 * leaves it as it was.
 *
 * A state may hold `undefined`, `null`, booleans, numbers, bigints, strings, plain objects, arrays,
 * Maps, Sets, Dates, binary data and tensors. A variable comes back as a plain tensor, so declare
 * it as one in `T`.
 *
 * @throws Wherever a state is given, with the `path` of the fault:
 * - `UNSUPPORTED_VALUE` for any other value, a subclass of these, or the key `$dogear`.
 * - `CYCLE` for a value that contains itself, and `TOO_DEEP` past 256 levels.
 * - `TOO_LARGE` for an array of mostly holes that is longer than 16,777,216, or for objects in
 *   several places that would add more values than that to a copy.
 * - `UNREADABLE_TENSOR` for a tensor that is disposed, or that a synchronous call cannot read.
 * @example
 * const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
 * receiver.applyDelta(sender.generateDelta({ line: 7 }));
 * receiver.getState(); // { line: 7 }
 */
export class IncrementalState<T = unknown> {
  readonly #tracker: Tracker;

  /** Trackers built from equal states can exchange deltas. The default state is `undefined`. */
  constructor(initial?: T) {
    this.#tracker = new Tracker(initial);
  }

  /**
   * Returns what changed since the last state, which `next` then replaces. It reads all of `next`,
   * except for `tracked` values and for objects that are deeply frozen and the same as last time. A
   * frozen object that holds binary data, a Date, a tensor or a getter is read all the same, but
   * getters on the indexes of a frozen array are not looked for.
   *
   * A delta's size follows the change, with these limits:
   * - A changed string or member of a Set is sent whole, and each removed leaf costs a tombstone.
   * - Binary data that moves backwards is sent again, and so is a large array whose bytes all shift
   *   by over half its length.
   * - An item of a list that both moves and changes is patched only if it keeps its heaviest value,
   *   or, if it is a list, its head or tail.
   * - An item of a tracked array that is assigned to another index is sent again.
   * - A tensor is patched also when it gains or loses rows. One that moves within a list is found
   *   again by a sample of its values.
   *
   * @throws The errors of the class, for what a state cannot hold.
   * @example
   * parentPort.postMessage({ rows, delta: tracker.generateDelta(state) });
   */
  generateDelta(next: T): Delta {
    return this.#tracker.generateDelta(next, null);
  }

  /**
   * As `generateDelta`, and also for tensors that can only be read by waiting, as on WebGPU. The
   * state is captured in the call, so it may be changed or disposed at once. Calls take effect in
   * order, and go on after one that fails. Until the last has settled, all other methods but
   * `dispose` throw `DELTA_PENDING`, and so does saving the tracker.
   *
   * It costs what `generateDelta` does, with two exceptions. An array, Map or Set that holds a
   * WebGPU tensor is copied and scanned, so keep such tensors out of large ones. And a call that is
   * made while another waits for the GPU copies all of the state that is on the host. A pending
   * call keeps its tensors' memory from being reused, even if they are disposed.
   *
   * @throws `DEVICE_LOST` or `UNREADABLE_TENSOR` if a tensor's values are gone, and whatever
   * `generateDelta` throws. `UNREADABLE_TENSOR` also means that the GPU had no room to read a
   * tensor, or to copy one made with `zeroCopy`. The promise rejects, and the tracker is as it was.
   * @example
   * const delta = await tracker.generateDeltaAsync({ step, table });
   */
  generateDeltaAsync(next: T): Promise<Delta> {
    return this.#tracker.generateDeltaAsync(next, null);
  }

  /**
   * Changes the state by an immer recipe, and returns the delta. Objects and lists that the recipe
   * leaves alone are not scanned. For that, the first call, and the first after `applyDelta`,
   * builds a frozen twin of the state's containers.
   *
   * Objects that you put in are neither frozen nor kept. Unlike with plain immer, a write to a
   * typed array or Date is seen, and undone if the recipe throws, and `-0` written over `0` counts.
   * The draft's tensors are copies, which are disposed afterwards. Those that the recipe makes are
   * yours, so call this inside `tf.tidy`.
   *
   * @throws `INVALID_ARGUMENT` if the recipe is async, or returns what could be meant as a new
   * state: any value if the state is a scalar, and otherwise one of the state's kind that is no
   * draft. So give the recipe braces. Also if immer leaves a draft unfinished, as one that is a
   * Map's key, lies in a frozen object, or was deleted from a Set and added again: store
   * `current(draft)` there. The recipe's own errors pass through.
   * @example
   * const delta = tracker.update((draft) => {
   *   draft.buffer[slot] = row;
   * });
   */
  update(recipe: (draft: Draft<T>) => void): Delta {
    return this.#tracker.update(recipe);
  }

  /**
   * The whole state as a delta. Any tracker accepts it, and can then exchange deltas with this one,
   * whereas a tracker built from an equal state counts deltas from the first again. Unlike a plain
   * state, a snapshot keeps its Buffers through `postMessage` and `workerData`.
   *
   * @example
   * new Worker(file, { workerData: receiver.snapshot() }); // It applies that to a new tracker.
   */
  snapshot(): Delta {
    return this.#tracker.snapshot(null);
  }

  /**
   * Takes the sender's next delta, or any snapshot. Apply every delta, even one with no changes.
   *
   * @throws `WRONG_BASE` for a delta that is repeated, out of order or from another history, and
   * `MALFORMED_DELTA` if it is no delta, or was altered after it was made.
   * @example
   * worker.on('message', (delta) => tracker.applyDelta(delta));
   */
  applyDelta(delta: Delta): void {
    this.#tracker.applyDelta(delta);
  }

  /**
   * A fresh copy that the caller owns. Its tensors are host records, or after `useTensorflow`,
   * tensors that the caller disposes. `tf.dispose` does not look inside Maps and Sets.
   */
  getState(): T {
    return this.#tracker.getState() as T;
  }

  /** @internal */
  [OUTLINE](): unknown {
    return this.#tracker.revision();
  }

  /**
   * Frees the tracker's device memory, as `using` and the garbage collector do. The tracker can
   * still be used, and then takes some again. A call that compares nothing on the device, such as
   * `applyDelta`, `update` or one that throws, frees it too.
   */
  dispose(): void {
    this.#tracker.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
