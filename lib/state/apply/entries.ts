import { malformed, type Piece } from '../delta.js';
import { MARK, setOwn, type Kind, type PlainObject } from '../kind.js';
import type { Trail } from '../path.js';
import type { Writes } from './pieces.js';

/** A Map, a Set or a plain object, seen as a Map. */
export interface Entries {
  keys(): Iterable<unknown>;
  has(key: unknown): boolean;
  get(key: unknown): unknown;
  set(key: unknown, value: unknown): unknown;
  delete(key: unknown): unknown;
}

export function entriesOf(container: unknown, kind: Kind): Entries {
  if (kind === 'Map') return container as Map<unknown, unknown>;
  if (kind === 'Set') {
    const set = container as Set<unknown>;
    return {
      keys: () => set,
      has: (key) => set.has(key),
      get: () => undefined,
      set: (key) => set.add(key),
      delete: (key) => set.delete(key),
    };
  }
  const object = container as PlainObject;
  return {
    keys: () => Object.keys(object),
    has: (key: string) => Object.hasOwn(object, key),
    get: (key: string) => object[key],
    set: (key: string, value) => setOwn(object, key, value),
    delete: (key: string) => Reflect.deleteProperty(object, key),
  };
}

/**
 * Joins pieces in place. Entries can only be added at the end, so the leading pieces that are in
 * order stay, and all others are taken out and put back. A queue or an LRU cache moves little.
 */
export function rearrangeEntries(
  entries: Entries,
  keys: readonly unknown[],
  pieces: readonly Piece<unknown[]>[],
  kind: Kind,
  trail: Trail,
  writes: Writes,
): void {
  const leaving = new Set<unknown>();
  const tail = new Map<unknown, () => unknown>();
  const append = (key: unknown, value: () => unknown): void => {
    const fits = kind !== 'Object' || (typeof key === 'string' && key !== MARK);
    if (!fits || tail.has(key)) throw malformed('it adds a key that cannot go there', trail.path);
    tail.set(key, value);
  };
  let end = 0;
  for (const { from, count, added } of pieces) {
    if (tail.size > 0 || from < end) {
      for (const key of keys.slice(from, from + count)) append(key, () => entries.get(key));
    } else if (count > 0) {
      while (end < from) leaving.add(keys[end++]);
      end += count;
    }
    const width = kind === 'Set' ? 1 : 2;
    if (added.length % width !== 0) throw malformed('it adds a key with no value', trail.path);
    for (let i = 0; i < added.length; i += width) append(added[i], () => added[i + 1]);
  }
  while (end < keys.length) leaving.add(keys[end++]);
  for (const key of tail.keys()) {
    if (entries.has(key) && !leaving.has(key)) throw malformed('it repeats a key', trail.path);
  }

  writes.push(() => {
    const values = [...tail.values()].map((value) => value());
    for (const key of leaving) entries.delete(key);
    [...tail.keys()].forEach((key, i) => entries.set(key, values[i]));
  });
}
