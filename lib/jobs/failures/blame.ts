/**
 * In an unordered job, tells a bad row from an outage without a call of its own. The evidence is
 * always the same: a call that began after the failed one has succeeded, so the service was up.
 */
import { DogearError, warn } from '../../errors.js';
import { backOffMs } from '../calls/caller.js';
import { Condition } from '../condition.js';
import type { Halt } from '../halt.js';
import type { JobSettings } from '../settings.js';
import { isRateLimit, quoteError, tooManyFailures } from './errors.js';

/** How long a row waits for evidence after its pause, before it is tried again without any. */
const PATIENCE_MS = 1000;
/** So many failures since the last success are taken for an outage, while one has no evidence. */
const OUTAGE_FAILURES = 16;
const WARN_AFTER_MS = 10_000;

/** The failures of a row or batch. A rate limit is none. */
export class Strikes {
  all = 0;
  /** Those for which there is evidence. Only they spend retries. */
  proven = 0;
  /** The first call that has failed since the last of those. */
  unproven: number | undefined;

  /** A part of a batch starts with the evidence against the whole. */
  constructor(public hasEvidence: boolean) {}
}

/** What the job has left to do, as far as it could still give evidence. */
export interface Backlog {
  readonly hasReadAll: boolean;
  /** The rows or batches that are not finished, and those of them that have never failed. */
  readonly open: number;
  readonly untried: number;
}

export class Blame {
  readonly #changed: Condition;
  /** For pauses that only a halt ends, so that not every call has to look at each of them. */
  readonly #halted: Condition;
  /** Calls are numbered as they begin. */
  #calls = 0;
  readonly #running = new Set<number>();
  #lastSuccess = 0;
  /** The last call to be the first failure of its row, and so to need a later success. */
  #lastFirstFailure = 0;
  /** The failed calls whose rows will be set aside at the next evidence. */
  readonly #suspects = new Set<number>();
  /** Those of them whose rows have no evidence against them yet, with their errors. */
  readonly #doubtful = new Map<number, unknown>();
  #failuresInARow = 0;
  #lastError: unknown;
  #alarms: NodeJS.Timeout[] = [];

  constructor(
    readonly settings: JobSettings,
    readonly backlog: Backlog,
    readonly halt: Halt,
  ) {
    this.#changed = new Condition(halt.signal);
    this.#halted = new Condition(halt.signal);
  }

  get suspects(): number {
    return this.#suspects.size;
  }

  /** If so, no call may begin: those in flight decide whether the job goes on. */
  get hasTooManySuspects(): boolean {
    return this.#doubtful.size >= this.settings.maxFailedInARow;
  }

  /** Whether a call has failed since the last success. */
  get needsEvidence(): boolean {
    return this.#failuresInARow > 0;
  }

  get isOutage(): boolean {
    return this.#failuresInARow >= OUTAGE_FAILURES && !this.#hasEvidenceForAll;
  }

  /** Whether only rows that have failed are left, so that no more evidence is to be expected. */
  get isAtTheTail(): boolean {
    return this.backlog.hasReadAll && this.backlog.untried === 0;
  }

  begin(): number {
    this.#running.add(++this.#calls);
    return this.#calls;
  }

