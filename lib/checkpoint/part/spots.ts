/** The four-byte words in which two arrays of one length differ. */

const WORD_BYTES = 4;
const PAIR_BYTES = 8;
/** Long enough to hide the cost of a native compare, which passes over a block with no change. */
const BLOCK_WORDS = 16 * 1024;
/** A run costs two words, so a gap of that many is not worth a new one. */
const LONGEST_GAP = 2;

export interface Spots {
  /** The start and the end of each run of words, in turn. */
  runs: Uint32Array;
  /** The new words of all runs. */
  words: Int32Array;
}

export function isWholeWords({ byteOffset, length }: Buffer): boolean {
  return byteOffset % PAIR_BYTES === 0 && length % WORD_BYTES === 0;
}

/** Both must pass `isWholeWords`. */
export function findSpots(before: Buffer, after: Buffer): Spots {
  const [old, now] = [wordsOf(before), wordsOf(after)];
  const [oldPairs, nowPairs] = [pairsOf(before), pairsOf(after)];
  const runs: number[] = [];
  for (let start = 0; start < now.length; start += BLOCK_WORDS) {
    const end = Math.min(start + BLOCK_WORDS, now.length);
    const [from, to] = [start * WORD_BYTES, end * WORD_BYTES];
    if (before.compare(after, from, to, from, to) === 0) continue;
    for (let pair = start / 2; 2 * pair < end; pair++) {
      pair = skipEqual(oldPairs, nowPairs, pair, end >>> 1);
      for (let at = 2 * pair; at < Math.min(2 * pair + 2, end); at++) {
        if (old[at] === now[at]) continue;
        const extendsRun = runs.length > 0 && at - runs[runs.length - 1] <= LONGEST_GAP;
        if (extendsRun) runs[runs.length - 1] = at + 1;
        else runs.push(at, at + 1);
      }
    }
  }
  const words = new Int32Array(runs.reduce((sum, at, i) => (i % 2 ? sum + at : sum - at), 0));
  for (let i = 0, count = 0; i < runs.length; i += 2) {
    for (let at = runs[i]; at < runs[i + 1]; at++) words[count++] = now[at];
  }
  return { runs: new Uint32Array(runs), words };
}

/** Returns whether the spots lie within the array. */
export function applySpots(target: Buffer, { runs, words }: Spots): boolean {
  const held = wordsOf(target);
  if (runs[runs.length - 1] > held.length) return false;
  for (let i = 0, count = 0; i < runs.length; i += 2) {
    for (let at = runs[i]; at < runs[i + 1]; at++) held[at] = words[count++];
  }
  return true;
}

/** The first pair of words from `at` on that differs, or `end`. Pairs take half the time of words. */
function skipEqual(a: BigInt64Array, b: BigInt64Array, at: number, end: number): number {
  for (; at + 4 <= end; at += 4) {
    if (a[at] !== b[at] || a[at + 1] !== b[at + 1]) break;
    if (a[at + 2] !== b[at + 2] || a[at + 3] !== b[at + 3]) break;
  }
  while (at < end && a[at] === b[at]) at++;
  return at;
}

function pairsOf({ buffer, byteOffset, length }: Buffer): BigInt64Array {
  return new BigInt64Array(buffer, byteOffset, Math.floor(length / PAIR_BYTES));
}

function wordsOf({ buffer, byteOffset, length }: Buffer): Int32Array {
  return new Int32Array(buffer, byteOffset, Math.floor(length / WORD_BYTES));
}
