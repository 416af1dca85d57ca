/** Keeps a search index in step with a folder of Markdown. Edit the files, and run it again. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { wholeFiles } from 'dogear/data';
import { postgresSink, runJob } from 'dogear/jobs';
import OpenAI from 'openai';
import { toChunks } from './chunks.js';
import { idOf, openDatabase } from './database.js';
import { hashWords } from './hashed-words.js';

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    files: { type: 'string', default: 'docs/**/*.md' },
    search: { type: 'string' },
    url: { type: 'string', default: process.env.OPENAI_BASE_URL ?? '' },
    model: { type: 'string', default: 'text-embedding-3-small' },
  },
});
if (positionals.length !== 1) {
  const flags = "[--files 'GLOB'] [--search TEXT] [--url URL] [--model NAME]";
  console.error(`Usage: node dist/examples/search-index/main.js FOLDER ${flags}`);
  process.exit(2);
}
const [folder] = positionals;
const { files, search, url, model } = values;

// The job does the retrying, and needs to see each 429. A local server needs no key.
const apiKey = process.env.OPENAI_API_KEY || 'none';
const client = url ? new OpenAI({ baseURL: url, apiKey, maxRetries: 0 }) : undefined;
if (!client) console.log('No --url was given, so the vectors are hashed words.');

async function embed(input: string[], signal?: AbortSignal): Promise<number[][]> {
  if (!client || input.length === 0) return input.map(hashWords);
  const request = { model, input, encoding_format: 'float' } as const;
  const { data } = await client.embeddings.create(request, { signal });
  return data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
}

const pool = await openDatabase(join(folder, 'database'));
const checkpoint = join(folder, 'checkpoints', await idOf(pool));
const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

const { changes, failed, finished } = await runJob({
  dataset: () => wholeFiles(files),
  idColumn: 'path',
  versionOf: ({ bytes }) => createHash('sha256').update(bytes).digest('base64'),
  // Another model makes every file a changed one.
  version: client ? model : 'hashed words',
  async processRow({ path, bytes }, { signal }) {
    const texts = toChunks(new TextDecoder().decode(bytes));
    const vectors = await embed(texts, signal);
    return texts.map((text, number) => ({ path, number, text, embedding: vectors[number] }));
  },
  sink: postgresSink(pool, async (client, { results, stale }) => {
    await client.query('DELETE FROM chunks WHERE path = ANY($1)', [stale]);
    const insert = 'INSERT INTO chunks SELECT * FROM json_populate_recordset(NULL::chunks, $1)';
    await client.query(insert, [JSON.stringify(results)]);
  }),
  concurrency: 16,
  // A file that the service refuses keeps its old chunks, and each run tries it again.
  isRowError: (error) => error instanceof OpenAI.BadRequestError,
  maxFailedRows: 100,
  checkpoint,
  signal: stop.signal,
});
const {
  new: added,
  changed,
  unchanged,
  removed,
} = changes ?? { new: 0, changed: 0, unchanged: 0, removed: 0 };
console.log(
  `${added} new, ${changed} changed, ${unchanged} unchanged and ${removed} removed files.`,
);
if (failed > 0) console.log(`${failed} file(s) failed. See ${join(checkpoint, 'failed')}.`);
if (!finished) console.log('Stopped. Run this again for the rest.');

if (search && finished) {
  const nearest = 'SELECT path, text FROM chunks ORDER BY embedding <=> $1 LIMIT 3';
  const { rows } = await pool.query(nearest, [JSON.stringify((await embed([search]))[0])]);
  for (const { path, text } of rows)
    console.log(JSON.stringify(path), JSON.stringify(text.slice(0, 70)));
}
await pool.end();
