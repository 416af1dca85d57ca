import { Condition } from '../condition.js';

/** Calls may keep the event loop to themselves for this long. */
const TURN_MS = 8;
const LONGEST_REST_MS = 250;

/**
 * Shares the event loop between calls and writes. A write takes many turns of it, and calls that
 * compute leave it one for each. So while one is under way, they rest for a quarter of such a time.
 */
export class FairShare {
  #writes = 0;
  #owedMs = 0;
  /** When a timer was set that has not fired yet. How late it is shows how long the loop was held. */
  #probedAt: number | undefined;
  readonly #changed = new Condition();

  async during<T>(write: Promise<T>): Promise<T> {
    this.#writes++;
    try {
      return await write;
    } finally {
      if (--this.#writes === 0) this.#owedMs = 0;
      this.#changed.notify();
    }
  }

  /** Something to await before the next call, if a write is owed its share. */
  rest(): Promise<void> | undefined {
    if (this.#writes === 0) return undefined;
    this.#measure();
    if (this.#owedMs === 0) return void this.#probe();
    const ms = Math.min(this.#owedMs, LONGEST_REST_MS);
    this.#owedMs = 0;
    return this.#changed.until(() => this.#writes === 0, ms).then(() => this.#probe());
  }

  #probe(): void {
    if (this.#probedAt !== undefined) return;
    this.#probedAt = performance.now();
    setTimeout(() => {
      this.#measure();
      this.#probedAt = undefined;
    });
  }

  #measure(): void {
    const now = performance.now();
    const heldMs = now - (this.#probedAt ?? now);
    if (heldMs < TURN_MS) return;
    this.#owedMs += heldMs / 4;
    this.#probedAt = now;
  }
}
