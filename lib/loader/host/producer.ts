import { setImmediate } from 'node:timers/promises';
import { END, isThenable } from '../../data/plan.js';
import { DogearError, warn } from '../../errors.js';
import type { Delta } from '../../state/snapshots.js';
import type { Start } from '../messages.js';
import { Deadline } from './deadline.js';
import type { Opener } from './opener.js';
import { Outbox, type Outlet, type Tell } from './outbox.js';
import type { Source } from './source.js';
import type { StateSender } from './state-sender.js';

/** How long a row waits for others to join its chunk. */
const CHUNK_MILLIS = 10;

/** The code for deltas is half of a worker's time to start, so it is loaded only if needed. */
let senderModule: Promise<typeof import('./state-sender.js')> | undefined;

/** Reads the rows of one partition that are on order, and sends them in chunks with deltas. */
export class Producer {
  readonly done: Promise<void>;
  readonly #tell: Tell;
  readonly #outbox: Outbox;
  /** No chunk spans two of them. */
  readonly #orders: { rows: number; read: number }[] = [];
  /** Only a dataset with a state has one. */
  #sender: StateSender | undefined;
  #onOrder: (() => void) | undefined;
  #stopped = false;
  #isReplaying: boolean;
  /** The row to come may be counted only together with the state that follows it. */
  #needsDelta = false;

  constructor(
    opener: Opener,
    readonly start: Start,
    feed: number,
    readonly outlet: Outlet,
  ) {
    this.#tell = (news, attachments): void => outlet.send({ feed, ...news }, attachments);
    this.#outbox = new Outbox(start, this.#tell);
    this.#isReplaying = start.stateAt < start.given;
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
      if (start.stateAt > 0) await this.#makeSender();
      source = await opener.open({
        ...{ start, tell },
        saved: () => this.#sender?.saved(),
        hooks: {
          skip: (error) => this.#outbox.skip(error),
          uncertain: () => void (this.#needsDelta = true),
          replaying: () => this.#isReplaying,
          watch: (gauge) => (this.#outbox.gauge = gauge),
        },
      });
      if (source.state && !this.#sender) await this.#makeSender();
      await this.#replay(source);
      this.#isReplaying = false;
      // The first row brings one, so that every later position has a state to start from.
      if (source.state && start.given === 0) this.#needsDelta = true;
      this.#outbox.begin(source);
      if (await this.#serve(source)) {
        const finished = source;
        const changes = source.mayGain
          ? source.state && (await this.#delta(source.state))
          : undefined;
        source = undefined;
        await finished.close();
        this.#outbox.end(changes);
      }
    } catch (error) {
      this.#outbox.send();
      tell({ type: 'failed', error });
    }
    this.#sender?.dispose();
    try {
      await source?.close();
    } catch (error) {
      warn('CLOSE_FAILED', `Partition ${start.partition} failed to close.`, String(error));
    }
  }

  async #makeSender(): Promise<void> {
    const { StateSender } = await (senderModule ??= import('./state-sender.js'));
    this.#sender = new StateSender(this.start.state);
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
      const least = this.start.leastRows - order.read;
      const count = await this.#read(source, least, order.rows - order.read);
      if (count === END) return true;
      if (this.#stopped) break;
      // Rows that do not fit one chunk are slow or large, so only the least of them are read ahead.
      const unread = order.rows - (order.read += count);
      const isDone = unread === 0 || order.read >= this.start.leastRows;
      const isDue = (isDone && this.start.deltaPerOrder) || this.#sender?.isDue;
      if (source.state && isDue && this.#outbox.lacksDelta) {
        this.#outbox.addDelta(await this.#delta(source.state));
      }
      this.#outbox.send(isDone ? unread : 0);
      if (isDone) this.#orders.shift();
      if (unread > 0) await setImmediate(); // Others need a turn.
    }
    return false;
  }

  /** The `least` rows are sent however large they are, so their size need not cost more messages. */
  async #read(source: Source, least: number, most: number): Promise<number | typeof END> {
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
        if (++count === most || (count >= least && this.#outbox.isFull)) break;
      } while (!this.#stopped && !deadline.hasPassed());
      return count;
    } finally {
      clearTimeout(timer);
    }
  }

  #delta(state: NonNullable<Source['state']>): Promise<Delta['changes']> {
    this.#needsDelta = false;
    return (this.#sender as StateSender).changesTo(state);
  }
}
