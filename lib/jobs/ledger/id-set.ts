import { toId, type Id } from './id.js';

/**
 * The ids of a ledger, in no order.
 *
 * @example
 * const done = await ledger.ids();
 * const left = rows.filter(({ id }) => !done.has(id));
 */
export interface Ids extends Iterable<Id> {
  readonly size: number;
  has(id: Id): boolean;
}

/** Small tables grow without doubling the memory in use, and a `Set` ends at 2^24 members. */
const SHARD_BITS = 6;
const SHARDS = 2 ** SHARD_BITS;
const WORD = 2 ** 32;

/** Holds an integer in 11 to 21 bytes outside the heap, where a `Set` takes 40 to 80 inside it. */
export class IdSet implements Ids {
  size = 0;
  /** Any one member. */
  sample: Id | undefined;
  readonly #strings = Array.from({ length: SHARDS }, () => new Set<string>());
  /** Open addressing, with the high and the low word of each id. An empty slot looks like 0. */
  readonly #tables = Array.from({ length: SHARDS }, () => new Int32Array(16));
  readonly #counts = new Uint32Array(SHARDS);
  #hasZero = false;

  has(value: Id): boolean {
    const id = toId(value);
    if (typeof id === 'string') return this.#stringsOf(id).has(id);
    if (!id) return id === 0 && this.#hasZero;
    const [high, low] = [highOf(id), lowOf(id)];
    const table = this.#tables[hash(high, low) % SHARDS];
    return isTaken(table, slotOf(table, high, low));
  }

  /** Takes what `toId` gave, and returns whether it is new. */
  add(id: Id): boolean {
    const isNew = typeof id === 'string' ? this.#addString(id) : this.#addInteger(id);
    if (isNew) this.size++;
    this.sample ??= id;
    return isNew;
  }

  *[Symbol.iterator](): Iterator<Id> {
    for (const strings of this.#strings) yield* strings;
    if (this.#hasZero) yield 0;
    for (const table of this.#tables) {
      for (let slot = 0; slot < table.length; slot += 2) {
        if (!isTaken(table, slot)) continue;
        const [high, low] = [table[slot], table[slot + 1] >>> 0];
        const number = high * WORD + low;
        yield Number.isSafeInteger(number) ? number : (BigInt(high) << 32n) + BigInt(low);
      }
    }
  }

  #addString(id: string): boolean {
    const strings = this.#stringsOf(id);
    if (strings.has(id)) return false;
    // A parser's string may be a view that keeps a whole block of its file alive.
    strings.add(Buffer.from(id).toString());
    return true;
  }

  #stringsOf(id: string): Set<string> {
    let sum = 0;
    for (let i = 0; i < id.length; i++) sum = (31 * sum + id.charCodeAt(i)) | 0;
    return this.#strings[hash(0, sum) % SHARDS];
  }

  #addInteger(id: number | bigint): boolean {
    if (id === 0) return !this.#hasZero && (this.#hasZero = true);
    const [high, low] = [highOf(id), lowOf(id)];
    const shard = hash(high, low) % SHARDS;
    const table = this.#tables[shard];
    if (!insert(table, high, low)) return false;
    if (++this.#counts[shard] > 0.75 * (table.length / 2)) this.#tables[shard] = doubled(table);
    return true;
  }
}

function highOf(id: number | bigint): number {
  return typeof id === 'number' ? Math.floor(id / WORD) | 0 : Number(id >> 32n);
}

function lowOf(id: number | bigint): number {
  return typeof id === 'number' ? id | 0 : Number(BigInt.asIntN(32, id));
}

function hash(high: number, low: number): number {
  let bits = low ^ Math.imul(high, 0x9e3779b1);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

function isTaken(table: Int32Array, slot: number): boolean {
  return (table[slot] | table[slot + 1]) !== 0;
}

/** Where the id is, or else where it belongs. */
function slotOf(table: Int32Array, high: number, low: number): number {
  const mask = table.length - 1;
  let slot = (2 * (hash(high, low) >>> SHARD_BITS)) & mask;
  while (isTaken(table, slot) && (table[slot] !== high || table[slot + 1] !== low)) {
    slot = (slot + 2) & mask;
  }
  return slot;
}

function insert(table: Int32Array, high: number, low: number): boolean {
  const slot = slotOf(table, high, low);
  if (isTaken(table, slot)) return false;
  table[slot] = high;
  table[slot + 1] = low;
  return true;
}

function doubled(table: Int32Array): Int32Array<ArrayBuffer> {
  const larger = new Int32Array(2 * table.length);
  for (let slot = 0; slot < table.length; slot += 2) {
    if (isTaken(table, slot)) insert(larger, table[slot], table[slot + 1]);
  }
  return larger;
}
