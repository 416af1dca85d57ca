/** Follows paths through objects, arrays and Maps, in a state or in a trie. */
import { Branch } from '../../state/snapshots.js';
import { kindOf, setOwn, type Key, type PlainObject } from '../../state/values.js';

export interface PlacedValue {
  path: Key[];
  value: unknown;
}

export function valueAt(root: unknown, path: readonly Key[]): unknown {
  return path.reduce(childAt, root);
}

/** A state with other values at paths that it has. Only the containers on the way are copied. */
export function withValues(state: unknown, values: readonly PlacedValue[], depth = 0): unknown {
  if (values.length === 0) return state;
  if (values[0].path.length === depth) return values[0].value;
  const groups = new Map(values.map(({ path }) => [path[depth], [] as PlacedValue[]]));
  for (const placed of values) groups.get(placed.path[depth])?.push(placed);
  const copy = shallowCopy(state as object);
  for (const [key, group] of groups) {
    const child = withValues(childAt(copy, key), group, depth + 1);
    if (copy instanceof Map) copy.set(key, child);
    else setOwn(copy as PlainObject, String(key), child);
  }
  return copy;
}

function childAt(value: unknown, key: Key): unknown {
  const kind = kindOf(value);
  if (value instanceof Branch || kind === 'Map') return (value as Map<Key, unknown>).get(key);
  const fits = kind === (typeof key === 'number' ? 'Array' : 'Object');
  const isData = fits && Object.prototype.propertyIsEnumerable.call(value, key);
  return isData ? (value as PlainObject)[key] : undefined;
}

function shallowCopy(container: object): object {
  if (kindOf(container) === 'Map') return new Map(container as Map<Key, unknown>);
  return Array.isArray(container) ? [...container] : { ...container };
}
