/** Says what changed between two states, for a person and not for a tracker. */
import { equal } from '../state/snapshots.js';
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
} from '../state/values.js';
import { summarise } from './tree.js';

export interface PathDifference {
  path: Key[];
  change: 'added' | 'removed' | 'changed' | 'reordered';
  /** Summaries, as the tree shows them. */
  before?: string;
  after?: string;
  /** For binary data and tensors that kept their type and shape. */
  changedElements?: number;
}

/** Longer lists are data, not structure, and count as one value. */
const MOST_SCALARS = 8;
const MOST_OBJECTS = 1000;

export function listDifferences(
  before: unknown,
  after: unknown,
  path: Key[] = [],
): PathDifference[] {
  if (equal(before, after)) return [];
  const [oldChildren, newChildren] = [childrenOf(before), childrenOf(after)];
  if (!oldChildren || !newChildren || kindOf(before) !== kindOf(after)) {
    const summaries = { before: summarise(before), after: summarise(after) };
    const count = summaries.before === summaries.after ? countChanged(before, after) : undefined;
    return [{ path, change: 'changed', ...summaries, changedElements: count }];
  }
  const keys = new Set([...oldChildren.keys(), ...newChildren.keys()]);
  const differences = [...keys].flatMap((key): PathDifference[] => {
    const [old, now, at] = [oldChildren.get(key), newChildren.get(key), [...path, key]];
    if (!oldChildren.has(key)) return [{ path: at, change: 'added', after: summarise(now) }];
    if (!newChildren.has(key)) return [{ path: at, change: 'removed', before: summarise(old) }];
    return listDifferences(old, now, at);
  });
  return differences.length > 0 ? differences : [{ path, change: 'reordered' }];
}

function childrenOf(value: unknown): Map<Key, unknown> | undefined {
  if (kindOf(value) === 'Object') return new Map(Object.entries(value as PlainObject));
  if (
    Array.isArray(value) &&
    value.length <= (value.some(isObject) ? MOST_OBJECTS : MOST_SCALARS)
  ) {
    return new Map(value.entries());
  }
  const isKey = (key: unknown): boolean => typeof key === 'string' || Number.isFinite(key);
  if (value instanceof Map && [...value.keys()].every(isKey)) return value;
}

function countChanged(...values: [unknown, unknown]): number | undefined {
  const data = values.map((one) => (kindOf(one) === 'tensor' ? (one as HostTensor).data : one));
  if (!data.every((one) => isBinary(kindOf(one)))) return undefined;
  const [before, after] = (data as Binary[]).map(bytesOf);
  const isComplex = (values[0] as HostTensor).dtype === 'complex64';
  const width = isComplex ? 8 : bytesPerElement(kindOf(data[0]) as BinaryKind);
  let count = 0;
  for (let at = 0; at < before.length; at++) {
    if (before[at] === after[at]) continue;
    count++;
    at += width - 1 - (at % width);
  }
  return count;
}
