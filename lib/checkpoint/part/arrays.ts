/** Finds the binary data in a state that is stored as safetensors, and not inside the CBOR. */
import {
  bytesOf,
  bytesPerElement,
  isBinary,
  isObject,
  kindOf,
  type Binary,
  type BinaryKind,
  type HostTensor,
  type Key,
  type PlainObject,
} from '../../state/values.js';
import { RESERVED_NAME, type Dtype, type NamedTensor } from '../safetensors.js';

/** Below this many bytes, binary data that is no tensor stays in the structure. */
const SMALLEST_DETACHED = 4096;
const LONGEST_NAME = 200;

const DTYPES: Record<BinaryKind, Dtype> = {
  ArrayBuffer: 'U8',
  Buffer: 'U8',
  Uint8Array: 'U8',
  Uint8ClampedArray: 'U8',
  Uint16Array: 'U16',
  Uint32Array: 'U32',
  BigUint64Array: 'U64',
  Int8Array: 'I8',
  Int16Array: 'I16',
  Int32Array: 'I32',
  BigInt64Array: 'I64',
  Float16Array: 'F16',
  Float32Array: 'F32',
  Float64Array: 'F64',
};

/** A typed array or the data of a tensor, and where it is in the state. */
export interface FoundArray extends Omit<NamedTensor, 'name'> {
  path: Key[];
  value: Binary;
}

/** Lists the tensors of numbers in a sound value, and its binary data of at least `least` bytes. */
export function findArrays(root: unknown, start: Key[], least = SMALLEST_DETACHED): FoundArray[] {
  const found: FoundArray[] = [];
  const path = [...start];
  const visitChild = (child: unknown, key: Key): void => {
    path.push(key);
    visit(child);
    path.pop();
  };
  const visit = (value: unknown): void => {
    const kind = kindOf(value);
    if (kind === 'Object') {
      for (const key in value as PlainObject) {
        const child = (value as PlainObject)[key];
        if (isObject(child) && Object.hasOwn(value as object, key)) visitChild(child, key);
      }
    } else if (kind === 'Array' || kind === 'Set') {
      const items = kind === 'Set' ? [...(value as Set<unknown>)] : (value as unknown[]);
      for (let i = 0; i < items.length; i++) if (isObject(items[i])) visitChild(items[i], i);
    } else if (kind === 'Map') {
      let index = 0;
      for (const [key, item] of value as Map<unknown, unknown>) {
        visitChild(key, index);
        visitChild(item, typeof key === 'string' || typeof key === 'number' ? key : index);
        index++;
      }
    } else if (kind === 'tensor' && (value as HostTensor).dtype !== 'string') {
      found.push(describeArray(value as HostTensor, [...path]));
    } else if (isBinary(kind) && (value as Binary).byteLength >= least) {
      found.push(describeArray(value as Binary, [...path]));
    }
  };
  visit(root);
  return found;
}

export function describeArray(array: HostTensor | Binary, path: Key[]): FoundArray {
  const tensor = 'dtype' in array ? array : undefined;
  const value = (tensor?.data ?? array) as Binary;
  const kind = kindOf(value) as BinaryKind;
  const shape = [...(tensor?.shape ?? [value.byteLength / bytesPerElement(kind)])];
  if (tensor?.dtype === 'complex64') shape.push(2);
  const dtype = tensor?.dtype === 'bool' ? 'BOOL' : DTYPES[kind];
  return { path, value, dtype, shape, data: bytesOf(value) };
}

/** Names each array after its path, as in `layers.0.kernel`. A name that is taken gets a suffix. */
export function nameArrays(arrays: readonly FoundArray[]): (FoundArray & NamedTensor)[] {
  const taken = new Set([RESERVED_NAME]);
  return arrays.map((array, index) => {
    let name = array.path.join('.').slice(0, LONGEST_NAME).toWellFormed() || 'state';
    while (taken.has(name)) name += `~${index}`;
    taken.add(name);
    return { ...array, name };
  });
}
