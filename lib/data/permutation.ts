import { fold, type RandomKey } from './random.js';

const ROUNDS = 8;
/** On a smaller grid, the rounds would favour some orders. */
const SMALLEST_SIDE = 32;

/**
 * A seeded order of the integers below `length`, in constant time and memory. It is a Feistel
 * network on a square grid, run again on any result that falls past `length`. Stored loader states
 * rely on the order, so it may never change.
 */
export function permutation(key: RandomKey, length: number): (position: number) => number {
  const side = Math.max(SMALLEST_SIDE, Math.floor(Math.sqrt(length)) + 1);
  const roundKeys = Array.from({ length: ROUNDS }, (_, round) => fold(key, round)[0]);
  return (position) => {
    let right = position % side;
    let left = (position - right) / side;
    do {
      for (const roundKey of roundKeys) {
        const mixed = (left + scramble(right ^ roundKey)) % side;
        left = right;
        right = mixed;
      }
    } while (left * side + right >= length);
    return left * side + right;
  };
}

/** Lets each bit of a word change each of the 30 bits of the result. */
function scramble(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x7feb352d);
  word = Math.imul(word ^ (word >>> 15), 0x846ca68b);
  return (word ^ (word >>> 16)) >>> 2;
}
