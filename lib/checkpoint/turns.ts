const ignore = (): void => {};

/** Runs work one piece at a time, in the order of the calls. One that fails does not stop the next. */
export class Turns {
  #last: Promise<void> = Promise.resolve();
  #pending = 0;

  get isIdle(): boolean {
    return this.#pending === 0;
  }

  take<T>(work: () => Promise<T>): Promise<T> {
    this.#pending++;
    const result = this.#last.then(work).finally(() => this.#pending--);
    this.#last = result.then(ignore, ignore); // It must not keep a loaded state alive.
    return result;
  }
}
