import { describe, type DogearError } from '../errors.js';
import { copyBinary, type Binary } from './bytes.js';
import { library } from './device.js';
import { isContainer, isObject, kindOf, MARK, setOwn } from './kind.js';
import type { ContainerKind, Kind, PlainObject } from './kind.js';
import type { Key, Trail } from './path.js';
import { copyTensor, type HostTensor, type LiveTensor, type Tensor } from './tensor.js';
import { untracked } from './tracked/contract.js';

export type Copy = (value: unknown, trail: Trail) => unknown;

/** A Buffer as a delta holds it, since `structuredClone` would turn it into a Uint8Array. */
export interface BufferRecord {
  $dogear: 'buffer';
  data: Uint8Array;
}

export function isBufferRecord(value: unknown): value is BufferRecord {
  const record = value as BufferRecord | undefined;
  return record?.[MARK] === 'buffer' && kindOf(record.data) === 'Uint8Array';
}

/** Makes a deep copy function, given how to copy the values that hold no others. */
function copier(copyAtom: (value: unknown, kind: Kind, trail: Trail) => unknown): Copy {
  const copyChild = (value: unknown, key: Key, trail: Trail): unknown => {
    if (typeof value === 'number' || typeof value === 'string') return value;
    return deepCopy(value, trail.at(key));
  };
  const deepCopy: Copy = (value, trail) => {
    const kind = kindOf(value);
    if (kind === 'scalar') return value;
    if (!isContainer(kind)) return copyAtom(value, kind, trail);
    return mapChildren(value as object, kind, trail, copyChild);
  };
  return deepCopy;
}

/** A new container like the given one, with each child passed through `map`. It may skip numbers. */
export function mapChildren(
  given: object,
  kind: ContainerKind,
  trail: Trail,
  map: (child: unknown, key: Key, trail: Trail) => unknown,
): object {
  const container = untracked(given);
  const keys = kind === 'Object' ? Object.keys(container) : undefined;
  const size = (keys ?? (container as unknown[])).length ?? (container as Set<unknown>).size;
  trail.count(container, size);
  trail.enter(container);
  let result: object;
  if (keys) {
    const object: PlainObject = (result = {});
    for (const key of keys) {
      setOwn(object, key, map((container as PlainObject)[key], key, trail));
    }
  } else if (kind === 'Map') {
    const entries = [...(container as Map<unknown, unknown>)];
    result = new Map(entries.map(([k, v], i) => [map(k, i, trail), map(v, i, trail)]));
  } else {
    const items = [...(container as Iterable<unknown>)];
    for (let i = 0; i < items.length; i++) {
      if (typeof items[i] !== 'number') items[i] = map(items[i], i, trail);
    }
    result = kind === 'Set' ? new Set(items) : items;
  }
  trail.leave();
  return result;
}

function copyAtom(value: unknown, kind: Kind, trail: Trail): unknown {
  if (kind === 'unsupported') throw unsupported(value, trail);
  if (kind === 'tensor') return copyTensor(value as Tensor, trail);
  if (kind === 'Date') return new Date((value as Date).getTime());
  return copyBinary(value as Binary, kind as 'Buffer');
}

/** Copies a value, with its tensors as host records. */
export const copy = copier(copyAtom);

export const copyIntoDelta = copier((value, kind, trail) => {
  if (kind !== 'Buffer') return copyAtom(value, kind, trail);
  return { [MARK]: 'buffer', data: new Uint8Array(value as Buffer) };
});

export const copyFromDelta = copier((value, kind, trail) =>
  isBufferRecord(value) ? copyBinary(value.data, 'Buffer') : copyAtom(value, kind, trail),
);

/** Copies a value for the caller. With tfjs in use its tensors are real, and listed in `made`. */
export function copierForCaller(made: LiveTensor[]): Copy {
  return copier((value, kind, trail) => {
    const atom = copyAtom(value, kind, trail);
    if (kind !== 'tensor' || !library) return atom;
    return made[made.push(library.createTensor(atom as HostTensor)) - 1];
  });
}

/** Throws if a state could not hold the value. It reads no tensor. */
export const check: (value: unknown, trail: Trail) => void = copier((value, kind, trail) => {
  if (kind === 'unsupported') throw unsupported(value, trail);
});

function unsupported(value: unknown, trail: Trail): DogearError {
  if (isObject(value) && typeof (value as PlainObject).stateDict === 'function') {
    const rule =
      'It stands for its stateDict() only at the top of a saved state and in its untracked plain objects';
    const problem = `is ${describe(value)}, which a state cannot hold. ${rule}. Call stateDict() here.`;
    return trail.error('UNSUPPORTED_VALUE', problem);
  }
  const problem =
    isObject(value) && Object.hasOwn(value, MARK)
      ? `has the key "${MARK}", which is reserved. Rename it.`
      : `is ${describe(value)}, which a state cannot hold. Convert it to scalars, plain objects, ` +
        'arrays, Maps, Sets, Dates, binary data or tensors.';
  return trail.error('UNSUPPORTED_VALUE', problem);
}
