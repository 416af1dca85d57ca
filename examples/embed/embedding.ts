/**
 * A text's embedding is a random projection of its TF-IDF vector, so texts that share rare words
 * lie close together. It needs no download. A call to a model or an API would go in its place.
 */
import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { fileOf, parse } from './senses.js';

const DIMENSIONS = 256;
/** How many dimensions each word adds to. */
const SPREAD = 8;

/** A word's first letters stand in for its stem. */
function wordsOf(text: string): Set<string> {
  return new Set(
    text
      .toLowerCase()
      .match(/[a-z]+/g)
      ?.map((word) => word.slice(0, 6)),
  );
}

/** Learns from the glosses of the verbs how common each word is, and gives the embedding. */
export function learnEmbedding(): (text: string) => Float32Array {
  const senses = readFileSync(fileOf('verb'), 'utf8').split('\n').flatMap(parse);
  const counts = new Map<string, number>();
  for (const { gloss } of senses) {
    for (const word of wordsOf(gloss)) counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return (text) => {
    const vector = new Float32Array(DIMENSIONS);
    for (const word of wordsOf(text)) {
      const weight = Math.log(senses.length / (1 + (counts.get(word) ?? 0)));
      for (let i = 0, bits = crc32(word); i < SPREAD; i++) {
        bits = Math.imul(bits ^ (bits >>> 15), 0x85ebca6b) >>> 0;
        vector[(bits >>> 16) % DIMENSIONS] += bits >>> 31 ? weight : -weight;
      }
    }
    const length = Math.hypot(...vector) || 1;
    return vector.map((value) => value / length);
  };
}
