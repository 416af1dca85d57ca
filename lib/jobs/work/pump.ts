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
  #running = 0;
  /** What each batch that has given up its turn waits for, oldest first. */
  readonly #parked: (() => boolean)[] = [];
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
    try {
      for await (const batch of batches ?? []) {
        void this.#launch(batch, this.#enter(loader, batch.rows.length));
        if (!this.#hasRoom()) await bell.until(() => this.#hasRoom() || this.caller.halt.aborted);
        if (this.#isCommitting) await this.#rest();
        this.caller.halt.throwIfAborted();
      }
      this.#hasReadAll = true;
    } catch (error) {
      this.listener.onError(error);
    }
    this.#needsState = true;
    this.prefix.finish(this.#enter(loader, 0), { failed: 0, pieces: [] });
    this.#isReading = false;
    bell.ring();
    await bell.until(() => this.#running + this.#parked.length === 0);
    this.isIdle = true;
    bell.ring();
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
    const isOwed = this.#parked.some((isReady) => isReady());
    return !isBusy && !isOwed && !this.#isFarAhead() && !this.prefix.staging.isFull;
  }

  #isFarAhead(): boolean {
    const { beyond, heldBytes } = this.prefix;
    return beyond >= LEAD.batches * this.caller.settings.concurrency || heldBytes >= LEAD.bytes;
  }

  /** When no more batches can run, the one that has waited longest goes on regardless. */
  async #park(isReady: () => boolean): Promise<void> {
    const { caller } = this;
    const parked = this.#parked;
    const mayGoOn = (): boolean =>
      isReady() || caller.halt.aborted
        ? this.#running < caller.settings.concurrency
        : isReady === parked[0] && this.#running === 0 && (!this.#isReading || this.#isFarAhead());
    this.#running--;
    parked.push(isReady);
    caller.bell.ring();
    while (!mayGoOn()) await caller.bell.until(mayGoOn);
    parked.splice(parked.indexOf(isReady), 1);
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
