import { describe } from '../../errors.js';
import { bytesOf, type Binary } from '../bytes.js';
import { isBufferRecord } from '../copy.js';
import { malformed } from '../delta.js';
import { isBinary, kindOf, MARK, type BinaryKind, type PlainObject } from '../kind.js';
import { BINARY_TAGS, BYTE, HASH_BYTES, MAJOR, MAX_NESTING, TAG } from './format.js';
import { Hash } from './hash.js';

const CHUNK = 64 * 1024;
/** Room past the end of a chunk for one more number, and then the hash. */
const SLACK = 32;

/** Binary values that are stored elsewhere, each with the name to write in its place. */
export type Detached = ReadonlyMap<Binary, string>;

/** Writes values as CBOR, and hashes what it writes. Each value has one encoding. */
export class Writer {
  readonly #buffer = Buffer.allocUnsafeSlow(CHUNK + SLACK);
  readonly #view = new DataView(this.#buffer.buffer);
  #length = 0;
  #hash: Hash | undefined;
  #chunks: Uint8Array[] | undefined;
  #detached: Detached | undefined;

  /** Without `keep` the bytes are only hashed, which takes no memory however many there are. */
  start(keep: boolean): void {
    this.#length = 0;
    this.#hash = new Hash();
    this.#chunks = keep ? [] : undefined;
  }

  /** Starts on bytes that get a checksum elsewhere, and so are not hashed. */
  startFile(detached?: Detached): void {
    this.start(true);
    this.#hash = undefined;
    this.#detached = detached;
  }

  finishHash(): number {
    return this.#hash?.finish(this.#view, this.#length) ?? 0;
  }

  /** All that was written and then `hash`, by default in memory of their own. */
  finishBytes(
    hash: number,
    allocate = (size: number): Uint8Array => new Uint8Array(size),
  ): Uint8Array {
    this.#view.setFloat64(this.#length, hash);
    const length = this.#length + HASH_BYTES;
    const chunks = this.#chunks ?? [];
    this.#chunks = undefined;
    this.#detached = undefined;
    const bytes = allocate(chunks.reduce((sum, chunk) => sum + chunk.length, length));
    let at = 0;
    for (const chunk of chunks) {
      bytes.set(chunk, at);
      at += chunk.length;
    }
    if (length > 64) this.#buffer.copy(bytes, at, 0, length);
    else for (let i = 0; i < length; i++) bytes[at + i] = this.#buffer[i];
    return bytes;
  }

  byte(byte: number): void {
    if (this.#length > CHUNK) this.#drain();
    this.#buffer[this.#length++] = byte;
  }

  head(major: number, count: number): void {
    if (count < 24) return this.byte(major | count);
    const size = count < 2 ** 8 ? 0 : count < 2 ** 16 ? 1 : count < 2 ** 32 ? 2 : 3;
    this.byte(major | (24 + size));
    const at = this.#length;
    if (size === 0) this.#view.setUint8(at, count);
    else if (size === 1) this.#view.setUint16(at, count);
    else if (size === 2) this.#view.setUint32(at, count);
    else {
      this.#view.setUint32(at, count / 2 ** 32);
      this.#view.setUint32(at + 4, count >>> 0);
    }
    this.#length += 1 << size;
  }

  number(value: number): void {
    if (value > 0 && value === (value | 0)) return this.head(MAJOR.unsigned, value | 0);
    if (Number.isSafeInteger(value) && !Object.is(value, -0)) {
      return value < 0 ? this.head(MAJOR.negative, -1 - value) : this.head(MAJOR.unsigned, value);
    }
    this.double(value);
  }

  double(value: number): void {
    this.byte(BYTE.double);
    if (Number.isNaN(value)) this.#view.setBigUint64(this.#length, 0x7ff8n << 48n);
    else this.#view.setFloat64(this.#length, value);
    this.#length += 8;
  }

  string(text: string): void {
    if (text.length <= CHUNK / 4 && this.#ascii(text)) return;
    if (text.isWellFormed()) return this.bytes(Buffer.from(text), MAJOR.text);
    this.head(MAJOR.tag, TAG.utf16);
    this.bytes(Buffer.from(text, 'utf16le'));
  }

  bytes(bytes: Uint8Array, major: number = MAJOR.bytes): void {
    this.head(major, bytes.length);
    this.raw(bytes);
  }

  /** Writes bytes that are CBOR already. */
  raw(bytes: Uint8Array): void {
    if (bytes.length > CHUNK / 4) return this.#bulk(bytes);
    this.#reserve(bytes.length);
    this.#buffer.set(bytes, this.#length);
    this.#length += bytes.length;
  }

  value(value: unknown, depth: number): void {
    if (typeof value === 'number') return this.number(value);
    if (typeof value === 'string') return this.string(value);
    if (typeof value === 'boolean') return this.byte(value ? BYTE.true : BYTE.false);
    if (typeof value === 'bigint') return this.#bigint(value);
    if (value === null) return this.byte(BYTE.null);
    if (value === undefined) return this.byte(BYTE.undefined);
    if (depth > MAX_NESTING) throw malformed('it is nested too deeply');

    const kind = kindOf(value);
    if (kind === 'Object' || (kind === 'tensor' && MARK in (value as object))) {
      const keys = Object.keys(value);
      this.head(MAJOR.map, keys.length);
      for (const key of keys) this.#entry(key, (value as PlainObject)[key], depth);
    } else if (kind === 'Array') {
      this.#items(value as unknown[], depth);
    } else if (kind === 'Set') {
      this.head(MAJOR.tag, TAG.Set);
      this.#items([...(value as Set<unknown>)], depth);
    } else if (kind === 'Map') {
      this.head(MAJOR.tag, TAG.Map);
      this.head(MAJOR.map, (value as Map<unknown, unknown>).size);
      for (const [key, item] of value as Map<unknown, unknown>) this.#entry(key, item, depth);
    } else if (kind === 'Date') {
      this.head(MAJOR.tag, TAG.Date);
      this.number((value as Date).getTime());
    } else if (isBinary(kind)) {
      this.#binary(value as Binary, kind);
    } else if (isBufferRecord(value)) {
      this.bytes(value.data);
    } else {
      throw malformed(`it holds ${describe(value)}`);
    }
  }

  #binary(value: Binary, kind: BinaryKind): void {
    const name = this.#detached?.get(value);
    if (name !== undefined) {
      this.head(MAJOR.tag, TAG.detached);
      return this.#items([kind, name], 0);
    }
    if (kind !== 'Buffer') this.head(MAJOR.tag, BINARY_TAGS[kind]);
    this.bytes(bytesOf(value));
  }

  #items(items: readonly unknown[], depth: number): void {
    this.head(MAJOR.array, items.length);
    for (let i = 0; i < items.length; i++) {
      if (typeof items[i] === 'number') i = this.#tokens(items, i);
      if (i < items.length) this.value(items[i], depth + 1);
    }
  }

