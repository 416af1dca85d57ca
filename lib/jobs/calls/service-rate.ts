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
export class ServiceRate {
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
