import type { Awaitable } from './plan.js';

interface Closable {
  close(): Awaitable<void>;
}

/** Closes all that were opened, even if one fails to. */
export async function closeAll(all: readonly (Closable | undefined)[]): Promise<void> {
  const results = await Promise.allSettled(all.map(async (each) => each?.close()));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}

/** Something that a user opened for a source. It is closed when the last of its readers is done. */
export class Resource {
  #readers = 0;

  constructor(private readonly cleanUp: () => unknown) {}

  hold(): void {
    this.#readers++;
  }

  async close(): Promise<void> {
    if (--this.#readers === 0) await this.cleanUp();
  }
}
