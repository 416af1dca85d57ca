/** Exact copies of rows and results as bytes, in the CBOR of checkpoints. */
import { HASH_BYTES, MAJOR, MAX_NESTING, Reader, Writer } from '../state/encoding.js';
import { bufferOf, builtInKindOf, type PlainObject } from '../state/values.js';

/** A row may have the key that a state reserves for tensors. */
class RowWriter extends Writer {
  override value(value: unknown, depth: number): void {
    const isObject = builtInKindOf(value) === 'Object' && depth <= MAX_NESTING;
    if (!isObject) return super.value(value, depth);
    const keys = Object.keys(value as PlainObject);
    this.head(MAJOR.map, keys.length);
    for (const key of keys) {
      this.string(key);
      this.value((value as PlainObject)[key], depth + 1);
    }
  }
}

const writer = new RowWriter();

export function encodeExactly(value: unknown): Uint8Array {
  return encode(value);
}

/** The same in pooled memory, which costs far less, for bytes that are soon joined to others. */
export function encodePooled(value: unknown): Uint8Array {
  return encode(value, Buffer.allocUnsafe);
}

function encode(value: unknown, allocate?: (size: number) => Uint8Array): Uint8Array {
  writer.startFile();
  writer.value(value, 0);
  return writer.finishBytes(0, allocate).subarray(0, -HASH_BYTES);
}

export function decodeExactly(bytes: Uint8Array): unknown {
  return readerOf(bytes).value(0);
}

/** The values of several encodings that were joined. */
export function* decodeSeries(bytes: Uint8Array): Generator<unknown> {
  for (const reader = readerOf(bytes); reader.at < bytes.length;) yield reader.value(0);
}

function readerOf(bytes: Uint8Array): Reader {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return new Reader(bufferOf(bytes), view, 0, bytes.length, new Map());
}
