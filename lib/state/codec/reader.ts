import { constants, isUtf8 } from 'node:buffer';
import { StringDecoder } from 'node:string_decoder';
import { bytesPerElement, viewAs, type Binary } from '../bytes.js';
import type { BufferRecord } from '../copy.js';
import { malformed } from '../delta.js';
import { isBinary, MARK, setOwn, type BinaryKind, type PlainObject } from '../kind.js';
import { BINARY_TAGS, BYTE, MAJOR, MAX_NESTING, TAG } from './format.js';

const BINARY_KINDS = new Map(
  Object.entries(BINARY_TAGS).map(([kind, tag]) => [tag, kind as BinaryKind]),
);

/** Node decodes no more bytes at once than a string has characters, though the text would fit. */
const TEXT_SLICE = 2 ** 24;

const recentTexts = Array<string>(256).fill('');

/** Reads the CBOR that `Writer` writes. It trusts no length beyond the bytes that are there. */
export class Reader {
  constructor(
    readonly buffer: Buffer,
    readonly view: DataView,
    public at: number,
    readonly end: number,
    /** Given for a checkpoint: the memory of its detached values, by name. */
    readonly detached?: ReadonlyMap<string, ArrayBuffer>,
  ) {}

  fail(problem: string): never {
    throw malformed(`${problem} at byte ${this.at}`);
  }

  /** Steps over the next byte if it is the given one. */
  skip(byte: number): boolean {
    if (this.#peek() !== byte) return false;
    this.at++;
    return true;
  }

  major(): number {
    return this.#peek() & 0xe0;
  }

  /** Reads the number that starts an item of the given major type. */
  head(major: number): number {
    if (this.major() !== major) this.fail('an item has the wrong type');
    const info = this.buffer[this.at++] & 0x1f;
    if (info < 24) return info;
    if (info > 27) this.fail('a length is missing');
    const at = this.#advance(1 << (info - 24));
    if (info === 24) return this.view.getUint8(at);
    if (info === 25) return this.view.getUint16(at);
    if (info === 26) return this.view.getUint32(at);
    const count = this.view.getUint32(at) * 2 ** 32 + this.view.getUint32(at + 4);
    return Number.isSafeInteger(count) ? count : this.fail('an integer is too large');
  }

  number(): number {
    if (this.skip(BYTE.double)) return this.view.getFloat64(this.#advance(8));
    if (this.major() === MAJOR.negative) return -1 - this.head(MAJOR.negative);
    return this.head(MAJOR.unsigned);
  }

  string(): string {
    if (this.major() === MAJOR.tag) {
      if (this.head(MAJOR.tag) !== TAG.utf16) this.fail('a key is not text');
      return this.#utf16();
    }
    const start = this.#advance(this.head(MAJOR.text));
    const short = this.#shortAscii(start, this.at);
    if (short !== undefined) return short;
    const text = this.#utf8(start, this.at);
    const damaged = text.includes('\ufffd') && !isUtf8(this.buffer.subarray(start, this.at));
    return damaged ? this.fail('text is not UTF-8') : text;
  }

  bytes(): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#slice());
  }

  value(depth: number): unknown {
    if (depth > MAX_NESTING) this.fail('it is nested too deeply');
    switch (this.major()) {
      case MAJOR.text:
        return this.string();
      case MAJOR.bytes:
        if (this.detached) return Buffer.from(this.bytes().buffer);
        return { [MARK]: 'buffer', data: this.bytes() } satisfies BufferRecord;
      case MAJOR.array:
        return this.items(depth);
      case MAJOR.map:
        return this.#object(depth);
      case MAJOR.tag:
        return this.#tagged(this.head(MAJOR.tag), depth);
      case MAJOR.simple:
        if (this.skip(BYTE.false)) return false;
        if (this.skip(BYTE.true)) return true;
        if (this.skip(BYTE.null)) return null;
        if (this.skip(BYTE.undefined)) return undefined;
    }
    return this.number();
  }

  items(depth: number): unknown[] {
    const items = [];
    for (let left = this.head(MAJOR.array); left > 0; left--) {
      const isCount = this.major() === MAJOR.unsigned; // Lists of tokens are spared the dispatch.
      items.push(isCount ? this.head(MAJOR.unsigned) : this.value(depth + 1));
    }
    return items;
  }

  /** Reads the value that follows a tag. */
  #tagged(tag: number, depth: number): unknown {
    switch (tag) {
      case TAG.bigint:
        return this.#magnitude();
      case TAG.negativeBigint:
        return -1n - this.#magnitude();
      case TAG.utf16:
        return this.#utf16();
      case TAG.detached:
        return this.#attach(this.items(depth) as [BinaryKind, string]);
      case TAG.Date:
        return new Date(this.number());
      case TAG.Set:
        return new Set(this.items(depth));
      case TAG.Map: {
        const map = new Map<unknown, unknown>();
        for (let left = this.head(MAJOR.map); left > 0; left--) {
          map.set(this.value(depth + 1), this.value(depth + 1));
        }
        return map;
      }
    }
    const kind = BINARY_KINDS.get(tag) ?? this.fail(`tag ${tag} is unknown`);
    const bytes = this.bytes();
    if (bytes.length % bytesPerElement(kind) !== 0) this.fail('an element is cut short');
    return viewAs(kind, bytes.buffer);
  }

