/** A reverse dictionary: finds the senses that lie closest to a description. */
import { join } from 'node:path';
import { parquet } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { learnEmbedding } from './embedding.js';
import type { Sense } from './senses.js';

const [folder, description] = process.argv.slice(2);
if (!description) {
  console.error('Usage: node dist/examples/embed/search.js FOLDER DESCRIPTION');
  process.exit(2);
}

const query = learnEmbedding()(description);
const files = join(folder, 'vectors/*.parquet');
await using loader = new DataLoader({
  dataset: () => parquet<Sense & { vector: number[] }>(files),
});
let best: (Sense & { cosine: number })[] = [];
for await (const senses of loader) {
  const scored = senses.map(({ vector, ...sense }) => ({
    ...sense,
    cosine: vector.reduce((sum, value, i) => sum + value * query[i], 0),
  }));
  best = [...best, ...scored].sort((a, b) => b.cosine - a.cosine).slice(0, 5);
}
for (const { cosine, word, gloss } of best) console.log(`${cosine.toFixed(2)} ${word}: ${gloss}`);
