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
  MILLISECONDS,
} from '../options.js';
import { integer, oneOf, type Rule } from '../options.js';
import { readRank } from '../rank.js';
import type { Location } from '../storage/location.js';
import { A_SCHEMA, type Schema } from './formats/schema.js';
import { A_COLUMN } from './ledger/id.js';
import type { JobProgress } from './progress.js';
import type { Sink } from './sinks/sink.js';

/**
 * What a call gets beside its row.
 *
 * @example
 * processRow: (row, { signal }) => client.embeddings.create({ model, input: row.text }, { signal })
 */
export interface CallContext {
  /** Aborts once the call has taken `callTimeoutMs`. The job's own `signal` does not abort it. */
  readonly signal: AbortSignal;
  /** Counts the calls for this row or batch in this run, from 1. */
  readonly attempt: number;
}

/**
 * The most that a whole job may ask of a service, over all its ranks. Calls are spaced evenly.
 *
 * @example
 * rateLimit: { requestsPerMinute: 500, tokensPerMinute: 200_000, tokens: (row) => row.text.length / 4 }
 */
export interface RateLimit<Row = unknown> {
  /** By default there is no limit. */
  requestsPerMinute?: number;
  /** By default there is no limit. It needs `tokens`. */
  tokensPerMinute?: number;
  /** Estimates what a row counts for. Anything but a finite number throws `INVALID_ARGUMENT`. */
  tokens?: (row: Row) => number;
}

/** A job has one of the two functions. */
type Work<Row> =
  | {
      /**
       * Gives the results of a batch, as many as it likes. It runs at least once for each row, and
       * gets its second argument only when `callTimeoutMs` is set.
       */
      process: (rows: Row[], call: CallContext) => unknown;
      processRow?: undefined;
    }
  | {
      /** Gives a row's result: `undefined` for none, and an array of objects for several. */
      processRow: (row: Row, call: CallContext) => unknown;
      process?: undefined;
    };

interface OwnOptions<Row> {
  /** Where the job keeps its position. It needs a folder of its own. */
  checkpoint: Location;
  /** Where each result is published once. Without it, `process` does the writing. */
  output?: Location;
  /** Gets the results in place of `output`. A write that fails is retried as a call is. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the sink says what it takes
  sink?: Sink<any>;
  /**
   * Has each run make the sink match the input: a row is processed when this gives something else
   * than when it was last written. It needs `idColumn` and `sink`.
   */
  versionOf?: (row: Row) => string | number | bigint | Date | Uint8Array;
  /** With `versionOf`, lets an input without rows remove all results. The default is `false`. */
  allowEmptyInput?: boolean;
  /** The default is `'jsonl'`. */
  format?: 'jsonl' | 'parquet';
  /** The types of Parquet columns. Those that it leaves out are taken from the first results. */
  schema?: Schema;
  /** The most calls at a time, on each rank. The default is 1. */
  concurrency?: number;
  /**
   * With `false`, no batch waits for another, and results come in any order. The default is `true`
   * for `process`. `processRow` is never ordered.
   */
  ordered?: boolean;
  /** Fails a call that takes longer. The default is ten minutes for `processRow`, else no limit. */
  callTimeoutMs?: number;
  rateLimit?: RateLimit<Row>;
  /**
   * Names what the calls do, such as their prompt. A run with another version is refused,
   * but with `versionOf` it processes every row again.
   */
  version?: string;
  /** Tries the rows in `failed/` again, into the same output. The default is `false`. */
  retryFailed?: boolean;
  /** The default is 5,000. */
  commitEveryMs?: number;
  /** How often a call that fails is tried again. The default is 3. */
  retries?: number;
  /** The pause before the first retry. It doubles each time, up to a minute. The default is 500. */
  retryDelayMs?: number;
  /** How many rows may be set aside in `failed/`, over all runs and ranks. The default is 0. */
  maxFailedRows?: number;
  /**
   * Stops an unordered job, blaming no row, once so many have failed with no success after them, as
   * when an account is blocked. The default is 50.
   */
  maxFailedInARow?: number;
  /** How long calls may fail or be refused with no success. The default is 15 minutes. */
  stallTimeoutMs?: number;
  /**
   * Whether an error is the fault of a row, and so would come again. Such an error is not retried.
   * In an ordered job no other error then sets a row aside.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in a promise's catch
  isRowError?: (error: any) => boolean;
  /** Resumes by the rows' ids and not by position, so that the input may change between runs. */
  idColumn?: string;
  /** Where the ids of finished rows are kept. The default is `ledger/` under `checkpoint`. */
  ledger?: Location;
  /** How many rows the input has, for the time left. By default the loader estimates it. */
  total?: number;
  /** Whether rank 0 shows its progress on stderr. By default it does, unless `onProgress` is set. */
  progress?: boolean;
  /** Is called when rows have finished, and after each commit. */
  onProgress?: (progress: JobProgress) => void;
  /** How long a rank waits for one that is late. The default is ten minutes. */
  rankTimeoutMs?: number;
  /** Finishes the calls in flight, commits, and makes the job return `finished: false`. */
  signal?: AbortSignal;
}

/**
 * The options of `runJob`: its own, and those of a `DataLoader` but `dropLast`.
 *
 * @example
 * const options: JobOptions<Row> = { dataset, processRow, checkpoint: 'runs/7', output: 'labels' };
 */
export type JobOptions<Row = unknown, Args = unknown> = LoaderOptions<Row, Args> &
  OwnOptions<Row> &
  Work<Row> & { dropLast?: never };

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
