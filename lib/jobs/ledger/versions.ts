/**
 * The ledger of a job with `versionOf`: the version at which each row was last written to the sink.
 * A file is a series of entries, and a later entry for an id overrides an earlier one. An entry has
 * the id's length (4 bytes, little-endian), the version's (1 byte; 0 for a row that was removed),
 * `s` and the id in UTF-8 or `i` and its digits, and the version in ASCII.
 */
import { createHash, randomUUID } from 'node:crypto';
import { describe, DogearError } from '../../errors.js';
import { IdSet } from './id-set.js';
import { toId, type Id } from './id.js';

const HEAD_BYTES = 5;
/** A version that is kept as it is. Any other is hashed. */
const SHORT_ASCII = /^[ -~]{0,80}$/;

/** What a commit records of a row. */
export interface RowVersion {
  id: Id;
  /** It is empty for a row that is gone. */
  version: string;
  /** Whether the sink has results of an earlier version. */
  isStale: boolean;
}

export function newVersionsKey(): string {
  return `versions/${randomUUID()}`;
}

export function encodeVersions(rows: Pick<RowVersion, 'id' | 'version'>[]): Uint8Array {
  const keys = rows.map(({ id }) => keyOf(id));
  const sizeOf = (i: number): number =>
    HEAD_BYTES + Buffer.byteLength(keys[i]) + rows[i].version.length;
  const bytes = Buffer.alloc(rows.reduce((sum, _, i) => sum + sizeOf(i), 0));
  let at = 0;
  for (const [i, { version }] of rows.entries()) {
    const length = bytes.write(keys[i], at + HEAD_BYTES);
    bytes.writeUInt32LE(length, at);
    bytes[at + 4] = version.length;
    at += HEAD_BYTES + length;
    at += bytes.write(version, at, 'latin1');
  }
  return bytes;
}

/** Gives a function for a row's version as the ledger holds it, which includes the job's own. */
export function versioner(
  versionOf: (row: unknown) => unknown,
  jobVersion = '',
): (row: unknown) => string {
  const tag = digest(Buffer.from(jobVersion, 'utf16le')).slice(0, 11);
  return (row) => tag + spell(versionOf(row));
}

/** The entries of all files, as they lie in one buffer outside the heap, and an index of them. */
export class Versions {
  /** How many rows the sink has. */
  size = 0;
  /** How many rows `see` has been told of. */
  seen = 0;
  /** The id of any one of them. */
  sample: Id | undefined;
  /** Open addressing. A slot has the place of an id's last entry, plus one. */
  readonly #slots: Uint32Array;
  readonly #isSeen: Uint8Array;
  /** The ids without an entry that have been seen. */
  readonly #others = new IdSet();
  #key = Buffer.allocUnsafe(256);

  constructor(readonly bytes: Buffer) {
    let count = 0;
    for (let at = 0; at < bytes.length; at = this.#endOf(at)) count++;
    this.#slots = new Uint32Array(2 ** Math.ceil(Math.log2(1.5 * count + 2)));
    this.#isSeen = new Uint8Array(this.#slots.length);
    for (let at = 0; at < bytes.length; at = this.#endOf(at)) {
      this.#slots[this.#slotOf(bytes, at + HEAD_BYTES, bytes.readUInt32LE(at))] = at + 1;
    }
    for (const entry of this.#slots) {
      if (entry === 0 || this.#isRemoved(entry - 1)) continue;
      this.size++;
      this.sample ??= this.#idAt(entry - 1);
    }
  }

  /** Notes that the input has a row, and says how it stands to the one last written. */
  see(id: Id, version: string): 'new' | 'changed' | 'unchanged' | 'seen before' {
    this.seen++;
    const slot = this.#find(id);
    const at = this.#slots[slot] - 1;
    if (at < 0 || this.#isRemoved(at)) {
      this.sample ??= id;
      return this.#others.add(id) ? 'new' : 'seen before';
    }
    if (this.#isSeen[slot]) return 'seen before';
    this.#isSeen[slot] = 1;
    const end = this.#endOf(at);
    const written = this.bytes.toString('latin1', end - this.bytes[at + 4], end);
    return written === version ? 'unchanged' : 'changed';
  }

  /** Whether the sink has a row. */
  has(id: Id): boolean {
    const at = this.#slots[this.#find(id)] - 1;
    return at >= 0 && !this.#isRemoved(at);
  }

  hasSeen(id: Id): boolean {
    return this.#isSeen[this.#find(id)] === 1 || this.#others.has(id);
  }

  /** The rows that the sink has, and that `see` has not been told of. */
  *unseen(): Generator<Id> {
    for (let slot = 0; slot < this.#slots.length; slot++) {
      const at = this.#slots[slot] - 1;
      if (at >= 0 && !this.#isSeen[slot] && !this.#isRemoved(at)) yield this.#idAt(at);
    }
  }

  /** One file with the last entry of each id. Removals matter only while earlier files remain. */
  toFile(keepsRemovals: boolean): Uint8Array {
    const file = Buffer.allocUnsafe(this.bytes.length);
    let length = 0;
    for (const entry of this.#slots) {
      if (entry === 0 || (!keepsRemovals && this.#isRemoved(entry - 1))) continue;
      length += this.bytes.copy(file, length, entry - 1, this.#endOf(entry - 1));
    }
    return file.subarray(0, length);
  }

  #find(id: Id): number {
    const key = keyOf(id);
    if (3 * key.length > this.#key.length) this.#key = Buffer.allocUnsafe(3 * key.length);
    return this.#slotOf(this.#key, 0, this.#key.write(key));
  }

  /** Where the key that lies in `source` is, or else where it belongs. */
  #slotOf(source: Buffer, start: number, length: number): number {
    const { bytes } = this;
    const mask = this.#slots.length - 1;
    let hash = 0x811c9dc5;
    for (let i = 0; i < length; i++) hash = Math.imul(hash ^ source[start + i], 0x01000193);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const at = this.#slots[slot] - 1;
      if (at < 0) return slot;
      if (bytes.readUInt32LE(at) !== length) continue;
      let same = 0;
      while (same < length && bytes[at + HEAD_BYTES + same] === source[start + same]) same++;
      if (same === length) return slot;
    }
  }

  #endOf(at: number): number {
    return at + HEAD_BYTES + this.bytes.readUInt32LE(at) + this.bytes[at + 4];
  }

  #isRemoved(at: number): boolean {
    return this.bytes[at + 4] === 0;
  }

  #idAt(at: number): Id {
    const start = at + HEAD_BYTES;
    const key = this.bytes.toString('utf8', start, start + this.bytes.readUInt32LE(at));
    return key[0] === 's' ? key.slice(1) : (toId(BigInt(key.slice(1))) as Id);
  }
}

function keyOf(id: Id): string {
  return typeof id === 'string' ? `s${id}` : `i${id}`;
}

function spell(version: unknown): string {
  if (typeof version === 'string') {
    return SHORT_ASCII.test(version)
      ? `s${version}`
      : `h${digest(Buffer.from(version, 'utf16le'))}`;
  }
  if (Number.isFinite(version) || typeof version === 'bigint') return spell(String(version));
  if (version instanceof Date && !Number.isNaN(version.getTime())) return `d${version.getTime()}`;
  if (version instanceof Uint8Array) return `b${digest(version)}`;
  const problem = `Expected a string, a number, a Date or bytes from versionOf; found ${describe(version)}.`;
  const advice = 'Give every row a version, such as a hash of its content, without a promise.';
  throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
}

function digest(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('base64url');
}
