/** One process that labels rows through the `openai` SDK: a rank of a job, or a hand-written script. */
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import OpenAI from 'openai';
import PQueue from 'p-queue';
import pRetry from 'p-retry';
import { tokensOf } from '../../examples/label/service.js';
import { jsonl } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';

export interface Assignment {
  program: 'runJob' | 'p-queue';
  url: string;
  input: string;
  folder: string;
  rank: number;
  worldSize: number;
  /** What the service allows, if the program is told. A script can only count rows. */
  limit?: { requestsPerMinute: number; tokensPerMinute: number; rowsPerSecond: number };
}

interface Row {
  id: number;
  text: string;
}

const [concurrency, timeoutMs] = [32, 4000];
const { program, url, input, folder, limit, ...ranks }: Assignment = JSON.parse(process.argv[2]);
const client = new OpenAI({ baseURL: url, apiKey: 'none', maxRetries: 0 });
const isRowError = (error: unknown): boolean => error instanceof OpenAI.BadRequestError;

async function label({ id, text }: Row, { signal }: { signal: AbortSignal }): Promise<object> {
  const messages = [{ role: 'user', content: text } as const];
  const { choices } = await client.chat.completions.create({ model: 'any', messages }, { signal });
  return { id, label: choices[0].message.content };
}

async function job(): Promise<void> {
  const stop = new AbortController();
  process.once('SIGTERM', () => stop.abort());
  await runJob({
    ...{ dataset: () => jsonl<Row>(input), processRow: label, isRowError, ...ranks },
    ...{ concurrency, callTimeoutMs: timeoutMs, maxFailedRows: Infinity, progress: false },
    rateLimit: limit && {
      requestsPerMinute: limit.requestsPerMinute,
      tokensPerMinute: limit.tokensPerMinute,
      tokens: ({ text }: Row) => tokensOf(text),
    },
    checkpoint: join(folder, 'checkpoint'),
    output: join(folder, 'output'),
    signal: stop.signal,
  });
}

/** Appends each result at once, which survives a kill though not a power cut. */
async function script(): Promise<void> {
  const read = (path: string): Row[] =>
    existsSync(path)
      ? readFileSync(path, 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : [];
  mkdirSync(join(folder, 'output'), { recursive: true });
  const output = join(folder, 'output', 'labels.jsonl');
  const done = new Set(read(output).map(({ id }) => id));
  const pace = limit && { interval: 100, intervalCap: Math.round(limit.rowsPerSecond / 10) };
  const queue = new PQueue({ concurrency, ...pace });
  const attempt = (row: Row): Promise<object> =>
    pRetry(() => label(row, { signal: AbortSignal.timeout(timeoutMs) }), {
      retries: 10,
      shouldRetry: ({ error }) => !isRowError(error),
    });
  for (const row of read(input).filter(({ id }) => !done.has(id))) {
    void queue
      .add(async () => appendFileSync(output, `${JSON.stringify(await attempt(row))}\n`))
      .catch(() => {});
  }
  await queue.onIdle();
}

await (program === 'runJob' ? job() : script());
