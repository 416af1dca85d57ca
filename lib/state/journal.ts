/** Global, since a dataset's module may load a copy of Dogear of its own. */
const JOURNAL = Symbol.for('dogear.journal');

/** A short list remembers this many writes, which is more than come between two deltas. */
const FEWEST_KEPT = 1024;

/**
 * Owns an array and records which of its slots are written, so that a delta costs what changed.
 * Nothing else may write to the array, and an item may not change while it is in there.
 */
export class Journal<Item> {
  /** A plain array, to be put in a state. Its record is of use anywhere outside another leaf. */
  readonly items: readonly Item[];
  readonly #items: Item[];
  /** The slots of the latest writes, in order. */
  #slots: number[] = [];
  /** The version from which `#slots` starts. */
  #oldest = 0;

  /** Takes over the array. */
  constructor(items: Item[] = []) {
    this.items = this.#items = Object.defineProperty(items, JOURNAL, { value: this });
  }

  get version(): number {
    return this.#oldest + this.#slots.length;
  }

  /** `slot` is at most the length. */
  set(slot: number, item: Item): void {
    this.#items[slot] = item;
    const kept = Math.max(this.#items.length, FEWEST_KEPT);
    if (this.#slots.push(slot) < 2 * kept) return;
    // Whoever is further behind than this can afford to compare the whole array.
    this.#oldest = this.version - kept;
    this.#slots = this.#slots.slice(-kept);
  }

  /** The array must not be empty. Its length is all the record that this needs. */
  pop(): Item {
    return this.#items.pop() as Item;
  }

  /** Replaces all items, in such an order that `pop` gives them first to last. */
  restack(items: ArrayLike<Item>): void {
    this.#oldest = this.version + 1;
    this.#slots.length = this.#items.length = 0;
    for (let i = items.length - 1; i >= 0; i--) this.#items.push(items[i]);
  }

  /** The slots written since a version, ascending and with repeats, if the record goes that far. */
  writtenSince(version: number): Uint32Array | undefined {
    if (version < this.#oldest) return undefined;
    return new Uint32Array(this.#slots.slice(version - this.#oldest)).sort();
  }
}

export function journalOf(value: unknown): Journal<unknown> | undefined {
  return Array.isArray(value) ? (value as { [JOURNAL]?: Journal<unknown> })[JOURNAL] : undefined;
}
