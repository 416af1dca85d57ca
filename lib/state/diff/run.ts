import type { Patch, Piece } from '../delta.js';

/** `count` items that stood at `from` in the old sequence, and stand at `to` in the new one. */
export interface Run {
  from: number;
  to: number;
  count: number;
}

/** Appends a run, joining it to the last one where it continues it. */
export function addRun(runs: Run[], from: number, to: number, count: number): void {
  const last = runs.length > 0 ? runs[runs.length - 1] : undefined;
  if (last && last.from + last.count === from && last.to + last.count === to) last.count += count;
  else if (count > 0) runs.push({ from, to, count });
}

/** Turns runs, sorted by `to`, into pieces. `take` supplies the new items that no run covers. */
export function toPieces<Added>(
  runs: readonly Run[],
  length: number,
  take: (start: number, end: number) => Added,
): Piece<Added>[] {
  const all = runs[0]?.to === 0 ? runs : [{ from: 0, to: 0, count: 0 }, ...runs];
  return all.map(({ from, to, count }, index) => {
    const end = index + 1 < all.length ? all[index + 1].to : length;
    return { from, count, added: take(to + count, end) };
  });
}

/** The patch that makes `length` items out of `oldLength`, unless it would change nothing. */
export function toPatch(
  runs: readonly Run[],
  edits: Patch['edits'],
  oldLength: number,
  length: number,
  take: (start: number, end: number) => unknown[] | Uint8Array,
): Patch | 'equal' {
  const keepsAll = oldLength === length && (length === 0 || runs[0]?.count === length);
  if (keepsAll && edits.length === 0) return 'equal';
  edits.sort((a, b) => a[0] - b[0]);
  return { op: 'patch', edits, pieces: toPieces(runs, length, take) };
}
