import { malformed, type Piece } from '../delta.js';
import type { Entries } from '../entries.js';
import { KeyOrder, type Keys } from '../key-order.js';
import { MARK, type Kind } from '../kind.js';
import type { Trail } from '../path.js';
import type { Writes } from './pieces.js';

/** Stands for the value of an entry that moves, which is read only once it has been edited. */
const KEPT = Symbol('kept');

/**
 * Joins pieces in place. Entries can only be added at the end, so the leading pieces that are in
 * order stay, and all others are taken out and put back. A queue or an LRU cache moves little.
 */
export function rearrangeEntries(
  entries: Entries,
  keys: Keys,
  pieces: readonly Piece<unknown[]>[],
  kind: Kind,
  trail: Trail,
  writes: Writes,
): void {
  const positions: number[] = [];
  const tail = new Map<unknown, unknown>();
  const append = (key: unknown, value: unknown): void => {
    const fits = kind !== 'Object' || (typeof key === 'string' && key !== MARK);
    if (!fits || tail.has(key)) throw malformed('it adds a key that cannot go there', trail.path);
    tail.set(key, value);
  };
  let end = 0;
  for (const { from, count, added } of pieces) {
    if (tail.size > 0 || from < end) {
      for (let i = from; i < from + count; i++) append(keys.at(i), KEPT);
    } else if (count > 0) {
      while (end < from) positions.push(end++);
      end += count;
    }
    const width = kind === 'Set' ? 1 : 2;
    if (added.length % width !== 0) throw malformed('it adds a key with no value', trail.path);
    for (let i = 0; i < added.length; i += width) append(added[i], added[i + 1]);
  }
  while (end < keys.length) positions.push(end++);
  const leaving = new Set(positions.map((position) => keys.at(position)));
  for (const key of tail.keys()) {
    if (entries.has(key) && !leaving.has(key)) throw malformed('it repeats a key', trail.path);
  }

  writes.push(() => {
    for (const [key, value] of tail) if (value === KEPT) tail.set(key, entries.get(key));
    for (const key of leaving) entries.delete(key);
    for (const [key, value] of tail) entries.set(key, value);
    if (keys instanceof KeyOrder) keys.update(positions, tail.keys());
  });
}