  #attach([kind, name]: [BinaryKind, string]): Binary {
    const memory = isBinary(kind) && this.detached?.get(name);
    return memory ? viewAs(kind, memory) : this.fail('it refers to data that is not there');
  }

  #object(depth: number): PlainObject {
    const object: PlainObject = {};
    for (let left = this.head(MAJOR.map); left > 0; left--) {
      setOwn(object, this.string(), this.value(depth + 1));
    }
    return object;
  }

  #magnitude(): bigint {
    return BigInt(`0x0${this.#slice().toString('hex')}`);
  }

  #utf8(start: number, end: number): string {
    if (end - start <= TEXT_SLICE) return this.buffer.toString('utf8', start, end);
    const decoder = new StringDecoder();
    let text = '';
    for (let at = start; at < end; at += TEXT_SLICE) {
      const bytes = this.buffer.subarray(at, Math.min(at + TEXT_SLICE, end));
      const part = at + TEXT_SLICE < end ? decoder.write(bytes) : decoder.end(bytes);
      if (text.length + part.length > constants.MAX_STRING_LENGTH) this.fail('text is too long');
      text += part;
    }
    return text;
  }

  #utf16(): string {
    return this.#slice().toString('utf16le');
  }

  #slice(): Buffer {
    return this.buffer.subarray(this.#advance(this.head(MAJOR.bytes)), this.at);
  }

  /** A fast path for keys. They recur, so most need neither a native call nor a new string. */
  #shortAscii(start: number, end: number): string | undefined {
    if (end - start >= 24) return undefined;
    const { buffer } = this;
    let hash = 0;
    for (let at = start; at < end; at++) {
      if (buffer[at] > 0x7f) return undefined;
      hash = (hash * 31 + buffer[at]) & 0xff;
    }
    const recent = recentTexts[hash];
    let isRecent = recent.length === end - start;
    for (let i = 0; isRecent && i < recent.length; i++) {
      isRecent = recent.charCodeAt(i) === buffer[start + i];
    }
    if (isRecent) return recent;
    return (recentTexts[hash] = buffer.toString('latin1', start, end));
  }

  #peek(): number {
    return this.at < this.end ? this.buffer[this.at] : this.fail('it ends early');
  }

  /** Steps over `size` bytes, and returns where they start. */
  #advance(size: number): number {
    if (size > this.end - this.at) this.fail(`a length of ${size} runs past the end`);
    this.at += size;
    return this.at - size;
  }
}
