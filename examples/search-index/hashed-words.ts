/**
 * Not a learnt embedding: a random projection of the words that a text has. Texts that share words lie
 * close together, and synonyms do not. It needs no download and no service.
 */
import { crc32 } from 'node:zlib';

const DIMENSIONS = 512;
/** How many dimensions each word adds to. */
const SPREAD = 8;

export function hashWords(text: string): number[] {
  const vector = new Array<number>(DIMENSIONS).fill(0);
  // A word's first letters stand in for its stem.
  const stems = text
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu)
    ?.map((word) => word.slice(0, 6));
  for (const stem of new Set(stems)) {
    // Rarity cannot be the weight, or an edit to one file would change the vectors of all.
    const weight = stem.length ** 2;
    for (let i = 0, bits = crc32(stem); i < SPREAD; i++) {
      bits = Math.imul(bits ^ (bits >>> 15), 0x85ebca6b) >>> 0;
      vector[(bits >>> 16) % DIMENSIONS] += bits >>> 31 ? weight : -weight;
    }
  }
  return vector;
}
