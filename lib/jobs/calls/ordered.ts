import type { Bookmark } from '../commit/job-state.js';
import { Condition } from '../condition.js';
import { Triage } from '../failures/triage.js';
import { Trial } from '../failures/trial.js';
import type { GoodRow } from '../failures/good-row.js';
import type { Batch, Reading } from '../input/batch.js';
import type { Completion, WorkContext } from './completion.js';
import { Prefix, type Ticket } from './prefix.js';

/** How far the others may run ahead of a slow batch: in batches for each call at a time, and in all. */
const LEAD = { batches: 16, bytes: 64 * 2 ** 20 };

/** A batch that has given up its turn, to see how later ones fare. */
interface Parked {
  isReady: () => boolean;
  /** How many batches have been launched since. */
  seen: number;
}

/** Keeps `concurrency` batches in `process`, and stages them in the order of the input. */
export class Ordered implements Completion {
  readonly #prefix: Prefix;
  readonly #triage: Triage;
  readonly #changed: Condition;
  readonly #launching: Promise<void>;
  /** The batches that have been read, and wait for their turn. */
  readonly #ready: [Batch, Ticket][] = [];
  /** Oldest first. */
  readonly #parked: Parked[] = [];
  #running = 0;
  #isReading = true;

  constructor(
    readonly context: WorkContext,
    start: Bookmark,
    goodRow: GoodRow,
  ) {
    const { caller, budget, staging, halt } = context;
    this.#prefix = new Prefix(start, staging);
    const trial = new Trial(caller, goodRow, (until) => this.#park(until));
    this.#triage = new Triage(caller, trial, budget);
    this.#changed = new Condition(halt.signal);
    this.#launching = this.#launchAll();
  }

  get isEmpty(): boolean {
    return this.#prefix.beyond === 0;
  }

  /** Keeps a batch ready for each call, so that none has to wait while the loader reads many. */
  take(batch: Batch, reading: Reading): Promise<void> {
    const { settings, halt } = this.context;
    this.#ready.push([batch, this.#prefix.enter(reading)]);
    this.#changed.notify();
    return this.#changed.until(() => this.#ready.length < settings.concurrency || halt.isRequested);
  }

  async drain(reading: Reading): Promise<void> {
    const nothing = { batch: { rows: [] }, results: [], failures: [] };
    this.#prefix.finish(this.#prefix.enter(reading), nothing);
    this.#isReading = false;
    this.#changed.notify();
    await this.#launching;
    await this.#changed.until(() => this.#running + this.#parked.length === 0);
  }

  bookmark(): Bookmark {
    return this.#prefix.bookmark;
  }

  async #launchAll(): Promise<void> {
    const { staging, share, halt } = this.context;
    const isOver = (): boolean => halt.isRequested || this.#hasLaunchedAll();
    const mayLaunch = (): boolean => this.#ready.length > 0 && this.#hasRoom();
    while (!isOver()) {
      if (staging.isFull) await staging.room();
      else if (!mayLaunch()) await this.#changed.until(() => mayLaunch() || isOver());
      else {
        void this.#launch(...(this.#ready.shift() as [Batch, Ticket]));
        this.#changed.notify();
        await share.rest();
      }
    }
  }

  async #launch(batch: Batch, ticket: Ticket): Promise<void> {
    this.#running++;
    for (const parked of this.#parked) parked.seen++;
    try {
      if (this.#prefix.finish(ticket, await this.#triage.run(batch))) this.context.onProgress();
    } catch (error) {
      this.context.halt.fail(error);
    }
    this.#running--;
    this.#changed.notify();
  }

  #hasRoom(): boolean {
    const isBusy = this.#running >= this.context.settings.concurrency;
    const isOwed = this.#parked.some(({ isReady }) => isReady());
    return !isBusy && !isOwed && !this.#isFarAhead();
  }

  #isFarAhead(): boolean {
    const { beyond, heldBytes } = this.#prefix;
    const launched = beyond - this.#ready.length;
    // A batch that fails once the lead is used up must still see how later ones fare.
    const oldest = this.#parked.at(0);
    const leads = oldest && oldest.seen < LEAD.batches ? 2 : 1;
    const batches = LEAD.batches * this.context.settings.concurrency;
    return launched >= leads * batches || heldBytes >= leads * LEAD.bytes;
  }

  #hasLaunchedAll(): boolean {
    return !this.#isReading && this.#ready.length === 0;
  }

  #canLaunchNoMore(): boolean {
    return this.#running === 0 && (this.#hasLaunchedAll() || this.#isFarAhead());
  }

  /** When no more batches can run, the one that has waited longest goes on regardless. */
  async #park(isReady: () => boolean): Promise<void> {
    const { settings, halt } = this.context;
    const parked = this.#parked;
    const self: Parked = { isReady, seen: 0 };
    const mayGoOn = (): boolean =>
      isReady() || halt.isRequested
        ? this.#running < settings.concurrency
        : self === parked[0] && this.#canLaunchNoMore();
    this.#running--;
    parked.push(self);
    this.#changed.notify();
    while (!mayGoOn()) await this.#changed.until(mayGoOn);
    parked.splice(parked.indexOf(self), 1);
    this.#running++;
    this.#changed.notify();
  }
}
