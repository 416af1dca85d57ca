/** Gives rows as text. A decoder takes as long as parsing does, so ASCII is kept away from it. */
import { isAscii } from 'node:buffer';
import type { Encoding } from './encoding.js';

/** Gives the text between two code units. */
type TextOf = (start: number, end: number) => string;

const PIECE_BYTES = 2 ** 11;
const LINE_END_BYTES = 2;
/** So many bytes are tested at once. */
const STRIDE = 32;
const HIGH_BIT = 0x80;
const HIGH_BITS = 0x80808080 | 0;

/**
 * Makes the function that gives the text of a row of `bytes`, and throws if that is not valid. Their
 * `units` are given only if no text is kept, since a slice keeps its whole string alive.
 */
export function rowDecoder(encoding: Encoding, bytes: Buffer, units: string | undefined): TextOf {
  const { name, unit } = encoding;
  const ascii: TextOf = units ? (start, end) => units.slice(start, end) : asciiCutter(bytes);
  const decode: TextOf = (start, end) => encoding.decode(bytes.subarray(start * unit, end * unit));
  if (name !== 'utf-8') return unit === 1 && units && isAscii(bytes) ? ascii : decode;
  if (isAscii(bytes)) return ascii;

  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return (start, end) => {
    const first = endOfAscii(view, start, end);
    if (first === end) return ascii(start, end);
    // The decoder drops a byte-order mark that comes first, which is right only at a row's start.
    const from = Math.max(start, first - 1);
    const to = startOfAscii(view, first, end);
    return ascii(start, from) + decode(from, to) + ascii(to, end);
  };
}

/** Where the ASCII that begins at `start` ends. */
function endOfAscii(view: DataView, start: number, end: number): number {
  let at = start;
  while (at + STRIDE <= end && isAsciiStride(view, at)) at += STRIDE;
  while (at < end && view.getUint8(at) < HIGH_BIT) at++;
  return at;
}

/** Where the ASCII that goes up to `end` begins. */
function startOfAscii(view: DataView, start: number, end: number): number {
  let at = end;
  while (at - STRIDE >= start && isAsciiStride(view, at - STRIDE)) at -= STRIDE;
  while (at > start && view.getUint8(at - 1) < HIGH_BIT) at--;
  return at;
}

function isAsciiStride(view: DataView, at: number): boolean {
  return ((bitsOf16(view, at) | bitsOf16(view, at + 16)) & HIGH_BITS) === 0;
}

function bitsOf16(view: DataView, at: number): number {
  const first = view.getInt32(at, true) | view.getInt32(at + 4, true);
  return first | view.getInt32(at + 8, true) | view.getInt32(at + 12, true);
}

/**
 * Makes the function that gives some ASCII bytes as text. Rows that come in order are cut from one
 * short piece, which saves most native calls, and is all that a row which is kept holds on to.
 */
function asciiCutter(bytes: Buffer): TextOf {
  let piece = '';
  let from = 0;
  return (start, end) => {
    if (start < from || end > from + piece.length) {
      const follows = start >= from && start <= from + piece.length + LINE_END_BYTES;
      const isShort = 4 * (end - start) <= PIECE_BYTES;
      piece = bytes.toString('latin1', start, follows && isShort ? start + PIECE_BYTES : end);
      from = start;
    }
    return piece.slice(start - from, end - from);
  };
}
