import { setMaxListeners } from 'node:events';
import type { Pass } from '../../plan.js';

/** What all partitions together may fetch ahead at one level. It hides 50 ms at 600 MB/s. */
const AHEAD_BYTES = 2 ** 25;
const LEAST_BYTES = 2 ** 20;
const MOST_ITEMS = 64;

/** A partition's budget for what it fetches from a server before it needs it. */
export function aheadBytes({ partitions }: Pick<Pass, 'partitions'>): number {
  return Math.max(LEAST_BYTES, Math.floor(AHEAD_BYTES / partitions));
}

export interface LookAheadOptions<Item> {
  count: number;
  /** The most bytes that items may hold before their turn. */
  budget: number;
  /** What an item holds. One of `Infinity` bytes is never started early. */
  bytesOf(index: number): number;
  start(index: number, signal: AbortSignal): Promise<Item>;
  /** Cleans up after an item that was started and never taken. */
  discard?(item: Item): Promise<void>;
}

/** Starts the items of a list before their turn, so that their waits overlap. */
export class LookAhead<Item> {
  readonly #started = new Map<number, Promise<Item>>();
  readonly #stop = new AbortController();
  #next = 0;
  #bytes = 0;

  constructor(private readonly options: LookAheadOptions<Item>) {
    setMaxListeners(0, this.#stop.signal);
  }

  /** Gives an item, and starts those after it. An item's failure waits for its turn. */
  take(index: number): Promise<Item> {
    const { count, budget, bytesOf, start } = this.options;
    const { signal } = this.#stop;
    const item = this.#started.get(index) ?? start(index, signal);
    if (this.#started.delete(index)) this.#bytes -= bytesOf(index);
    for (this.#next = Math.max(this.#next, index + 1); this.#next < count; this.#next++) {
      const bytes = bytesOf(this.#next);
      if (this.#started.size === MOST_ITEMS || this.#bytes + bytes > budget) break;
      const early = start(this.#next, signal);
      early.catch(() => {});
      this.#started.set(this.#next, early);
      this.#bytes += bytes;
    }
    return item;
  }

  /** Starts none of the first `count` items early, since some of them will never be taken. */
  passOver(count: number): void {
    this.#next = Math.max(this.#next, count);
  }

  async close(): Promise<void> {
    // A reason of our own saves making an error, with its stack, for each reader.
    this.#stop.abort('closed');
    const left = [...this.#started.values()];
    this.#started.clear();
    await Promise.allSettled(left.map((item) => item.then(this.options.discard)));
  }
}
