/** The keys of a container by position, as patches name them. */
export interface Keys {
  readonly length: number;
  at(position: number): unknown;
}

type Collection = Map<unknown, unknown> | Set<unknown>;

const GONE = Symbol('gone');
/** Listing the keys of a collection this small is no dearer than keeping track of them. */
const SMALL = 64;

const orders = new WeakMap<Collection, KeyOrder>();

/**
 * Finds a key by its position, and a position by its key, in a Map or Set that a tracker holds.
 * Neither can do so itself short of listing all keys. It builds each table when that is first
 * needed, so a Set that only grows has none. All changes to the keys must be told to it.
 */
export class KeyOrder implements Keys {
  readonly #collection: Collection;
  /** A key that has left leaves `GONE` in its slot, until half of the slots are so. */
  #keys: unknown[] | undefined;
  /** A Fenwick tree: entry `i` counts the keys in the `i & -i` slots before slot `i`. */
  #counts: number[] = [];
  #slots: Map<unknown, number> | undefined;

  private constructor(collection: Collection) {
    this.#collection = collection;
  }

  static of(collection: Collection): KeyOrder {
    let order = orders.get(collection);
    if (!order) {
      order = new KeyOrder(collection);
      if (collection.size > SMALL) orders.set(collection, order);
    }
    return order;
  }

  get length(): number {
    return this.#collection.size;
  }

  at(position: number): unknown {
    return this.#list()[this.#slotAt(position)];
  }

  /** The key must be in the collection. */
  positionOf(key: unknown): number {
    const keys = this.#list();
    if (!this.#slots) {
      this.#slots = new Map();
      for (let slot = 0; slot < keys.length; slot++) this.#slots.set(keys[slot], slot);
    }
    let position = 0;
    for (let i = this.#slots.get(key) as number; i > 0; i -= i & -i) position += this.#counts[i];
    return position;
  }

  /** Follows the collection, which has lost the keys at ascending positions and then gained some. */
  update(removed: readonly number[], appended: Iterable<unknown>): void {
    const keys = this.#keys;
    if (!keys) return;
    if (keys.length + removed.length > 2 * this.length + SMALL) {
      this.#keys = this.#slots = undefined;
      return;
    }
    const counts = this.#counts;
    for (const position of removed.toReversed()) {
      const slot = this.#slotAt(position);
      this.#slots?.delete(keys[slot]);
      keys[slot] = GONE;
      for (let i = slot + 1; i < counts.length; i += i & -i) counts[i]--;
    }
    for (const key of appended) {
      this.#slots?.set(key, keys.length);
      const end = keys.push(key);
      let count = 1;
      for (let span = 1; span < (end & -end); span *= 2) count += counts[end - span];
      counts.push(count);
    }
  }

  #list(): unknown[] {
    if (this.#keys) return this.#keys;
    this.#counts = [];
    for (let i = 0; i <= this.length; i++) this.#counts.push(i & -i);
    return (this.#keys = [...this.#collection.keys()]);
  }

  #slotAt(position: number): number {
    const counts = this.#counts;
    let slot = 0;
    for (let span = 1 << (31 - Math.clz32(counts.length)); span > 0; span >>= 1) {
      if (slot + span >= counts.length || counts[slot + span] > position) continue;
      slot += span;
      position -= counts[slot];
    }
    return slot;
  }
}
