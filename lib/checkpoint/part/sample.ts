/** Guesses, from a few windows, how a large array has changed. A wrong guess costs only size. */
import { crc32 } from 'node:zlib';

const WINDOWS = 32;
const WINDOW_BYTES = 128;

export function guessChange(before: Buffer, after: Buffer): 'spots' | 'shift' | 'rewrite' {
  const changed = windowStarts(after).filter(
    (at) => before.compare(after, at, at + WINDOW_BYTES, at, at + WINDOW_BYTES) !== 0,
  );
  if (changed.length <= WINDOWS / 2) return 'spots';
  const at = changed[changed.length >> 1];
  return before.includes(after.subarray(at, at + WINDOW_BYTES)) ? 'shift' : 'rewrite';
}

export function fingerprint(bytes: Buffer): number {
  const windows = windowStarts(bytes).map((at) => bytes.subarray(at, at + WINDOW_BYTES));
  return windows.reduce((sum, window) => crc32(window, sum), 0);
}

/** Evenly spread, but at no fixed stride, which could fall on one column of a matrix. */
function windowStarts({ length }: Buffer): number[] {
  const span = (length - WINDOW_BYTES) / WINDOWS;
  return Array.from({ length: WINDOWS }, (_, i) => Math.floor((i + ((i * 0.618) % 1)) * span));
}
