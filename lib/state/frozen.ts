import { freeze } from 'immer';
import { mapChildren } from './copy.js';
import { skipItems } from './diff/scan.js';
import { childrenOf, isContainer, isObject, kindOf } from './kind.js';
import type { ContainerKind, PlainObject } from './kind.js';
import { isHugeAndSparse } from './limits.js';
import { MAX_DEPTH, type Key, type Trail } from './path.js';

/** What is known to be frozen of a value: all of it (the value itself), some keys, or nothing. */
export type Frozen = object | FrozenParts | undefined;

export class FrozenParts extends Map<string, Frozen> {}

export function childOf(frozen: Frozen, key: Key): Frozen {
  if (frozen === undefined) return undefined;
  if (frozen instanceof FrozenParts) return frozen.get(key as string);
  const isData = typeof key === 'number' || Object.prototype.propertyIsEnumerable.call(frozen, key);
  const child = isData ? (frozen as PlainObject)[key] : undefined;
  return isObject(child) ? child : undefined;
}

const deeplyFrozen = new WeakSet<object>();

/** Whether nothing in a value can change. Dates, binary data and tensors always can. */
export function isDeeplyFrozen(value: unknown, depth = 0): boolean {
  if (!isObject(value)) return true;
  if (Object.isExtensible(value)) return false;
  if (deeplyFrozen.has(value)) return true;
  if (!Object.isFrozen(value)) return false;
  const kind = kindOf(value);
  if (!isContainer(kind) || !isLocked(value, kind)) return false;
  if (depth > MAX_DEPTH || isHugeAndSparse(value)) return false;
  // V8 reads a frozen array so slowly that copying it first pays.
  if (![...childrenOf(value, kind)].every((child) => isDeeplyFrozen(child, depth + 1)))
    return false;
  deeplyFrozen.add(value);
  return true;
}

/** `Object.freeze` stops neither getters nor a Map's methods. immer replaces those methods. */
function isLocked(frozen: object, kind: ContainerKind): boolean {
  if (kind === 'Array') return true;
  if (kind !== 'Object') return Object.hasOwn(frozen, 'delete') && Object.hasOwn(frozen, 'clear');
  return Object.keys(frozen).every((key) => !Object.getOwnPropertyDescriptor(frozen, key)?.get);
}

/**
 * The same value in containers of our own, frozen as far as can be. It shares what is frozen
 * already, and `previous`, an earlier result, saves looking at what has stayed in place.
 */
export function frozenCopy(value: unknown, previous: Frozen, trail: Trail): unknown {
  if (!isObject(value) || deeplyFrozen.has(value)) return value;
  const kind = kindOf(value);
  if (!isContainer(kind)) return value;
  let immutable = true;
  const copyChild = (child: unknown, key: Key): unknown => {
    if (!isObject(child)) return child;
    const copy = frozenCopy(child, childOf(previous, key), trail.at(key)) as object;
    immutable &&= deeplyFrozen.has(copy);
    return copy;
  };
  let copy: object;
  if (kind === 'Array' && Array.isArray(previous)) {
    trail.enter(value);
    const old = [...previous];
    const items = (copy = [...(value as unknown[])]);
    for (let i = 0; i < items.length; i++) {
      i += skipItems(old, i, items, i, Math.min(old.length, items.length) - i);
      if (i < items.length && items[i] !== old[i]) items[i] = copyChild(items[i], i);
    }
    trail.leave();
  } else {
    copy = mapChildren(value, kind, trail, copyChild);
  }
  if (immutable) deeplyFrozen.add(freeze(copy));
  return copy;
}
