import { setImmediate } from 'node:timers/promises';
import { Condition } from '../condition.js';

/** How often calls that never wait give the event loop a turn: for a write, and else for signals. */
const TURN_MS = { writing: 0.25, otherwise: 10 };
/** A call that holds the loop for this long owes a write more than one turn. */
const LONG_CALL_MS = 8;
const LONGEST_REST_MS = 250;

/**
 * Shares the event loop between calls and writes. A write takes many turns of it, so quick calls
 * give it one often. Calls that compute for long leave it only one turn each, so while a write is
 * under way, they rest for a quarter of their time.
 */
export class FairShare {
  #writes = 0;
  #owedMs = 0;
  #lastTurnAt = performance.now();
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

  /** Something to await before the next call, if others are owed their share. */
  rest(): Promise<void> | undefined {
    if (this.#writes === 0) return this.#turnAfter(TURN_MS.otherwise);
    this.#measure();
    if (this.#owedMs === 0) {
      this.#probe();
      return this.#turnAfter(TURN_MS.writing);
    }
    const ms = Math.min(this.#owedMs, LONGEST_REST_MS);
    this.#owedMs = 0;
    return this.#changed.until(() => this.#writes === 0, ms).then(() => this.#probe());
  }

  #turnAfter(ms: number): Promise<void> | undefined {
    if (performance.now() - this.#lastTurnAt < ms) return undefined;
    return setImmediate().then(() => void (this.#lastTurnAt = performance.now()));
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
    if (heldMs < LONG_CALL_MS) return;
    this.#owedMs += heldMs / 4;
    this.#probedAt = now;
  }
}
