/**
 * The entries that a file of versions is a series of. One has the id's length (4 bytes,
 * little-endian), the version's (1 byte; 0 for a row that was removed), `s` and the id in UTF-8 or
 * `i` and its digits, and the version in ASCII.
 */
import { bufferOf } from '../../state/values.js';
import { toId, type Id } from './id.js';

const HEAD_BYTES = 5;
/** Entries that are added to a table lie in blocks of this size. */
const BLOCK_BYTES = 2 ** 20;

export function encodeEntries(rows: { id: Id; version: string }[]): Uint8Array {
  const keys = rows.map(({ id }) => keyOf(id));
  const sizeOf = (i: number): number =>
    HEAD_BYTES + Buffer.byteLength(keys[i]) + rows[i].version.length;
  const bytes = Buffer.alloc(rows.reduce((sum, _, i) => sum + sizeOf(i), 0));
  let at = 0;
  for (const [i, { version }] of rows.entries()) at = writeEntry(bytes, at, keys[i], version);
  return bytes;
}

/**
 * Finds the last entry of each id, and gives it a number from 0 up. The entries stay in their
 * files' bytes, outside the heap, so that a row takes little more memory than it does on disk.
 */
export class EntryTable {
  /** How many ids it has. */
  size = 0;
  /** How many entries the files have. */
  readonly filed: number = 0;
  /** The files, and then the blocks of added entries, of which the last has `#room` bytes left. */
  readonly #blocks: Buffer[];
  #room = 0;
  /** For each number, the block of its entry and the place in that. */
  #places: Uint32Array;
  /** Open addressing. A slot has an entry's number, plus one. */
  #slots: Uint32Array;
  /** The entry for the id that is sought. */
  #sought = Buffer.allocUnsafe(256);

  constructor(files: Uint8Array[]) {
    this.#blocks = files.map(bufferOf);
    for (const file of this.#blocks) {
      for (let at = 0; at < file.length; at = endOf(file, at)) this.filed++;
    }
    this.#places = new Uint32Array(2 * Math.max(this.filed, 16));
    this.#slots = slotsFor(this.#places.length / 2);
    for (const [block, file] of this.#blocks.entries()) {
      for (let at = 0; at < file.length; at = endOf(file, at)) {
        this.#put(this.#slotOf(file, at), block, at);
      }
    }
  }

  /** The number of an id's entry, or -1. */
  find(id: Id): number {
    return this.#slots[this.#seek(id)] - 1;
  }

  /** The same, but an id that it lacks gets an entry with no version. */
  findOrAdd(id: Id): number {
    const slot = this.#seek(id);
    if (this.#slots[slot] > 0) return this.#slots[slot] - 1;
    const length = endOf(this.#sought, 0);
    if (length > this.#room) {
      this.#room = Math.max(length, BLOCK_BYTES);
      this.#blocks.push(Buffer.allocUnsafeSlow(this.#room));
    }
    const block = this.#blocks.length - 1;
    const at = this.#blocks[block].length - this.#room;
    this.#room -= this.#sought.copy(this.#blocks[block], at, 0, length);
    const isFull = 2 * this.size === this.#places.length;
    if (isFull) this.#grow();
    return this.#put(isFull ? this.#slotOf(this.#sought, 0) : slot, block, at);
  }

  hasVersion(entry: number): boolean {
    return this.#blockOf(entry)[this.#placeOf(entry) + 4] > 0;
  }

  versionOf(entry: number): string {
    const [bytes, at] = [this.#blockOf(entry), this.#placeOf(entry)];
    return bytes.toString('latin1', endOfId(bytes, at), endOf(bytes, at));
  }

  idOf(entry: number): Id {
    const [bytes, at] = [this.#blockOf(entry), this.#placeOf(entry)];
    const key = bytes.toString('utf8', at + HEAD_BYTES, endOfId(bytes, at));
    return key[0] === 's' ? key.slice(1) : (toId(BigInt(key.slice(1))) as Id);
  }

  /** One file with the last entry of each id. Removals matter only while earlier files remain. */
  toFile(keepsRemovals: boolean): Uint8Array {
    const file = Buffer.allocUnsafe(this.#blocks.reduce((sum, { length }) => sum + length, 0));
    let length = 0;
    for (let entry = 0; entry < this.size; entry++) {
      if (!keepsRemovals && !this.hasVersion(entry)) continue;
      const [bytes, at] = [this.#blockOf(entry), this.#placeOf(entry)];
      length += bytes.copy(file, length, at, endOf(bytes, at));
    }
    return file.subarray(0, length);
  }

  #blockOf(entry: number): Buffer {
    return this.#blocks[this.#places[2 * entry]];
  }

  #placeOf(entry: number): number {
    return this.#places[2 * entry + 1];
  }

  #put(slot: number, block: number, at: number): number {
    const entry = (this.#slots[slot] ||= ++this.size) - 1;
    this.#places[2 * entry] = block;
    this.#places[2 * entry + 1] = at;
    return entry;
  }

  #grow(): void {
    const places = new Uint32Array(2 * this.#places.length);
    places.set(this.#places);
    this.#places = places;
    this.#slots = slotsFor(places.length / 2);
    for (let entry = 0; entry < this.size; entry++) {
      this.#slots[this.#slotOf(this.#blockOf(entry), this.#placeOf(entry))] = entry + 1;
    }
  }

  #seek(id: Id): number {
    const key = keyOf(id);
    const most = HEAD_BYTES + 3 * key.length;
    if (most > this.#sought.length) this.#sought = Buffer.allocUnsafe(most);
    writeEntry(this.#sought, 0, key, '');
    return this.#slotOf(this.#sought, 0);
  }

  /** Where the id of the entry in `source` is, or else where it belongs. */
  #slotOf(source: Buffer, start: number): number {
    const length = endOfId(source, start) - start;
    const mask = this.#slots.length - 1;
    let hash = 0x811c9dc5;
    for (let i = HEAD_BYTES; i < length; i++)
      hash = Math.imul(hash ^ source[start + i], 0x01000193);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const entry = this.#slots[slot] - 1;
      if (entry < 0) return slot;
      const [bytes, at] = [this.#blockOf(entry), this.#placeOf(entry)];
      if (endOfId(bytes, at) - at !== length) continue;
      let same = HEAD_BYTES;
      while (same < length && bytes[at + same] === source[start + same]) same++;
      if (same === length) return slot;
    }
  }
}

/** A third of them stay empty. */
function slotsFor(entries: number): Uint32Array {
  return new Uint32Array(2 ** Math.ceil(Math.log2(1.5 * entries)));
}

function keyOf(id: Id): string {
  return typeof id === 'string' ? `s${id}` : `i${id}`;
}

/** Returns where it ends. */
function writeEntry(bytes: Buffer, at: number, key: string, version: string): number {
  bytes.writeUInt32LE(bytes.write(key, at + HEAD_BYTES), at);
  bytes[at + 4] = version.length;
  if (version) bytes.write(version, endOfId(bytes, at), 'latin1');
  return endOf(bytes, at);
}

function endOfId(bytes: Buffer, at: number): number {
  return at + HEAD_BYTES + bytes.readUInt32LE(at);
}

function endOf(bytes: Buffer, at: number): number {
  return endOfId(bytes, at) + bytes[at + 4];
}
