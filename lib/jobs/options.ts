import { A_LOCATION } from '../checkpoint/options.js';
import { DogearError } from '../errors.js';
import type { LoaderOptions } from '../loader/index.js';
import { LOADER_RULES, readSettings as checkLoaderOptions } from '../loader/settings.js';
import { A_BOOLEAN, A_FUNCTION, checkArgument, checkOptions, MILLISECONDS } from '../options.js';
import { integer, oneOf, type Rule } from '../options.js';
import { readRank } from '../rank.js';
import type { Location } from '../storage/location.js';
import { A_SCHEMA, type Schema } from './formats/schema.js';
import { A_COLUMN } from './ledger/id.js';
import type { JobProgress } from './progress.js';

interface OwnOptions<Row> {
  /** Gives the results of a batch, as many as it likes. It runs at least once for each row. */
  process: (rows: Row[]) => unknown;
  /** Where the job keeps its position. It needs a folder of its own. */
  checkpoint: Location;
  /** Where each result is published once. Without it, `process` does the writing. */
  output?: Location;
  /** The default is `'jsonl'`. */
  format?: 'jsonl' | 'parquet';
  /** The types of Parquet columns. Those that it leaves out are taken from the first results. */
  schema?: Schema;
  /** The most calls of `process` at a time, on each rank. The default is 1. */
  concurrency?: number;
  /** The default is 5,000. */
  commitEveryMs?: number;
  /** How often a batch that fails is tried again. The default is 3. */
  retries?: number;
  /** The pause before the first retry. It doubles each time, up to a minute. The default is 500. */
  retryDelayMs?: number;
  /** How many rows may be set aside in `failed/`, over all runs and ranks. The default is 0. */
  maxFailedRows?: number;
  /**
   * Whether an error of `process` is the fault of a row, and so would come again. No other error then
   * sets a row aside. By default the job finds out, by further calls.
   */
  isRowError?: (error: unknown) => boolean;
  /** Resumes by the rows' ids and not by position, so that the input may change between runs. */
  idColumn?: string;
  /** Where the ids of finished rows are kept. The default is `ledger/` under `checkpoint`. */
  ledger?: Location;
  /** How many rows the input has, for the time left. By default the loader estimates it. */
  total?: number;
  /** Whether rank 0 shows its progress on stderr. By default it does, unless `onProgress` is set. */
  progress?: boolean;
  /** Is called when batches have finished, and after each commit. */
  onProgress?: (progress: JobProgress) => void;
  /** How long a rank waits for one that is late. The default is ten minutes. */
  rankTimeoutMs?: number;
  /** Finishes the batches in flight, commits, and makes the job return `finished: false`. */
  signal?: AbortSignal;
}

export type JobOptions<Row = unknown, Args = unknown> = LoaderOptions<Row, Args> &
  OwnOptions<Row> & { dropLast?: never };

const DEFAULTS = {
  format: 'jsonl' as 'jsonl' | 'parquet',
  concurrency: 1,
  commitEveryMs: 5000,
  retries: 3,
  retryDelayMs: 500,
  maxFailedRows: 0,
  rankTimeoutMs: 600_000,
};

export type Settings = OwnOptions<unknown> &
  typeof DEFAULTS & { rank: number; worldSize: number; batchSize: number; loader: LoaderOptions };

const [count, isCount] = integer(0);
const A_LIMIT: Rule = [`${count}, or Infinity`, (value) => value === Infinity || isCount(value)];

const OWN_RULES: Record<keyof OwnOptions<unknown>, Rule> = {
  process: A_FUNCTION,
  checkpoint: A_LOCATION,
  output: A_LOCATION,
  format: oneOf('jsonl', 'parquet'),
  schema: A_SCHEMA,
  concurrency: integer(1),
  commitEveryMs: MILLISECONDS,
  retries: A_LIMIT,
  retryDelayMs: integer(0, 3_600_000),
  maxFailedRows: A_LIMIT,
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
export function readSettings(options: JobOptions): Settings {
  checkOptions('runJob', options, RULES);
  checkArgument('runJob', 'process', options.process, A_FUNCTION);
  checkArgument('runJob', 'checkpoint', options.checkpoint, A_LOCATION);
  const { output, format, schema, ledger, idColumn } = options;
  if (format && output === undefined) refuseWithout('format', 'output');
  if (schema && format !== 'parquet') refuseWithout('schema', "format: 'parquet'");
  if (ledger !== undefined && !idColumn) refuseWithout('ledger', 'idColumn');

  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const own = Object.fromEntries(given.filter(([name]) => name in OWN_RULES));
  const loader = Object.fromEntries(given.filter(([name]) => !(name in OWN_RULES)));
  const { batchSize } = checkLoaderOptions(loader as unknown as LoaderOptions);
  return { ...DEFAULTS, ...own, ...readRank(options), batchSize, loader } as unknown as Settings;
}

function refuseWithout(option: string, needed: string): never {
  const message = `runJob takes ${option} only with ${needed}. Add that, or leave ${option} out.`;
  throw new DogearError('INVALID_ARGUMENT', message);
}
