import { DogearError } from '../errors.js';
import type { BinaryKind } from './kind.js';

export type Binary = ArrayBuffer | NodeJS.TypedArray;

/** The bytes of a typed array or ArrayBuffer, not copied. */
export function bytesOf(value: Binary): Buffer {
  if (value.byteLength === 0) return Buffer.alloc(0); // A detached buffer allows no view.
  if (!ArrayBuffer.isView(value)) return Buffer.from(value);
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
}

/** A copy that shares its memory with nothing, not even Node's pool of small buffers. */
export function copyBinary(value: Binary, kind: BinaryKind): Binary {
  if (kind === 'ArrayBuffer' || kind === 'Buffer' || value.byteLength === 0) {
    return viewAs(kind, new Uint8Array(bytesOf(value)).buffer);
  }
  return new (classOf(kind))(value);
}

export function viewAs(kind: BinaryKind, memory: ArrayBuffer): Binary {
  if (kind === 'ArrayBuffer') return memory;
  return kind === 'Buffer' ? Buffer.from(memory) : new (classOf(kind))(memory);
}

export function bytesPerElement(kind: BinaryKind): number {
  return kind === 'ArrayBuffer' ? 1 : classOf(kind).BYTES_PER_ELEMENT;
}

interface TypedArrayClass {
  new (source: Binary): NodeJS.TypedArray;
  BYTES_PER_ELEMENT: number;
}

function classOf(kind: BinaryKind): TypedArrayClass {
  const found = Reflect.get(globalThis, kind);
  if (found) return found;
  const message = `The state holds a ${kind}, which Node ${process.version} lacks. Upgrade Node.`;
  throw new DogearError('UNSUPPORTED_VALUE', message);
}
