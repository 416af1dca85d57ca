import { setMaxListeners } from 'node:events';

/** Why a rank begins no more work: for a signal, for an error, or because another rank has halted. */
export class Halt {
  /** The first error. */
  failure: { error: unknown } | undefined;
  readonly #controller = new AbortController();
  /** Ends the reading and all waits. The calls in flight go on. */
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(readonly usersSignal: AbortSignal | undefined) {
    setMaxListeners(0, this.signal);
    usersSignal?.addEventListener('abort', this.request);
  }

  get isRequested(): boolean {
    return this.signal.aborted;
  }

  readonly request = (): void => this.#controller.abort();

  /** Work that the halt itself has cut short is no failure. */
  readonly fail = (error: unknown): void => {
    if (!this.isRequested || error !== this.signal.reason) this.failure ??= { error };
    this.request();
  };

  [Symbol.dispose](): void {
    this.usersSignal?.removeEventListener('abort', this.request);
  }
}
