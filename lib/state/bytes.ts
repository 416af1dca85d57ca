import { DogearError } from '../errors.js';
import type { BinaryKind } from './kind.js';

export type Binary = ArrayBuffer | NodeJS.TypedArray;

/** The bytes of a typed array or ArrayBuffer, not copied. */
export function bytesOf(value: Binary): Uint8Array {
  if (value.byteLength === 0) return new Uint8Array(); // A detached buffer allows no view.
  if (!ArrayBuffer.isView(value)) return new Uint8Array(value);
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}

/** The same as a Buffer, which is slower to make but can search and decode natively. */
export function bufferOf(value: Binary): Buffer {
  const bytes = bytesOf(value);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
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
