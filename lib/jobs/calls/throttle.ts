import { describe, DogearError } from '../../errors.js';
import { Condition } from '../condition.js';
import type { Halt } from '../halt.js';
import type { JobSettings } from '../settings.js';

const MINUTE = 60_000;
/** Timers fire late, so calls may catch up on this much time. More would be a burst. */
const CREDIT_MS = 100;

/** Spaces uses of something by what each costs, in milliseconds. */
class Clock {
  freeAt = -Infinity;

  spend(now: number, ms: number): void {
    if (ms === 0) return;
    const credit = this.freeAt === -Infinity ? 0 : CREDIT_MS;
    this.freeAt = Math.max(this.freeAt, now - credit) + ms;
  }
}

/** Says when a rank may begin its next call: by `rateLimit`, and by what the service has answered. */
export class Throttle {
  /** How many ranks share `rateLimit`. */
  ranks: number;
  readonly service = new ServiceRate();
  readonly #requests = new Clock();
  readonly #tokens = new Clock();
  readonly #halted: Condition;
  #pausedUntil = -Infinity;
  /** The turn of the last call that waits. */
  #lastInLine: Promise<void> | undefined;

  constructor(
    readonly settings: JobSettings,
    readonly halt: Halt,
  ) {
    this.ranks = settings.worldSize;
    this.#halted = new Condition(halt.signal);
  }

  tokensOf(rows: unknown[]): number {
    const tokens = this.settings.rateLimit?.tokens;
    return tokens ? rows.reduce<number>((sum, row) => sum + checkTokens(tokens(row)), 0) : 0;
  }

  /** Books a call. It gives something to await unless the call may begin now. A halt ends the wait. */
  turn(tokens: number): Promise<void> | undefined {
    if (!this.#lastInLine && this.#book(tokens) === 0) return undefined;
    const wait = async (before: Promise<void> | undefined): Promise<void> => {
      await before;
      for (let ms; !this.halt.isRequested && (ms = this.#book(tokens)) > 0;) await this.sleep(ms);
      if (this.#lastInLine === turn) this.#lastInLine = undefined;
    };
    const turn: Promise<void> = wait(this.#lastInLine);
    return (this.#lastInLine = turn);
  }

  /** Lets no call begin for so long. */
  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + ms);
  }

  /** Waits, unless the job halts. */
  sleep(ms: number): Promise<void> {
    return this.#halted.until(() => this.halt.isRequested, Math.min(ms, 2 ** 31 - 1));
  }

  /** Gives 0 if the call is booked, and else how long to wait before asking again. */
  #book(tokens: number): number {
    const now = performance.now();
    const freeAt = Math.max(this.#pausedUntil, this.#requests.freeAt, this.#tokens.freeAt);
    if (freeAt > now) return Math.ceil(freeAt - now);
    const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } =
      this.settings.rateLimit ?? {};
    const minute = MINUTE * this.ranks;
    this.#requests.spend(now, Math.max(minute / requestsPerMinute, this.service.begin(now)));
    // A row above the limit takes a whole minute for itself.
    this.#tokens.spend(now, minute * Math.min(tokens / tokensPerMinute, 1));
    return 0;
  }
}

function checkTokens(tokens: unknown): number {
  if (typeof tokens === 'number' && tokens >= 0 && tokens < Infinity) return tokens;
  const problem = `Expected a finite number from 0 up from rateLimit.tokens; found ${describe(tokens)}.`;
  const advice = 'Make it give an estimate for every row, without a promise.';
  throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
}

/** The least time and the fewest accepted calls that a measurement rests on. */
const WINDOW = { ms: 2000, calls: 10 };
/** Limits are by the minute, so a longer measurement includes a time when the service took nothing. */
const LONGEST_WINDOW_MS = 90_000;
/** However low a rate was measured, calls begin to speed up within this time. */
const LONGEST_SPAN_MS = 5000;

/**
 * Finds the rate that a service allows from its refusals. At each refusal the service's allowance
 * is used up, so what it accepted between two of them is what it allows. Calls then go just below
 * that rate for a while, and ever faster afterwards, until the next refusal.
 */
class ServiceRate {
  /** Calls in a millisecond. */
  #rate = Infinity;
  /** When it was measured, and how soon after that calls speed up. */
  #measuredAt = 0;
  #span = WINDOW.ms;
  /** When the refusal came with which the next measurement begins. */
  #since = -Infinity;
  #accepted = 0;

  /** Counts a call, and gives the milliseconds that should pass before the next. */
  begin(now: number): number {
    this.#accepted++;
    const age = (now - this.#measuredAt) / this.#span;
    return 1 / (this.#rate * (0.95 + 0.4 * age ** 3));
  }

  refuse(now: number): void {
    this.#accepted--;
    const ms = now - this.#since;
    if (ms <= LONGEST_WINDOW_MS) {
      if (ms < WINDOW.ms || this.#accepted < WINDOW.calls) return;
      this.#rate = this.#accepted / ms;
      this.#measuredAt = now;
      this.#span = Math.min(Math.max(WINDOW.ms, WINDOW.calls / this.#rate), LONGEST_SPAN_MS);
    }
    this.#since = now;
    this.#accepted = 0;
  }
}
