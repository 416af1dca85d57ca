import type { Bookmark } from '../commit/job-state.js';
import type { Log } from '../commit/log.js';
import { Condition } from '../condition.js';
import { Blame, Strikes, type Backlog } from '../failures/blame.js';
import { isRateLimit, retryAfterMs } from '../failures/errors.js';
import { slice, type Batch, type Outcome, type Reading } from '../input/batch.js';
import { backOffMs } from './caller.js';
import type { Completion, WorkContext } from './completion.js';

/** How many rows or batches may wait for a retry, for each call at a time, before reading slows. */
const WAITING = 16;
/** The pause between calls while nothing succeeds, as far as `retryDelayMs` lies within these. */
const OUTAGE_PAUSE_MS = { least: 10, most: 1000 };
/** The first and the longest pause after rate limits that name none. */
const LIMIT_PAUSE_MS = { first: 5, most: 10_000 };

/** What one call takes: a row for `processRow`, and else a batch. */
interface Task {
  batch: Batch;
  tokens: number;
  attempts: number;
  /** How often a rate limit has refused it. */
  refusals: number;
  /** Whether it is half of a batch that has failed while the service was up. */
  wasProven: boolean;
  strikes?: Strikes;
}

/** Keeps `concurrency` calls running, and stages each result as it comes. A log keeps it safe. */
export class Unordered implements Completion, Backlog {
  hasReadAll = false;
  open = 0;
  untried = 0;
  readonly #blame: Blame;
  readonly #changed: Condition;
  readonly #launching: Promise<void>;
  readonly #ready: Task[] = [];
  /** The calls in flight, and those tasks together with the ones that wait after a failure. */
  #running = 0;
  #underWay = 0;
  /** The pause for the next rate limit that names none, and the last call begun before this one. */
  #limitPause = { ms: LIMIT_PAUSE_MS.first, after: 0 };
  #lastCall = 0;

  constructor(
    readonly context: WorkContext,
    readonly log: Log,
  ) {
    this.#blame = new Blame(context.settings, this, context.halt);
    this.#changed = new Condition(context.halt.signal);
    this.#launching = this.#launchAll();
  }

  get isEmpty(): boolean {
    return this.open === 0;
  }

  take(batch: Batch, reading: Reading): Promise<void> {
    const { settings, halt } = this.context;
    const { concurrency } = settings;
    this.log.read(batch, reading);
    try {
      this.#add(settings.processRow ? batch.rows.map((_, i) => slice(batch, i, i + 1)) : [batch]);
    } catch (error) {
      halt.fail(error);
    }
    // Rows that fail must not keep the job from those that could show whose fault it is.
    const mostWaiting = WAITING * concurrency + 1000;
    const hasRoom = (): boolean =>
      this.open - this.#blame.suspects < mostWaiting
        ? this.untried - this.#running < concurrency
        : this.untried === 0 && this.#blame.needsEvidence;
    return this.#changed.until(() => hasRoom() || halt.isRequested);
  }

  async drain(reading: Reading): Promise<void> {
    this.log.read({ rows: [] }, reading);
    this.hasReadAll = true;
    this.#notify();
    await this.#launching;
    await this.#changed.until(() => this.#underWay === 0);
    this.#blame.stopClock();
    await this.log.flush();
  }

  bookmark(): Bookmark {
    return this.log.bookmark();
  }

