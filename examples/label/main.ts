/** Labels texts with a chat model. Kill it at any moment, and start it again. */
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { from, jsonl } from 'dogear/data';
import { runJob } from 'dogear/jobs';
import OpenAI from 'openai';
import { readNouns, type Text } from './nouns.js';
import { SimulatedService } from './service.js';

const PROMPT = 'Say in one word whether this is about a person, an animal, a plant or other.';
const USAGE =
  'Usage: node dist/examples/label/main.js FOLDER [--input FILES] [--rows N] [--url URL] ' +
  '[--model NAME] [--requests-per-minute N] [--retry-failed]';

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    /** JSONL with the columns `id` and `text`. The default is `rows` definitions from WordNet. */
    input: { type: 'string' },
    rows: { type: 'string', default: '2000' },
    url: { type: 'string', default: process.env.OPENAI_BASE_URL ?? '' },
    model: { type: 'string', default: 'gpt-4o-mini' },
    'requests-per-minute': { type: 'string' },
    'retry-failed': { type: 'boolean', default: false },
  },
});
if (positionals.length !== 1) {
  console.error(USAGE);
  process.exit(2);
}
const [folder] = positionals;
const { input, rows: count, url, model, 'requests-per-minute': limit } = values;

await using simulated = url ? undefined : await SimulatedService.start();
if (simulated) console.log('No --url was given, so a simulated service labels by keywords.');
const client = new OpenAI({
  baseURL: simulated?.url ?? url,
  // A local server needs no key, and the simulated one must not be sent a real one.
  apiKey: (!simulated && process.env.OPENAI_API_KEY) || 'none',
  // The job does the retrying, and needs to see each 429 to find the allowed rate.
  maxRetries: 0,
});

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

const { rows, failed, finished } = await runJob({
  dataset: () => (input ? jsonl<Text>(input) : from(readNouns(Number(count)))),
  async processRow({ id, text }, { signal }) {
    const messages = [
      { role: 'system', content: PROMPT } as const,
      { role: 'user', content: text } as const,
    ];
    const { choices } = await client.chat.completions.create({ model, messages }, { signal });
    return { id, text, label: choices[0].message.content };
  },
  idColumn: 'id',
  version: `${simulated ? 'simulated' : model}: ${PROMPT}`,
  concurrency: 64,
  callTimeoutMs: 60_000,
  rateLimit: limit ? { requestsPerMinute: Number(limit) } : undefined,
  isRowError: (error) => error.status === 400,
  maxFailedRows: 100,
  retryFailed: values['retry-failed'],
  checkpoint: join(folder, 'checkpoint'),
  output: join(folder, 'labels'),
  signal: stop.signal,
});
const rest = finished ? '' : ' Run this again for the rest.';
console.log(
  `${rows} texts are labelled in ${join(folder, 'labels')}, and ${failed} failed.${rest}`,
);
