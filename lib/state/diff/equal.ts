import { createCustomEqual } from 'fast-equals';
import { bytesOf, copyBinary, type Binary } from '../bytes.js';
import { visit } from '../device.js';
import { isBinary, isObject, kindOf, type Kind, type PlainObject } from '../kind.js';
import { isLive, tryReadTensor, type HostTensor, type Tensor } from '../tensor.js';

import { isSameRow, skipItems, skipNumbers, type List } from './scan.js';

// The stock comparators ignore order, take 0 for -0, and are slow on Maps, Sets and bytes.
const builtInsEqual = createCustomEqual({
  createInternalComparator: () => equal,
  createCustomConfig: () => ({
    areArraysEqual: listsEqual,
    areSetsEqual: (a: Set<unknown>, b: Set<unknown>) =>
      a.size === b.size && listsEqual([...a], [...b]),
    areMapsEqual: (a: Map<unknown, unknown>, b: Map<unknown, unknown>) =>
      a.size === b.size &&
      listsEqual([...a.keys()], [...b.keys()]) &&
      listsEqual([...a.values()], [...b.values()]),
    areTypedArraysEqual: typedArraysEqual,
    areArrayBuffersEqual: bytesEqual,
  }),
});

/**
 * Whether a value equals one that the tracker holds, in type, order and bits. `held` is known to
 * be sound and the walk follows it, so `value` may be anything, even cyclic.
 */
export function equal(held: unknown, value: unknown): boolean {
  if (!isObject(held) || !isObject(value)) return Object.is(held, value);
  if (held === value || isSameRow(held, value)) return true;
  const kind = kindOf(held);
  if (kind !== kindOf(value)) return false;
  // fast-equals tells objects apart by `constructor`, which in a plain object may be data.
  if (kind === 'Object') return objectsEqual(held as PlainObject, value as PlainObject);
  if (kind === 'tensor') return tensorsEqual(held as HostTensor, value as Tensor);
  if (held.constructor === value.constructor) return builtInsEqual(held, value);
  return builtInsEqual(inThisRealm(held, kind), inThisRealm(value, kind));
}

/** How many items are equal, up to `limit`, from `before[from]` and `after[to]` on. */
export function equalRun(
  before: List,
  from: number,
  after: List,
  to: number,
  limit: number,
): number {
  const skipSame = typeof before[from] === 'number' ? skipNumbers : skipItems;
  let count = skipSame(before, from, after, to, limit);
  for (; count < limit; count++) {
    const held = before[from + count];
    const value = after[to + count];
    if (!Object.is(held, value) && !equal(held, value)) break;
  }
  return count;
}

function listsEqual(held: List, value: List): boolean {
  return held.length === value.length && equalRun(held, 0, value, 0, held.length) === held.length;
}

function objectsEqual(held: PlainObject, value: PlainObject): boolean {
  const keys = Object.keys(held);
  let index = 0;
  for (const key in value) {
    if (!Object.prototype.hasOwnProperty.call(value, key)) continue;
    if (key !== keys[index++] || !equal(held[key], value[key])) return false;
  }
  return index === keys.length;
}

function tensorsEqual(held: HostTensor, tensor: Tensor): boolean {
  if (held.dtype !== tensor.dtype || !equal(held.shape, tensor.shape)) return false;
  const verdict = isLive(tensor) ? visit?.device?.equal(held, tensor) : undefined;
  const isEqual = verdict ?? equal(held.data, tryReadTensor(tensor));
  if (isEqual) visit?.downloads?.delete(tensor);
  return isEqual;
}

function typedArraysEqual(held: NodeJS.TypedArray, value: NodeJS.TypedArray): boolean {
  if (held.length !== value.length) return false;
  if (held.length > 192) return bytesEqual(held, value);
  // A short array is done before the native call would have started.
  for (let i = 0, { length } = held; i < length; i++) {
    const a = held[i];
    const b = value[i];
    if (a !== b) return Number.isNaN(a) && bytesEqual(held, value);
    if (a === 0 && !Object.is(a, b)) return false;
  }
  return true;
}

function bytesEqual(held: Binary, value: Binary): boolean {
  return Buffer.compare(bytesOf(held), bytesOf(value)) === 0;
}

/** The same contents in this realm's class, because fast-equals goes by class. */
function inThisRealm(value: object, kind: Kind): unknown {
  if (isBinary(kind)) return copyBinary(value as Binary, kind);
  return kind === 'Array' ? [...(value as List)] : new (Reflect.get(globalThis, kind))(value);
}
