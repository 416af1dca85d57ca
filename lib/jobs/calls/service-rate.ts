/** The least time and the fewest accepted calls that a measurement rests on. */
const WINDOW = { ms: 2000, calls: 10 };

/**
 * Finds the rate that a service allows from its refusals. At each refusal the service's allowance
 * is used up, so what it accepted between two of them is what it allows. Calls then go just below
 * that rate for a while, and ever faster afterwards, until the next refusal.
 */
export class ServiceRate {
  /** Calls in a millisecond. */
  #rate = Infinity;
  /** When it was measured, and how long that measurement took, or would have at the least. */
  #measuredAt = 0;
  #span = WINDOW.ms;
  /** When the refusal came with which the next measurement begins. */
  #since: number | undefined;
  #accepted = 0;

  /** Counts a call, and gives the milliseconds that should pass before the next. */
  begin(now: number): number {
    this.#accepted++;
    const age = (now - this.#measuredAt) / this.#span;
    return 1 / (this.#rate * (0.95 + 0.4 * age ** 3));
  }

  refuse(now: number): void {
    this.#accepted--;
    if (this.#since !== undefined) {
      const ms = now - this.#since;
      if (ms < WINDOW.ms || this.#accepted < WINDOW.calls) return;
      this.#rate = this.#accepted / ms;
      this.#measuredAt = now;
      this.#span = Math.max(WINDOW.ms, WINDOW.calls / this.#rate);
    }
    this.#since = now;
    this.#accepted = 0;
  }
}