  succeed(call: number): void {
    this.#running.delete(call);
    this.#failuresInARow = 0;
    this.stopClock();
    if (call < this.#lastSuccess) return;
    this.#lastSuccess = call;
    for (const suspect of this.#suspects) if (suspect < call) this.#close(suspect);
  }

  /** For any error. From the first since a success, the job has `stallTimeoutMs` to get another. */
  fail(call: number, error: unknown): void {
    this.#running.delete(call);
    this.#lastError = error;
    if (this.#alarms.length > 0) return;
    this.#alarms = [
      setTimeout(() => this.#warnOfStall(), WARN_AFTER_MS),
      setTimeout(() => this.#giveUp(), this.settings.stallTimeoutMs),
    ];
  }

  stopClock(): void {
    if (this.#alarms.length > 0) for (const alarm of this.#alarms.splice(0)) clearTimeout(alarm);
  }

  /** Counts a failure, and returns whether it was the last that `retries` allows. */
  strike(strikes: Strikes, call: number): boolean {
    const { retries } = this.settings;
    this.#prove(strikes);
    strikes.unproven ??= call;
    if (!strikes.hasEvidence) {
      this.#lastFirstFailure = Math.max(this.#lastFirstFailure, strikes.unproven);
    }
    strikes.all++;
    this.#failuresInARow++;
    if (strikes.proven >= retries) return true;
    // An outage leaves evidence against the calls that it cuts off, but none against later ones.
    return (
      strikes.hasEvidence && strikes.all > retries && this.isAtTheTail && this.#hasEvidenceForAll
    );
  }

  /** The pause before a retry, which then waits a little for evidence so as not to be in vain. */
  async pause(strikes: Strikes, call: number): Promise<void> {
    const { halt } = this;
    await this.#halted.until(() => halt.isRequested, backOffMs(this.settings, strikes.all));
    const isSettled = (): boolean =>
      this.#lastSuccess > call || this.isAtTheTail || halt.isRequested;
    await this.#changed.until(isSettled, PATIENCE_MS);
    this.#prove(strikes);
  }

  /** Resolves to true once the row of a failed call is to blame, and to false if the job halts. */
  async convict(call: number, error: unknown, { hasEvidence }: Strikes): Promise<boolean> {
    if (this.#lastSuccess > call) return true;
    this.#suspects.add(call);
    if (!hasEvidence) this.#doubtful.set(call, error);
    this.review();
    await this.#changed.until(() => !this.#suspects.has(call) || this.halt.isRequested);
    return !this.#close(call);
  }

  /** Must follow every change in the calls or the backlog. */
  review(): void {
    const suspects = this.#suspects;
    if (suspects.size > 0 && !this.halt.isRequested) {
      if (this.hasTooManySuspects) this.#stopUnlessHopeful();
      else if (this.backlog.hasReadAll && this.backlog.open === suspects.size) {
        for (const suspect of suspects) this.#close(suspect);
      }
    }
    this.#changed.notify();
  }

  get #hasEvidenceForAll(): boolean {
    return this.#lastSuccess > this.#lastFirstFailure;
  }

  /** Returns whether the call was a suspect. */
  #close(call: number): boolean {
    this.#doubtful.delete(call);
    return this.#suspects.delete(call);
  }

  #prove(strikes: Strikes): void {
    if (strikes.unproven === undefined || this.#lastSuccess < strikes.unproven) return;
    strikes.unproven = undefined;
    strikes.proven++;
    strikes.hasEvidence = true;
  }

  #stopUnlessHopeful(): void {
    const first = [...this.#doubtful.keys()].reduce((a, b) => Math.min(a, b));
    if ([...this.#running].some((call) => call > first)) return;
    const { maxFailedInARow } = this.settings;
    const problem = `${this.#doubtful.size} rows have failed with no success after them`;
    const advice =
      'Check the account and the request, and run the job again. If so many rows are bad, raise ' +
      `maxFailedInARow, which is ${maxFailedInARow}.`;
    const error = this.#doubtful.get(first);
    this.halt.fail(tooManyFailures(error, `${problem}, so none is blamed. ${advice}`));
  }

  #warnOfStall(): void {
    const problem = `No call has succeeded for ${WARN_AFTER_MS / 1000} s.`;
    const last = `The last error was ${quoteError(this.#lastError)}.`;
    warn('CALLS_FAILING', `${problem} ${last} The job goes on trying, until stallTimeoutMs.`);
  }

  #giveUp(): void {
    const cause = this.#lastError;
    const problem = `No call has succeeded for ${this.settings.stallTimeoutMs} ms`;
    const ifRowsAreAtFault = isRateLimit(cause)
      ? 'A rate limit sets no row aside, so for a row that is too large, throw another error.'
      : 'If the rows are at fault, have isRowError return true for this error, within maxFailedInARow.';
    const advice = `Run the job again once the cause is gone, or raise stallTimeoutMs to wait longer. ${ifRowsAreAtFault}`;
    const message = `${problem}, so no row is blamed. The last error was ${quoteError(cause)}.`;
    this.halt.fail(new DogearError('NO_PROGRESS', `${message} ${advice}`, { cause }));
  }
}
