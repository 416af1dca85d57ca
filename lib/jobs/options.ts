import type { LoaderOptions } from '../loader/index.js';
import type { Location } from '../storage/location.js';
import type { Schema } from './formats/schema.js';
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
 * The most that a whole job may ask of a service. Calls are spaced evenly, and the ranks that still
 * have work share the limit equally.
 *
 * @example
 * rateLimit: { requestsPerMinute: 500, tokensPerMinute: 200_000, tokens: (row) => row.text.length / 4 }
 */
export interface RateLimit<Row = unknown> {
  /** By default there is no limit. */
  requestsPerMinute?: number;
  /** By default there is no limit. It needs `tokens`. A row above it gets a minute to itself. */
  tokensPerMinute?: number;
  /**
   * Estimates what a row counts for, with its answer if the service counts that. Anything but a
   * finite number from 0 up throws `INVALID_ARGUMENT`.
   */
  tokens?: (row: Row) => number;
}

/** A job has one of the two functions. */
export type Work<Row> =
  | {
      /**
       * Gives an array of any number of results for a batch, or a promise of one. Promises inside
       * the array are an `INVALID_RESULT`. It runs at least once for each row, on fresh copies, and
       * gets its second argument only when `callTimeoutMs` is set.
       */
      process: (rows: Row[], call: CallContext) => unknown;
      processRow?: undefined;
    }
  | {
      /**
       * Gives a row's result, or a promise of it: `undefined` for none, and an array of objects for
       * several. It runs at least once for each row, on a fresh copy.
       */
      processRow: (row: Row, call: CallContext) => unknown;
      process?: undefined;
    };

