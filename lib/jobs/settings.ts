/** Checks a job's options, and fills in their defaults. */
import { A_LOCATION } from '../checkpoint/options.js';
import { DogearError } from '../errors.js';
import type { LoaderOptions } from '../loader/index.js';
import { LOADER_RULES, readSettings as checkLoaderOptions } from '../loader/settings.js';
import {
  A_BOOLEAN,
  A_FUNCTION,
  ANYTHING,
  checkArgument,
  checkOptions,
  integer,
  MILLISECONDS,
  oneOf,
  type Rule,
} from '../options.js';
import { readRank } from '../rank.js';
import { A_SCHEMA } from './formats/schema.js';
import { A_COLUMN } from './ledger/id.js';
import type { JobOptions, OwnOptions, Work } from './options.js';

const DEFAULTS = {
  format: 'jsonl' as 'jsonl' | 'parquet',
  concurrency: 1,
  ordered: true,
  commitEveryMs: 5000,
  retries: 3,
  retryDelayMs: 500,
  maxFailedRows: 0,
  maxFailedInARow: 50,
  stallTimeoutMs: 900_000,
  rankTimeoutMs: 600_000,
};

const ROW_DEFAULTS = { ordered: false, callTimeoutMs: 600_000 };

export type JobSettings = OwnOptions<unknown> &
  Work<unknown> &
  typeof DEFAULTS & {
    ordered: boolean;
    rank: number;
    worldSize: number;
    batchSize: number;
    loader: LoaderOptions;
  };

function orInfinity([expected, test]: Rule): Rule {
  return [`${expected}, or Infinity`, (value) => value === Infinity || test(value)];
}

const A_LIMIT = orInfinity(integer(0));

const A_RATE: Rule = ['a number above 0', (value) => typeof value === 'number' && value > 0];
const RATE_RULES = { requestsPerMinute: A_RATE, tokensPerMinute: A_RATE, tokens: A_FUNCTION };

const OWN_RULES: Record<keyof (OwnOptions<unknown> & Work<unknown>), Rule> = {
  process: A_FUNCTION,
  processRow: A_FUNCTION,
  checkpoint: A_LOCATION,
  output: A_LOCATION,
  sink: ['an object with a method write', (value) => typeof Object(value).write === 'function'],
  versionOf: A_FUNCTION,
  allowEmptyInput: A_BOOLEAN,
  format: oneOf('jsonl', 'parquet'),
  schema: A_SCHEMA,
  concurrency: integer(1),
  ordered: A_BOOLEAN,
  callTimeoutMs: MILLISECONDS,
  rateLimit: ANYTHING,
  version: ['a string that is not empty', (value) => typeof value === 'string' && value !== ''],
  retryFailed: A_BOOLEAN,
  commitEveryMs: MILLISECONDS,
  retries: A_LIMIT,
  retryDelayMs: integer(0, 3_600_000),
  maxFailedRows: A_LIMIT,
  maxFailedInARow: orInfinity(integer(1)),
  stallTimeoutMs: MILLISECONDS,
  isRowError: A_FUNCTION,
  idColumn: A_COLUMN,
  ledger: A_LOCATION,
  total: integer(0),
  progress: A_BOOLEAN,
  onProgress: A_FUNCTION,
  rankTimeoutMs: MILLISECONDS,
  signal: LOADER_RULES.signal,
};

const RULES = Object.fromEntries(
  Object.entries({ ...LOADER_RULES, ...OWN_RULES }).filter(([name]) => name !== 'dropLast'),
) as Record<keyof JobOptions, Rule>;

/** Refuses what it can before anything is written, and before a running copy is fenced. */
export function readSettings(options: JobOptions): JobSettings {
  checkOptions('runJob', options, RULES);
  checkCalls(options);
  checkArgument('runJob', 'checkpoint', options.checkpoint, A_LOCATION);
  const { output, format, schema, ledger, idColumn, sink, versionOf } = options;
  if (sink && output !== undefined) refuse('runJob takes either output or sink; found both.');
  if (versionOf && !(sink && idColumn)) refuseWithout('versionOf', 'idColumn and sink');
  if (options.allowEmptyInput && !versionOf) refuseWithout('allowEmptyInput', 'versionOf');
  if (format && output === undefined) refuseWithout('format', 'output');
  if (schema && format !== 'parquet') refuseWithout('schema', "format: 'parquet'");
  if (ledger !== undefined && !idColumn) refuseWithout('ledger', 'idColumn');

  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const own = Object.fromEntries(given.filter(([name]) => name in OWN_RULES));
  const loader = Object.fromEntries(given.filter(([name]) => !(name in OWN_RULES)));
  const { batchSize } = checkLoaderOptions(loader as unknown as LoaderOptions);
  const defaults = { ...DEFAULTS, ...(options.processRow && ROW_DEFAULTS) };
  return { ...defaults, ...own, ...readRank(options), batchSize, loader } as unknown as JobSettings;
}

function checkCalls(options: JobOptions): void {
  const { process, processRow, ordered = !processRow, rateLimit } = options;
  if (!process === !processRow) {
    const found = processRow ? 'both' : 'neither';
    refuse(`runJob takes either process, for batches, or processRow; found ${found}.`);
  }
  if (processRow && ordered) refuse('processRow is never ordered. Use process to keep the order.');
  if (ordered && options.maxFailedInARow !== undefined) {
    refuseWithout('maxFailedInARow', 'processRow or ordered: false');
  }
  if (rateLimit === undefined) return;
  checkOptions("runJob's rateLimit", rateLimit, RATE_RULES);
  const { tokens, tokensPerMinute } = rateLimit;
  if (tokensPerMinute && !tokens) refuseWithout('rateLimit.tokensPerMinute', 'rateLimit.tokens');
  if (tokens && !tokensPerMinute) refuseWithout('rateLimit.tokens', 'rateLimit.tokensPerMinute');
}

function refuseWithout(option: string, needed: string): never {
  refuse(`runJob takes ${option} only with ${needed}. Add that, or leave ${option} out.`);
}

function refuse(message: string): never {
  throw new DogearError('INVALID_ARGUMENT', message);
}