  /** A fast path for integers of three bytes, as most tokens are. Returns where it stopped. */
  #tokens(items: readonly unknown[], index: number): number {
    const view = this.#view;
    let at = this.#length;
    for (; index < items.length && at < CHUNK; index++, at += 3) {
      const item = items[index];
      if (typeof item !== 'number' || item < 256 || (item & 0xffff) !== item) break;
      view.setUint32(at, (25 << 24) | (item << 8));
    }
    this.#length = at;
    return index;
  }

  #entry(key: unknown, value: unknown, depth: number): void {
    this.value(key, depth + 1);
    this.value(value, depth + 1);
  }

  #bigint(value: bigint): void {
    this.head(MAJOR.tag, value < 0n ? TAG.negativeBigint : TAG.bigint);
    const hex = (value < 0n ? -1n - value : value).toString(16);
    this.bytes(Buffer.from(hex.length % 2 === 0 ? hex : `0${hex}`, 'hex'));
  }

  /** A fast path that needs one native call, or none for short text. Returns whether it applied. */
  #ascii(text: string): boolean {
    this.#reserve(3 * text.length + 9);
    const start = this.#length;
    this.head(MAJOR.text, text.length);
    let isAscii = true;
    if (text.length < 24) {
      for (let i = 0; isAscii && i < text.length; i++) {
        const code = text.charCodeAt(i);
        this.#buffer[this.#length + i] = code;
        isAscii = code < 0x80;
      }
    } else {
      isAscii = this.#buffer.write(text, this.#length) === text.length;
    }
    this.#length = isAscii ? this.#length + text.length : start;
    return isAscii;
  }

  /** A fast path that hashes bytes where they lie, and copies them only once, in `finishBytes`. */
  #bulk(bytes: Uint8Array): void {
    const start = -this.#length & 3; // The hash takes whole words.
    const end = bytes.length - ((bytes.length - start) % 4);
    for (let i = 0; i < start; i++) this.#buffer[this.#length++] = bytes[i];
    this.#drain();
    this.#hash?.update(new DataView(bytes.buffer, bytes.byteOffset + start), end - start);
    this.#chunks?.push(bytes.subarray(start, end));
    this.raw(bytes.subarray(end));
  }

  #reserve(size: number): void {
    if (this.#length + size > CHUNK) this.#drain();
  }

  #drain(): void {
    const hashed = this.#hash?.update(this.#view, this.#length) ?? this.#length;
    this.#chunks?.push(new Uint8Array(this.#buffer.subarray(0, hashed)));
    this.#buffer.copyWithin(0, hashed, this.#length);
    this.#length -= hashed;
  }
}
