import type { Delta } from '../../state/snapshots.js';
import type { Skip, Start } from '../messages.js';
import type { Feed } from '../scheduler/feed.js';
import type { Position } from './loader-state.js';
import { Replica, type Held } from './replica.js';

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
  #replica: Replica;
  #stateAt: number;
  /** What its position says once it has ended, if a resume may bring it more rows. */
  #openEnd: Pick<Position, 'ended' | 'skipped'> | undefined;

  constructor({ partition, epoch, given, ended, skipped, stateAt, state }: Position) {
    this.id = partition;
    this.epoch = epoch;
    this.given = this.drawn = given;
    this.ended = ended;
    this.skipped = skipped;
    this.#stateAt = stateAt;
    this.#replica = new Replica(state);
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

  /** Draws at least one row. */
  drawUpTo(most: number): unknown[] {
    const rows = (this.feed as Feed).rowsFrom(this.drawn, most);
    this.drawn += rows.length;
    return rows;
  }

  undraw(): void {
    this.drawn = this.given;
  }

  /** Counts the rows drawn as given, and follows the state as far as they reach. */
  give(onSkip: (skip: Skip) => void): void {
    if (!this.feed) return;
    const skippedBefore = this.skipped;
    this.given = this.drawn;
    this.ended = this.exhausted;
    for (const skip of this.feed.takeSkips(this.ended ? Infinity : this.given)) {
      this.skipped += skip.count;
      onSkip(skip);
    }
    const { lastChanges } = this.feed;
    if (this.ended && !lastChanges) return this.#forgetState();
    for (const { changes, stateAt } of this.feed.takeDeltas(this.given)) {
      this.#replica.apply(changes);
      this.#stateAt = stateAt;
    }
    this.feed.dropRows(this.given);
    if (this.ended && lastChanges) this.#keepOpen(lastChanges, skippedBefore);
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
    this.#openEnd = undefined;
    this.#forgetState();
  }

  start(): Pick<Start, 'partition' | 'epoch' | 'given' | 'ended' | 'stateAt' | 'state'> {
    const { id: partition, epoch, given, ended } = this;
    const state = this.#replica.forWorker();
    return { partition, epoch, given, ended, stateAt: this.#stateAt, state };
  }

  position<State>(hold: (replica: Replica) => Held<State>): Position<State> {
    const { id: partition, epoch, given, ended, skipped } = this;
    const stateAt = this.#stateAt;
    const held = stateAt > 0 ? hold(this.#replica) : { state: null, beyondJson: 0 };
    return { partition, epoch, given, ended, skipped, stateAt, ...held, ...this.#openEnd };
  }

  /** Without a row it has no state. A resume then starts it anew, and meets its broken rows again. */
  #keepOpen(lastChanges: Delta['changes'], skippedBefore: number): void {
    this.stop();
    if (this.given > 0) this.#replica.apply(lastChanges);
    this.#stateAt = this.given;
    this.#openEnd = { ended: false, skipped: this.given > 0 ? this.skipped : skippedBefore };
  }

  #forgetState(): void {
    this.stop();
    this.#stateAt = 0;
    this.#replica = new Replica();
  }
}