export interface OwnOptions<Row> {
  /**
   * Where the job keeps its position: a path, a URL or a `Storage`. It needs a folder of its own.
   */
  checkpoint: Location;
  /**
   * The folder where each result is published once. Without it or `sink`, the calls do the writing.
   * Files there that the checkpoint does not know throw `OUTPUT_EXISTS`, unless their names start
   * with `.` or `_`. Files may be moved away once `runJob` has returned, and later runs then warn
   * with `OUTPUT_MISSING`.
   */
  output?: Location;
  /**
   * Gets the results in place of `output`. Failed rows then go to `failed/` under the checkpoint.
   * Commits wait in its `staging/`, which must be kept: one that is gone counts as written.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the sink says what it takes
  sink?: Sink<any>;
  /**
   * Has each run make the sink match the input. A row is processed when this gives something else
   * than when it was last written, so an edit that is reverted is written again. A version counts
   * as written once the sink's `write` has resolved. It needs `idColumn` and `sink`, from the job's
   * first run on, and may not give a promise. A `ledger` that is given must be empty at that run.
   *
   * The results of rows that are gone are removed only by a run that has read all its input. A run
   * that skipped a broken row, or whose ranks found different files, removes none and warns with
   * `NOTHING_REMOVED`. With rows that are not from files, have all ranks read one snapshot.
   *
   * Each rank holds the ids and versions outside the heap, in about 25 bytes more than their text,
   * and up to 4 GiB in all. A version of over 80 characters is kept as a hash. With several ranks,
   * rank 0 also holds the ids that the run has read.
   */
  versionOf?: (row: Row) => string | number | bigint | Date | Uint8Array;
  /**
   * With `versionOf`, lets an input without rows remove all results, where it would otherwise throw
   * `EMPTY_INPUT`. The default is `false`. A file pattern that matches nothing still throws
   * `NO_FILES`, so give `from([])` for that.
   */
  allowEmptyInput?: boolean;
  /**
   * The format of the files in `output`. It may not change between runs. The default is `'jsonl'`.
   */
  format?: 'jsonl' | 'parquet';
  /**
   * The types of Parquet columns. Those that it leaves out are taken from the results in the first
   * file. A later run may declare further columns, and then warns with `COLUMNS_ADDED`.
   */
  schema?: Schema;
  /** The most calls at a time, on each rank. They run on the calling thread. The default is 1. */
  concurrency?: number;
  /**
   * Whether each rank's results keep the order of its rows. The default is `true` for `process`.
   * `processRow` is never ordered.
   *
   * When ordered, other batches run ahead of a slow one by at most 16 × `concurrency` batches or 64
   * MiB. A kill repeats what finished since the last commit, and the batches beyond an unfinished
   * one. A clean stop repeats those beyond one that was waiting for a retry.
   *
   * When unordered, no batch waits for another. A kill repeats the calls in flight and those of the
   * last half second (on S3, a second and a request). A clean stop repeats no finished call.
   */
  ordered?: boolean;
  /**
   * Fails a call that takes longer with `CALL_TIMED_OUT`, aborts its `signal`, and drops what it
   * gives later. `isRowError` and `failed/` see that error. The default is ten minutes for
   * `processRow`, and no limit for `process`.
   */
  callTimeoutMs?: number;
  /** How fast calls may begin, over all ranks. By default only the service's refusals slow them. */
  rateLimit?: RateLimit<Row>;
  /**
   * Names what the calls do, such as their prompt. A run with another version, or with none, throws
   * `WRONG_JOB`. With `versionOf` it processes every row again instead.
   */
  version?: string;
  /**
   * Tries the rows in `failed/` again, into the same output, even if the job has finished. The
   * default is `false`. When the run ends, `failed/` holds only the rows that still fail. Those
   * count toward neither `maxFailedRows` nor `maxFailedInARow` again.
   *
   * With `idColumn` the rows are taken from the input, and otherwise from their records. Records of
   * release 0.1 have no exact copy of their rows, so without `idColumn` they are refused. Run
   * another job over those files.
   */
  retryFailed?: boolean;
  /**
   * The time from the start of one commit to that of the next. A longer one gives fewer and larger
   * files. A sink gets a commit sooner once 2 MiB of results wait for it. The default is 5,000.
   */
  commitEveryMs?: number;
  /**
   * How often a call, or a write to the sink, is tried again when it fails. It may be `Infinity`.
   * The default is 3. In an unordered job a failure spends a retry only if a call that began after
   * it has succeeded.
   */
  retries?: number;
  /**
   * The pause before the first retry. It doubles each time, up to a minute, and chance adds up to a
   * quarter to a call's. The default is 500.
   */
  retryDelayMs?: number;
  /**
   * How many rows may be set aside in `failed/`, over all runs and ranks. One more throws
   * `TOO_MANY_FAILURES`. It may be `Infinity`. The default is 0.
   */
  maxFailedRows?: number;
  /**
   * Stops an unordered job with `TOO_MANY_FAILURES`, and sets none of them aside, once so many rows
   * have failed with no success after them, as when an account is blocked. It may be `Infinity`.
   * The default is 50.
   */
  maxFailedInARow?: number;
  /**
   * How long calls may fail or be refused with no success, before an unordered job throws
   * `NO_PROGRESS`. An ordered job waits out `Retry-After` for this long. A sink's `write` that
   * takes longer stops any job with `SINK_FAILED`. The default is 15 minutes.
   */
  stallTimeoutMs?: number;
  /**
   * Whether an error is the fault of a row, and so would come again. Such an error is not retried,
   * and sets its row aside. An unordered job does not ask it about a rate limit. In an ordered job
   * no other error then sets a row aside: the row gets ten more rounds of retries, and the job
   * stops.
   *
   * Without it, an ordered job finds out by further calls. It sets a row aside only if all this
   * holds:
   * - The row fails twelve more times, while a good row succeeds before, between and after.
   * - Later rows succeed, and then the row fails once more. If no later rows can run, the job stops
   *   when twelve or more rows have failed and they are over four in five.
   * - The error is no rate limit: its `status`, `statusCode` or `code` is not 429, it has no
   *   `Retry-After`, and if it has no HTTP status it does not say "rate limit" or "too many
   *   requests".
   *
   * So an ordered job needs it where nearly all rows of a long stretch are bad, or the good row has
   * turned bad. It is also the only sure way where over a tenth of the rows, or several batches
   * running, need no service, and where `process` skips what it has done before.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in a promise's catch
  isRowError?: (error: any) => boolean;
  /**
   * Resumes by the ids in this column and not by position, so that the input may change between
   * runs. Each run reads the whole input. Set it from the job's first run on. A row without an id
   * throws `MISSING_ID`, and an id that comes twice in one run `DUPLICATE_ID`.
   *
   * Each rank holds the ledger and the ids that it has read in memory, and rank 0 those of all
   * ranks. An integer takes 11 to 21 bytes, and strings are on the heap.
   */
  idColumn?: string;
  /**
   * Where the ids of finished rows are kept. The default is `ledger/` under `checkpoint`. Only one
   * job at a time should use it, since each reads it only at its start. A job merges its own files
   * there once there are 16, and leaves other writers' files alone.
   *
   * It may be a folder of Ray Data's row checkpoints, but Ray Data by default deletes that when it
   * succeeds. A ledger with fewer ids than the job has finished rows throws `DAMAGED_LEDGER`.
   */
  ledger?: Location;
  /**
   * How many rows the input has, for the progress bar and the time left. By default an indexed
   * dataset knows it, and for files and `from` it is estimated from the share that has been read.
   * Give it for an iterable, a `paged` source, or a pipeline with `mix` or `take`.
   */
  total?: number;
  /**
   * Whether rank 0 shows its progress on stderr: as a bar on a terminal, and elsewhere as a line
   * every 30 seconds. By default it does, unless `onProgress` is set.
   */
  progress?: boolean;
  /** Is called when rows have finished, and after each commit. If it throws, the job stops. */
  onProgress?: (progress: JobProgress) => void;
  /**
   * How long a rank waits for one that is late, before it throws `MISSING_RANKS`. The default is
   * ten minutes.
   */
  rankTimeoutMs?: number;
  /** Lets the calls in flight finish, commits, and makes the job return `finished: false`. */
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
