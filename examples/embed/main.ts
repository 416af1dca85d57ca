/** Embeds WordNet. Kill it at any moment and start it again, or with more parts of speech. */
import { join } from 'node:path';
import { runJob } from '../../lib/jobs/index.js';
import { learnEmbedding } from './embedding.js';
import dataset, { PARTS_OF_SPEECH } from './senses.js';

const [folder, ...parts] = process.argv.slice(2);
if (!folder || !parts.every((part) => PARTS_OF_SPEECH.includes(part))) {
  console.error(`Usage: node dist/examples/embed/main.js FOLDER [${PARTS_OF_SPEECH.join('] [')}]`);
  process.exit(2);
}

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

const embed = learnEmbedding();
const { rows, finished } = await runJob({
  dataset,
  args: parts.length > 0 ? parts : PARTS_OF_SPEECH,
  batchSize: 128,
  process: (senses) =>
    senses.map((sense) => ({ ...sense, vector: embed(`${sense.word} ${sense.gloss}`) })),
  idColumn: 'id',
  checkpoint: join(folder, 'checkpoint'),
  output: join(folder, 'vectors'),
  format: 'parquet',
  commitEveryMs: 1000,
  signal: stop.signal,
});
console.log(`${rows} senses are embedded.${finished ? '' : ' Run this again for the rest.'}`);
