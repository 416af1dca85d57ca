import { setImmediate } from 'node:timers/promises';
import { Pace } from '../../data/pace.js';
import { END, isThenable } from '../../data/plan.js';
import { DogearError, warn } from '../../errors.js';
import { copyFromDelta } from '../../state/copy.js';
import type { Delta } from '../../state/delta.js';
import { Trail } from '../../state/path.js';
import { Tracker } from '../../state/tracker.js';
import type { Start } from '../messages.js';
import type { DatasetState } from '../position/loader-state.js';
import { Deadline } from './deadline.js';
import type { Outlet } from './host.js';
import type { Opener, Source } from './opener.js';
import { Outbox, type Tell } from './outbox.js';

/** How long a row waits for others to join its chunk. */
const CHUNK_MILLIS = 10;
/**
 * After a delta, chunks go without one for this many times as long as it took. That keeps deltas to
 * a fifth of the time, and what a resume reads again to a few times the cost of the state.
 */
const REST_PER_DELTA = 4;

/** Reads the rows of one partition that are on order, and sends them in chunks with deltas. */
export class Producer {
  readonly done: Promise<void>;
  readonly #tracker: Tracker;
  readonly #pace = new Pace(REST_PER_DELTA);
  readonly #tell: Tell;
  readonly #outbox: Outbox;
  /** No chunk spans two of them. */
  readonly #orders: { rows: number; read: number }[] = [];
  #onOrder: (() => void) | undefined;
  #stopped = false;
  #isReplaying: boolean;
  /** The row to come may be counted only together with the state that follows it. */
  #needsDelta: boolean;

  constructor(
    opener: Opener,
    readonly start: Start,
    feed: number,
    readonly outlet: Outlet,
  ) {
    this.#tell = (news, cargo): void => outlet.send({ ...news, feed }, cargo);
    this.#outbox = new Outbox(start, this.#tell);
    this.#tracker = new Tracker(copyFromDelta(start.state, new Trail()));
    this.#isReplaying = start.stateAt < start.given;
    // The first row brings one, so that every later position has a state to start from.
    this.#needsDelta = start.given === 0;
    this.done = this.#run(opener);
  }

  order(rows: number): void {
    this.#orders.push({ rows, read: 0 });
    this.#onOrder?.();
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.#onOrder?.();
    return this.done;
  }

  async #run(opener: Opener): Promise<void> {
    const [start, tell] = [this.start, this.#tell];
    let source: Source | undefined;
    try {
      source = await opener.open({
        ...{ start, tell },
        saved: () => (start.stateAt > 0 ? (this.#tracker.getState() as DatasetState) : undefined),
        hooks: {
          skip: (error) => this.#outbox.skip(error),
          uncertain: () => void (this.#needsDelta = true),
          replaying: () => this.#isReplaying,
          watch: (gauge) => (this.#outbox.gauge = gauge),
        },
      });
      await this.#replay(source);
      this.#isReplaying = false;
      this.#outbox.begin(source);
      if (await this.#serve(source)) {
        const finished = source;
        source = undefined;
        await finished.close();
        this.#outbox.end();
      }
    } catch (error) {
      this.#outbox.send();
      tell({ type: 'failed', error });
    }
    this.#tracker.dispose();
    try {
      await source?.close();
    } catch (error) {
      warn('CLOSE_FAILED', `Partition ${start.partition} failed to close.`, String(error));
    }
  }

  /** Drops the rows between the state and what the consumer has had. */
  async #replay(source: Source): Promise<void> {
    const { given, partition } = this.start;
    let due = performance.now() + CHUNK_MILLIS;
    for (let { place } = source; place < given && !this.#stopped; place++) {
      if ((await source.next()) === END) {
        const problem = `Partition ${partition} had given ${given} rows, but now ends at ${place}.`;
        const advice = 'Its data has changed, or its state does not bring it back to where it was.';
        throw new DogearError('WRONG_DATA', `${problem} ${advice}`);
      }
      if (performance.now() < due) continue;
      this.#outbox.send(); // An empty chunk shows that the worker is not stuck.
      await setImmediate();
      due = performance.now() + CHUNK_MILLIS;
    }
  }

  /** Returns whether the source has ended. */
  async #serve(source: Source): Promise<boolean> {
    while (!this.#stopped) {
      const [order] = this.#orders;
      if (!order || this.outlet.pause) {
        await (this.outlet.pause ?? new Promise<void>((resolve) => (this.#onOrder = resolve)));
        continue;
      }
      const count = await this.#read(source, order.rows - order.read);
      if (count === END) return true;
      if (this.#stopped) break;
      // Rows that do not fit one chunk are slow or large, so only the least of them are read ahead.
      const unread = order.rows - (order.read += count);
      const isDone = unread === 0 || order.read >= this.start.leastRows;
      const isDue = (isDone && this.start.deltaPerOrder) || this.#pace.isDue;
      if (source.state && isDue && this.#outbox.lacksDelta) {
        this.#outbox.addDelta(await this.#delta(source.state));
      }
      this.#outbox.send(isDone ? unread : 0);
      if (isDone) this.#orders.shift();
      if (unread > 0) await setImmediate(); // Others need a turn.
    }
    return false;
  }

  async #read(source: Source, most: number): Promise<number | typeof END> {
    const deadline = new Deadline(CHUNK_MILLIS, this.start.isWatched ? 1 : 16);
    // A row that is long in coming must not hold up those before it.
    const onLate = (): void => {
      deadline.passNow();
      this.#outbox.sendRows();
    };
    let timer: NodeJS.Timeout | undefined;
    let count = 0;
    try {
      do {
        let row = source.next();
        if (isThenable(row)) {
          timer ??= setTimeout(onLate, CHUNK_MILLIS);
          row = await row;
        }
        if (row === END) return END;
        // The delta is made first, since the row must not leave if that fails or is slow.
        const changes = this.#needsDelta && source.state && (await this.#delta(source.state));
        this.#outbox.add(row);
        if (changes) this.#outbox.addDelta(changes);
      } while (++count < most && !this.#outbox.isFull && !this.#stopped && !deadline.hasPassed());
      return count;
    } finally {
      clearTimeout(timer);
    }
  }

  async #delta(state: NonNullable<Source['state']>): Promise<Delta['changes']> {
    const started = performance.now();
    this.#needsDelta = false;
    const next = state();
    const { changes } = this.#tracker.generateDelta(isThenable(next) ? await next : next, null);
    this.#pace.restAfter(started);
    return changes;
  }
}
