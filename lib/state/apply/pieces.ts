import { malformed, type Piece } from '../delta.js';
import type { Trail } from '../path.js';

/**
 * The writes that carry out a delta. They are collected while it is checked, and run only once all
 * of it has passed, so a delta is applied whole or not at all. A write must not throw.
 */
export type Writes = (() => void)[];

/** Checks that pieces keep only items that exist, and none twice. Returns how many they keep. */
export function countKept(pieces: readonly Piece[], length: number, trail: Trail): number {
  const ascending = pieces.every((piece, i) => i === 0 || pieces[i - 1].from <= piece.from);
  let end = 0;
  let kept = 0;
  for (const { from, count } of ascending ? pieces : pieces.toSorted((a, b) => a.from - b.from)) {
    if (count === 0) continue;
    if (from < end) throw malformed(`it keeps item ${from} twice`, trail.path);
    end = from + count;
    kept += count;
  }
  if (end > length) throw malformed(`it keeps item ${end - 1} of ${length}`, trail.path);
  return kept;
}

/** Joins pieces in place. Items that keep their place, also after a dropped head, cost nothing. */
export function rearrange(list: unknown[], pieces: readonly Piece<unknown[]>[]): void {
  const dropped = pieces[0]?.count > 0 ? pieces[0].from : 0;
  const blocks: { at: number; items: unknown[] }[] = [];
  let length = 0;
  for (const { from, count, added } of pieces) {
    if (from - dropped !== length)
      blocks.push({ at: length, items: list.slice(from, from + count) });
    blocks.push({ at: length + count, items: added });
    length += count + added.length;
  }
  if (dropped > 0) list.splice(0, dropped);
  for (const { at, items } of blocks) {
    for (let i = 0; i < items.length; i++) list[at + i] = items[i];
  }
  list.length = length;
}
