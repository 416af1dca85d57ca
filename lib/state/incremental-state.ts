import type { Draft } from 'immer';
import type { Delta } from './delta.js';
import { OUTLINE } from './revision.js';
import { Tracker } from './tracker.js';

/**
 * Tracks a state, and makes or follows the deltas between its versions. It shares nothing that can
 * change with its caller, and a call that throws leaves it as it was.
 */
export class IncrementalState<T = unknown> {
  readonly #tracker: Tracker;

  /** Trackers built from equal states can exchange deltas. The default state is `undefined`. */
  constructor(initial?: T) {
    this.#tracker = new Tracker(initial);
  }

  /** Returns what changed since the last state, which `next` then replaces. */
  generateDelta(next: T): Delta {
    return this.#tracker.generateDelta(next, null);
  }

  /**
   * As `generateDelta`, and also for tensors that can only be read by waiting, as on WebGPU. The
   * state is captured in the call, so it may be changed or disposed at once. Calls take effect in
   * order. Until the last has settled, all other methods but `dispose` throw `DELTA_PENDING`.
   *
   * @throws `DEVICE_LOST` or `UNREADABLE_TENSOR` if a tensor's values are gone, and whatever
   * `generateDelta` throws. The promise rejects, and the tracker is as it was.
   * @example
   * const delta = await tracker.generateDeltaAsync({ step, table });
   */
  generateDeltaAsync(next: T): Promise<Delta> {
    return this.#tracker.generateDeltaAsync(next, null);
  }

  /** Changes the state by an immer recipe. Objects and lists that it leaves alone are not scanned. */
  update(recipe: (draft: Draft<T>) => void): Delta {
    return this.#tracker.update(recipe);
  }

  /** The whole state as a delta. Any tracker accepts it, and can then follow this one. */
  snapshot(): Delta {
    return this.#tracker.snapshot(null);
  }

  /** Takes the sender's next delta or a snapshot, and refuses any other. */
  applyDelta(delta: Delta): void {
    this.#tracker.applyDelta(delta);
  }

  /** A fresh copy that the caller owns. After `useTensorflow`, the caller disposes its tensors. */
  getState(): T {
    return this.#tracker.getState() as T;
  }

  /** @internal */
  [OUTLINE](): unknown {
    return this.#tracker.revision();
  }

  /** Frees the tracker's device memory. It can still be used, and then takes some again. */
  dispose(): void {
    this.#tracker.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
