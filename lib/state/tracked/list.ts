import { Watch } from './changes.js';
import { WATCHED } from './contract.js';
import { Watcher, type Owner } from './watcher.js';

const STAGE: Owner = { traps: {}, exclusive: true };

/** A short list remembers this many writes, which is more than come between two deltas. */
const FEWEST_KEPT = 1024;

/**
 * A stage's buffer: a tracked array with no proxy, which makes it as quick as a plain one. In return
 * nothing else may write to the array, and an item may not change while it is in there.
 */
export class TrackedList<Item> {
  /** A plain array, to be put in a state. Its log is of use anywhere outside another leaf. */
  readonly items: readonly Item[];
  readonly #items: Item[];
  readonly #watcher: Watcher;

  /** Takes over the array. */
  constructor(items: Item[] = []) {
    this.#watcher = new Watcher(items, STAGE, FEWEST_KEPT);
    const value = new Watch(this.#watcher, true);
    this.items = this.#items = Object.defineProperty(items, WATCHED, { value });
  }

  /** `index` is at most the length. */
  set(index: number, item: Item): void {
    this.#items[index] = item;
    this.#watcher.log.record(index, 0, 0, this.#items.length);
  }

  push(item: Item): void {
    this.#watcher.log.record(this.#items.length, Infinity, 1, this.#items.push(item));
  }

  /** The array must not be empty. Its length is all the record that this needs. */
  pop(): Item {
    return this.#items.pop() as Item;
  }

  /** As an array's own, where `start` and `count` are within bounds. */
  splice(start: number, count: number, items: readonly Item[] = []): Item[] {
    return this.#watcher.splice(start, count, items) as Item[];
  }

  /** Replaces all items, in such an order that `pop` gives them first to last. */
  restack(items: ArrayLike<Item>): void {
    this.#watcher.log.forget();
    this.#items.length = 0;
    for (let i = items.length - 1; i >= 0; i--) this.#items.push(items[i]);
  }
}