  /** A row without a number of tokens stops the job before any call for its batch is paid for. */
  #add(batches: Batch[], wasProven = false): void {
    const { throttle } = this.context.caller;
    this.open += batches.length;
    this.untried += batches.length;
    const tokens = batches.map(({ rows }) => throttle.tokensOf(rows));
    for (const [i, batch] of batches.entries()) {
      this.#ready.push({ batch, tokens: tokens[i], attempts: 0, refusals: 0, wasProven });
    }
    this.#notify();
  }

  #notify(): void {
    this.#blame.review();
    this.#changed.notify();
  }

  async #launchAll(): Promise<void> {
    const { settings, caller, staging, share, halt } = this.context;
    const isOver = (): boolean => halt.isRequested || (this.hasReadAll && this.open === 0);
    const mayLaunch = (): boolean =>
      this.#ready.length > 0 &&
      this.#running < settings.concurrency &&
      !this.#blame.hasTooManySuspects;
    while (!isOver()) {
      if (staging.isFull) await staging.room();
      else if (this.log.isBehind) await this.log.flush();
      else if (!mayLaunch()) await this.#changed.until(() => mayLaunch() || isOver());
      else {
        const task = this.#takeNext();
        const turn = caller.throttle.turn(task.tokens);
        if (turn) await turn;
        if (!halt.isRequested) void this.#launch(task);
        await share.rest();
      }
    }
  }

  /** The few calls of an outage go to new rows, in case it is only bad rows that fail. */
  #takeNext(): Task {
    const at = this.#blame.isOutage ? this.#ready.findIndex(({ strikes }) => !strikes) : 0;
    return (at > 0 ? this.#ready.splice(at, 1)[0] : this.#ready.shift()) as Task;
  }

  async #launch(task: Task): Promise<void> {
    const { settings, caller, halt } = this.context;
    if (this.#blame.isOutage) {
      const { least, most } = OUTAGE_PAUSE_MS;
      caller.throttle.pause(Math.min(Math.max(settings.retryDelayMs, least), most));
    }
    this.#underWay++;
    try {
      await this.#attempt(task);
    } catch (error) {
      halt.fail(error);
    }
    this.#underWay--;
    this.#notify();
  }

  async #attempt(task: Task): Promise<void> {
    const { caller, budget, halt } = this.context;
    const { batch } = task;
    const call = (this.#lastCall = this.#blame.begin());
    let hasReturned = false;
    let outcome: Outcome;
    let logged: Uint8Array;
    this.#running++;
    try {
      const returned = await caller.invoke(batch.rows, ++task.attempts);
      hasReturned = true;
      const results = caller.toResults(returned);
      outcome = { batch, results: [caller.format.encode(results)], failures: [] };
      logged = caller.format.toLog(results, outcome.results[0]);
    } catch (error) {
      this.#running--;
      this.#blame.fail(call, error);
      // The signal that stops the job may have ended the call too.
      if (halt.isRequested) return;
      if (hasReturned && budget.left <= 0 && !batch.lines) throw error;
      if (!hasReturned && isRateLimit(error)) return this.#onRateLimit(task, call, error);
      return this.#onFailure(task, call, error, hasReturned || caller.isRowError(error));
    }
    this.#running--;
    this.#blame.succeed(call);
    this.#limitPause.ms = LIMIT_PAUSE_MS.first;
    this.#finish(task, outcome, logged);
  }

  async #onRateLimit(task: Task, call: number, error: unknown): Promise<void> {
    const { settings, caller } = this.context;
    const { throttle } = caller;
    const askedMs = retryAfterMs(error);
    throttle.service.refuse(performance.now());
    if (askedMs) throttle.pause(askedMs);
    else if (call > this.#limitPause.after) {
      const { ms } = this.#limitPause;
      throttle.pause(ms);
      this.#limitPause = { ms: Math.min(2 * ms, LIMIT_PAUSE_MS.most), after: this.#lastCall };
    }
    // A row that is always refused, as one that is too long may be, must not hold up the others.
    if (++task.refusals > 2) {
      this.#notify();
      await throttle.sleep(backOffMs(settings, task.refusals - 2));
    }
    this.#ready.push(task);
  }

  async #onFailure(task: Task, call: number, error: unknown, isRowError: boolean): Promise<void> {
    const { settings, budget } = this.context;
    const blame = this.#blame;
    const { batch } = task;
    if (!task.strikes) this.untried--;
    const strikes = (task.strikes ??= new Strikes(task.wasProven));
    // Rows that were set aside before need no evidence, since to fail again costs them nothing.
    const isSpent = batch.lines
      ? isRowError || ++strikes.all > settings.retries
      : isRowError || blame.strike(strikes, call);
    const maySplit = batch.rows.length > 1 && (batch.lines || budget.left > 0);
    // The last batch has no later call to give evidence, but its halves give it for each other.
    if (maySplit && (isSpent || (strikes.all > settings.retries && blame.isAtTheTail))) {
      const middle = batch.rows.length >> 1;
      this.open--;
      return this.#add(
        [slice(batch, 0, middle), slice(batch, middle, batch.rows.length)],
        strikes.hasEvidence,
      );
    }
    if (!isSpent) {
      this.#notify();
      await blame.pause(strikes, call);
      return void this.#ready.push(task);
    }
    if (batch.lines) blame.stopClock();
    else {
      const verdict = blame.convict(call, error, strikes);
      this.#notify();
      if (!(await verdict)) return;
      budget.spend(error);
    }
    this.#finish(task, { batch, results: [], failures: [{ row: batch.rows[0], error }] });
  }

  #finish({ strikes }: Task, outcome: Outcome, logged?: Uint8Array): void {
    this.open--;
    if (!strikes) this.untried--;
    this.log.finish(outcome, logged);
    this.context.onProgress();
  }
}
