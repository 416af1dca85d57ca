import { Pace } from '../../data/pace.js';
import { isThenable, type Awaitable } from '../../data/plan.js';
import { hasAsyncBackend, Tracker, type Delta } from '../../state/snapshots.js';
import { copyFromDelta, Trail } from '../../state/values.js';
import type { DatasetState } from '../position/loader-state.js';

/**
 * After a delta, chunks go without one for this many times as long as it took. The replica and the
 * garbage collector take about as long again, so deltas get a tenth of the time, and what a resume
 * reads again is some ten times their whole cost.
 */
const REST_PER_DELTA = 19;
/** To read this long again is nothing beside the rest of a resume. */
const LEAST_REST_MILLIS = 5;

/** Makes the changes by which the consumer's `Replica` follows a dataset's state. */
export class StateSender {
  readonly #tracker: Tracker;
  readonly #pace = new Pace(REST_PER_DELTA, LEAST_REST_MILLIS);

  /** `state` is the replica's, in the form that a delta has. */
  constructor(state: DatasetState) {
    this.#tracker = new Tracker(copyFromDelta(state, new Trail()), { hashed: false });
  }

  /** Whether a delta that could wait is worth its cost now. */
  get isDue(): boolean {
    return this.#pace.isDue;
  }

  /** A copy for the dataset, with real tensors if tfjs is in use by now. */
  saved(): DatasetState {
    return this.#tracker.getState() as DatasetState;
  }

  async changesTo(state: () => Awaitable<DatasetState>): Promise<Delta['changes']> {
    const started = performance.now();
    let next = state();
    if (isThenable(next)) next = await next;
    const { changes } = hasAsyncBackend()
      ? await this.#tracker.generateDeltaAsync(next, null)
      : this.#tracker.generateDelta(next, null);
    this.#pace.restAfter(started);
    return changes;
  }

  dispose(): void {
    this.#tracker.dispose();
  }
}
