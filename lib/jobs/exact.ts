/** Exact copies of rows and results as bytes, in the CBOR of checkpoints. */
import { bufferOf } from '../state/bytes.js';
import { HASH_BYTES, MAJOR } from '../state/codec/format.js';
import { Reader } from '../state/codec/reader.js';
import { Writer } from '../state/codec/writer.js';
import { builtInKindOf, type PlainObject } from '../state/kind.js';

/** A row may have the key that a state reserves for tensors. */
class RowWriter extends Writer {
  override value(value: unknown, depth: number): void {
    if (builtInKindOf(value) !== 'Object') return super.value(value, depth);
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
  writer.startFile();
  writer.value(value, 0);
  return writer.finishBytes(0).subarray(0, -HASH_BYTES);
}

export function decodeExactly(bytes: Uint8Array): unknown {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return new Reader(bufferOf(bytes), view, 0, bytes.length, new Map()).value(0);
}
