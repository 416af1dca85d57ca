/**
 * A fast path for large arrays that keep their place, type and size, as weights do. What changed
 * in one is copied straight over its baseline. That spares the diff a search for shifts, an object
 * for each change, and two further copies of an array that changed throughout.
 */
import { crc32 } from 'node:zlib';
import { equal, type Node } from '../../state/snapshots.js';
import {
  bufferOf,
  isBinary,
  kindOf,
  tryReadTensor,
  type Binary,
  type HostTensor,
  type Key,
  type Tensor,
} from '../../state/values.js';
import { describeArray, type FoundArray } from './arrays.js';
import { valueAt, withValues, type PlacedValue } from './lookup.js';
import { applySpots, findSpots, isWholeWords, type Spots } from './spots.js';

export const SMALLEST_OVERWRITTEN = 64 * 1024;

/** The new bytes of the array at a path: all of them, or some. */
export type Overwrite = [path: Key[], data: Binary | Spots];

export interface Overwritten {
  overwrites: Overwrite[];
  /** The arrays that are among them whole. */
  rewritten: FoundArray[];
  /** The state with the baseline's own arrays where they now equal it, which a diff skips. */
  rest: unknown;
}

/** Brings the baseline's arrays at `paths` up to date, unless the diff would do that better. */
export function overwrite(baseline: Node, state: unknown, paths: readonly Key[][]): Overwritten {
  const pairs = paths.flatMap((path) => {
    const [held, value] = [valueAt(baseline, path), valueAt(state, path)];
    const before = bytesIn(held);
    if (!before || before.length < SMALLEST_OVERWRITTEN || !isAlike(held, value)) return [];
    const after = bytesIn(value);
    return after?.length === before.length ? [{ path, held, before, after }] : [];
  });
  const known = new Set(pairs.length > 1 ? pairs.map(({ before }) => fingerprint(before)) : []);
  const overwrites: Overwrite[] = [];
  const rewritten: FoundArray[] = [];
  const settled: PlacedValue[] = [];
  for (const { path, held, before, after } of pairs) {
    const change = guessChange(before, after);
    // One that is known from another place has only moved, as in a queue, and is not stored again.
    if (change === 'rewrite' && !known.has(fingerprint(after))) {
      const array = describeArray(held as HostTensor | Binary, path);
      before.set(after);
      rewritten.push(array);
      overwrites.push([path, array.value]);
    } else if (change === 'spots' && [before, after].every(isWholeWords)) {
      const spots = findSpots(before, after);
      applySpots(before, spots);
      if (spots.runs.length > 0) overwrites.push([path, spots]);
    } else {
      continue;
    }
    settled.push({ path, value: held });
  }
  return { overwrites, rewritten, rest: withValues(state, settled) };
}

/** Does to a loaded state what `overwrite` did to the baseline. Returns whether the data fits. */
export function applyOverwrite(root: Node, [path, data]: Overwrite): boolean {
  const held = bytesIn(valueAt(root, path));
  if ('runs' in data) return held !== undefined && applySpots(held, data);
  if (held?.length !== data.byteLength) return false;
  held.set(bufferOf(data));
  return true;
}

/** Whether equal bytes would make the two equal. */
function isAlike(held: unknown, value: unknown): boolean {
  const kind = kindOf(held);
  if (kind !== kindOf(value)) return false;
  const [a, b] = [held, value] as Tensor[];
  return kind !== 'tensor' || (a.dtype === b.dtype && equal(a.shape, b.shape));
}

function bytesIn(value: unknown): Buffer | undefined {
  const data = kindOf(value) === 'tensor' ? tryReadTensor(value as Tensor) : value;
  return isBinary(kindOf(data)) ? bufferOf(data as Binary) : undefined;
}

/** Guesses, from a few windows, how a large array has changed. A wrong guess costs only size. */

const WINDOWS = 32;
const WINDOW_BYTES = 128;

function guessChange(before: Buffer, after: Buffer): 'spots' | 'shift' | 'rewrite' {
  const changed = windowStarts(after).filter(
    (at) => before.compare(after, at, at + WINDOW_BYTES, at, at + WINDOW_BYTES) !== 0,
  );
  if (changed.length <= WINDOWS / 2) return 'spots';
  const at = changed[changed.length >> 1];
  return before.includes(after.subarray(at, at + WINDOW_BYTES)) ? 'shift' : 'rewrite';
}

function fingerprint(bytes: Buffer): number {
  const windows = windowStarts(bytes).map((at) => bytes.subarray(at, at + WINDOW_BYTES));
  return windows.reduce((sum, window) => crc32(window, sum), 0);
}

/** Evenly spread, but at no fixed stride, which could fall on one column of a matrix. */
function windowStarts({ length }: Buffer): number[] {
  const span = (length - WINDOW_BYTES) / WINDOWS;
  return Array.from({ length: WINDOWS }, (_, i) => Math.floor((i + ((i * 0.618) % 1)) * span));
}
