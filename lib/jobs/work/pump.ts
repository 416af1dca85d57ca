import type { DataLoader } from '../../loader/index.js';
import type { FileKind } from '../commit/job-state.js';
import type { Piece } from '../formats/format.js';
import type { Caller } from './caller.js';
import type { Batch } from './new-rows.js';
import type { Prefix, Ticket } from './prefix.js';
import { Triage } from './triage.js';
import { Trial } from './trial.js';

/** How far the others may run ahead of a slow batch: in batches for each call at a time, and in all. */
const LEAD = { batches: 16, bytes: 64 * 2 ** 20 };

/** A batch that has given up its turn. */
interface Parked {
  isReady: () => boolean;
  /** How many batches have been launched since. */
  seen: number;
}

export interface Listener {
  onProgress(): void;
  /** It must halt the job. */
  onError(error: unknown): void;
}

/** Reads batches and keeps `concurrency` of them in `process`, for as long as there is room. */
export class Pump {
  readonly triage: Triage;
  /** Whether it has ended, and left no call of `process` running. */
  isIdle = false;
  #isCommitting = false;
  #hasReadAll = false;
  #isReading = true;
  /** The first batch brings one, since a state from before it does not know its data. */
  #needsState = true;
  /** The batches that have been read, and wait for their turn. */
  readonly #ready: [Batch, Ticket][] = [];
  #running = 0;
  /** Oldest first. */
  readonly #parked: Parked[] = [];
  #lastRest = performance.eventLoopUtilization();

  constructor(
    readonly caller: Caller,
    readonly prefix: Prefix,
    readonly listener: Listener,
  ) {
    this.triage = new Triage(caller, new Trial(caller, (until) => this.#park(until)));
  }

  get isFinished(): boolean {
    return this.#hasReadAll && this.prefix.beyond === 0;
  }

  /** Also moves the bookmark's state up soon, so that a resume has few rows to read and drop. */
  async makeWayFor<T>(commit: Promise<T>): Promise<T> {
    this.#needsState = !this.prefix.awaitsState;
    this.#lastRest = performance.eventLoopUtilization();
    this.#isCommitting = true;
    try {
      return await commit;
    } finally {
      this.#isCommitting = false;
      this.caller.bell.ring();
    }
  }

  /** It never rejects. `batches` is absent for a rank that has nothing to read. */
  async run(loader: DataLoader | undefined, batches?: AsyncIterable<Batch>): Promise<void> {
    const { bell } = this.caller;
    // An error in the input is told only once the batches before it have had their turn.
    const [reading] = await Promise.allSettled([this.#read(loader, batches), this.#launchAll()]);
    if (reading.status === 'rejected') this.listener.onError(reading.reason);
    await bell.until(() => this.#running + this.#parked.length === 0);
    this.isIdle = true;
    bell.ring();
  }

  /** Keeps a batch ready for each call, so that none has to wait while the loader reads many. */
  async #read(loader: DataLoader | undefined, batches?: AsyncIterable<Batch>): Promise<void> {
    const { bell, halt, settings } = this.caller;
    try {
      for await (const batch of batches ?? []) {
        this.#ready.push([batch, this.#enter(loader, batch.rows.length)]);
        bell.ring();
        await bell.until(() => this.#ready.length < settings.concurrency || halt.aborted);
        halt.throwIfAborted();
      }
      this.#hasReadAll = true;
    } finally {
      this.#isReading = false;
      bell.ring();
      this.#needsState = true;
      this.prefix.finish(this.#enter(loader, 0), { failed: 0, pieces: [] });
    }
  }

  async #launchAll(): Promise<void> {
    const { bell, halt } = this.caller;
    const isOver = (): boolean => halt.aborted || this.#hasLaunchedAll();
    const mayLaunch = (): boolean => this.#ready.length > 0 && this.#hasRoom();
    while (!isOver()) {
      if (mayLaunch()) {
        void this.#launch(...(this.#ready.shift() as [Batch, Ticket]));
        bell.ring();
        if (this.#isCommitting) await this.#rest();
      }
      await bell.until(() => mayLaunch() || isOver());
    }
  }

  #enter(loader: DataLoader | undefined, rows: number): Ticket {
    const state = this.#needsState && this.prefix.bookmark ? loader?.stateDict() : undefined;
    const remaining = loader?.epoch === 0 ? loader.remaining : 0;
    const ticket = { rows, skipped: loader?.skipped ?? 0, remaining, state };
    this.#needsState = false;
    this.prefix.enter(ticket);
    return ticket;
  }

  async #launch({ rows, ids }: Batch, ticket: Ticket): Promise<void> {
    const { formats } = this.prefix.staging;
    this.#running++;
    for (const parked of this.#parked) parked.seen++;
    try {
      const { results, failures } = await this.triage.run(rows);
      const pieces = results.map((piece): [FileKind, Piece] => ['results', piece]);
      if (failures.length > 0) pieces.push(['failed', formats.failed.encode(failures)]);
      if (ids) pieces.push(['ledger', formats.ledger.encode(ids)]);
      if (this.prefix.finish(ticket, { failed: failures.length, pieces })) {
        this.listener.onProgress();
      }
    } catch (error) {
      this.listener.onError(error);
    }
    this.#running--;
    this.caller.bell.ring();
  }

  #hasRoom(): boolean {
    const isBusy = this.#running >= this.caller.settings.concurrency;
    const isOwed = this.#parked.some(({ isReady }) => isReady());
    return !isBusy && !isOwed && !this.#isFarAhead() && !this.prefix.staging.isFull;
  }

  #isFarAhead(): boolean {
    const { beyond, heldBytes } = this.prefix;
    const launched = beyond - this.#ready.length;
    // A batch that fails once the lead is used up must still see how later ones fare.
    const oldest = this.#parked.at(0);
    const leads = oldest && oldest.seen < LEAD.batches ? 2 : 1;
    const batches = LEAD.batches * this.caller.settings.concurrency;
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
    const { caller } = this;
    const parked = this.#parked;
    const self: Parked = { isReady, seen: 0 };
    const mayGoOn = (): boolean =>
      isReady() || caller.halt.aborted
        ? this.#running < caller.settings.concurrency
        : self === parked[0] && this.#canLaunchNoMore();
    this.#running--;
    parked.push(self);
    caller.bell.ring();
    while (!mayGoOn()) await caller.bell.until(mayGoOn);
    parked.splice(parked.indexOf(self), 1);
    this.#running++;
    caller.bell.ring();
  }

  /**
   * A commit takes hundreds of turns of the event loop, and a `process` that computes leaves it one
   * for each batch. So during a commit the loop is kept idle for a fifth of the time.
   */
  async #rest(): Promise<void> {
    const { active, idle } = performance.eventLoopUtilization(this.#lastRest);
    if (active < 8) return;
    const ms = Math.min(active / 4 - idle, 250);
    if (ms >= 1) await this.caller.bell.until(() => !this.#isCommitting, ms);
    this.#lastRest = performance.eventLoopUtilization();
  }
}
