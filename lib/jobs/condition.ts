/** Lets code wait for a change in the object that owns this. The owner calls `notify` after each. */
export class Condition {
  readonly #waiting = new Set<() => void>();

  /** An abort of the signal counts as a change. */
  constructor(signal?: AbortSignal) {
    signal?.addEventListener('abort', () => this.notify());
  }

  notify(): void {
    for (const check of this.#waiting) check();
  }

  /** Resolves once the test has passed, or the time is up. Another waiter may act on it first. */
  until(test: () => boolean, ms?: number): Promise<void> {
    if (test()) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        this.#waiting.delete(check);
        clearTimeout(timer);
        resolve();
      };
      const check = (): void => void (test() && end());
      const timer = ms === undefined ? undefined : setTimeout(end, ms);
      this.#waiting.add(check);
    });
  }
}
