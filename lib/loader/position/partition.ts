import { IncrementalWorkerState } from '../../state/worker-state.js';
import type { Feed } from '../scheduler/feed.js';
import { countBeyondJson, type Position } from './loader-state.js';
import type { Skip, Start } from '../messages.js';

/**
 * Where a partition stands for the consumer. Rows are first drawn for a batch, which can be undone,
 * and count only once that batch is handed out.
 */
export class Partition {
  readonly id: number;
  epoch: number;
  given: number;
  ended: boolean;
  skipped: number;
  /** The rows given, and those drawn for the batch to come. */
  drawn: number;
  feed: Feed | undefined;
  #tracker: IncrementalWorkerState;
  #stateAt: number;

  constructor({ partition, epoch, given, ended, skipped, stateAt, state }: Position) {
    this.id = partition;
    this.epoch = epoch;
    this.given = this.drawn = given;
    this.ended = ended;
    this.skipped = skipped;
    this.#stateAt = stateAt;
    this.#tracker = new IncrementalWorkerState({ ...state, workerId: partition });
  }

  /** Whether it is known to have no row after those drawn. */
  get exhausted(): boolean {
    return this.ended || this.feed?.endsAt === this.drawn;
  }

  /** About how many rows it has yet to give in its epoch, or `NaN`. */
  get remaining(): number {
    if (this.ended) return 0;
    const { endsAt, estimate = NaN, received = 0 } = this.feed ?? {};
    return (endsAt ?? Math.max(Math.round(estimate), received)) - this.given;
  }

  get hasRow(): boolean {
    return this.feed !== undefined && this.feed.received > this.drawn;
  }

  draw(): unknown {
    return (this.feed as Feed).rowAt(this.drawn++);
  }

  undraw(): void {
    this.drawn = this.given;
  }

  /** Counts the rows drawn as given, and follows the state as far as they reach. */
  give(onSkip: (skip: Skip) => void): void {
    if (!this.feed) return;
    this.given = this.drawn;
    this.ended = this.exhausted;
    for (const skip of this.feed.takeSkips(this.ended ? Infinity : this.given)) {
      this.skipped += skip.count;
      onSkip(skip);
    }
    if (this.ended) return this.#forgetState();
    for (const { delta, end } of this.feed.takeChunks(this.given)) {
      if (!delta) continue;
      this.#tracker.applyDelta(delta);
      this.#stateAt = end;
    }
  }

  /** Drops what was read ahead. */
  stop(): void {
    this.feed?.close();
    this.feed = undefined;
    this.undraw();
  }

  startNextEpoch(): void {
    this.epoch++;
    this.given = 0;
    this.ended = false;
    this.#forgetState();
  }

  start(): Pick<Start, 'partition' | 'epoch' | 'given' | 'ended' | 'stateAt' | 'snapshot'> {
    const { id: partition, epoch, given, ended } = this;
    const snapshot = this.#tracker.snapshot();
    return { partition, epoch, given, ended, stateAt: this.#stateAt, snapshot };
  }

  position(): Position {
    const { id: partition, epoch, given, ended, skipped } = this;
    const stateAt = this.#stateAt;
    const state = stateAt > 0 ? this.#tracker.getPlainState() : null;
    const beyondJson = countBeyondJson(state);
    return { partition, epoch, given, ended, skipped, stateAt, state, beyondJson };
  }

  #forgetState(): void {
    this.stop();
    this.#stateAt = 0;
    this.#tracker = new IncrementalWorkerState({ workerId: this.id });
  }
}
