import { isDataset, toModuleUrl, type Dataset, type DatasetFunction } from '../data/dataset.js';
import { describe, DogearError } from '../errors.js';
import { A_BOOLEAN, A_SIGNAL, ANYTHING, checkOptions, MILLISECONDS } from '../options.js';
import { integer, oneOf, type Rule } from '../options.js';
import { RANK_RULES, readRank, type RankOptions } from '../rank.js';
import type { Setup } from './messages.js';
import { copyArgs } from './parcel.js';
import { MOST_PARTITIONS } from './position/loader-state.js';
import { KEEP_OUT_OF_BUNDLE } from './workers/script.js';

/** The options that do not depend on the dataset's types. */
export interface Tuning extends RankOptions {
  /** Rows in a batch. The default is 32. */
  batchSize?: number;
  /** Threads or processes that read for this rank. With 0, the default, it reads by itself. */
  workers?: number;
  /** What the workers are. The default is `'thread'`. */
  mode?: 'thread' | 'process';
  /** The default is 0. */
  seed?: number;
  /** Gives an indexed dataset's rows, or a source's blocks, in another order in each epoch. */
  shuffle?: boolean;
  /** Leaves out an epoch's short last batch. On indexed data, ranks then get equally many. */
  dropLast?: boolean;
  /**
   * How many parts the data is read in, over all ranks. It decides the order of rows, and cannot
   * change on resume. The default is the loaded state's, else `max(1, workers) * worldSize`.
   */
  partitions?: number;
  /** The most batches that each worker reads ahead. By default 2, or more if rows are cheap. */
  prefetch?: number;
  /** Replaces a worker that is silent for this long while the loop waits for it. */
  timeoutMs?: number;
  /** How often a worker is replaced before a batch must come of it. The default is 3. */
  maxRestarts?: number;
  /** Each worker's JavaScript heap, past which it is replaced. The default is Node's. */
  heapLimitMb?: number;
  /** Closes the loader. A loop then throws the signal's reason. */
  signal?: AbortSignal;
}

/**
 * The options of a `DataLoader`. Only `dataset` is required, and `args` if its function takes them.
 *
 * @example
 * const options: LoaderOptions<Row> = { dataset, batchSize: 64, workers: 2, shuffle: true };
 */
export type LoaderOptions<Row = unknown, Args = unknown, Size = number> = Omit<
  Tuning,
  'batchSize'
> & {
  /** Rows in a batch. The default is 32. With `null` a loop gets the rows as they are. */
  batchSize?: Size & (number | null);
  /** What `defineDataset` returned, the URL of a module with that as its default, or a function. */
  dataset: Dataset<Row, Args> | DatasetFunction<Row, Args> | URL | string;
} & ArgsOption<Args>;

/** Plain data for the dataset's function, which decides its type. It is never stored or printed. */
export type ArgsOption<Args> = undefined extends Args
  ? { args?: NoInfer<Args> }
  : { args: NoInfer<Args> };

type Undefaulted = 'partitions' | 'prefetch' | 'timeoutMs' | 'heapLimitMb' | 'signal';

export interface LoaderSettings
  extends Setup, Pick<Tuning, Undefaulted>, Required<Omit<Tuning, Undefaulted>> {
  /** `batchSize` was `null`, so each batch is of one row, and stands for that. */
  unbatched: boolean;
  /** The dataset's function, where this thread has it. */
  create: DatasetFunction<unknown, unknown> | undefined;
}

export const LOADER_RULES = {
  dataset: ANYTHING,
  args: ANYTHING,
  batchSize: integer(1),
  workers: integer(0),
  mode: oneOf('thread', 'process'),
  seed: integer(0),
  shuffle: A_BOOLEAN,
  dropLast: A_BOOLEAN,
  partitions: integer(1, MOST_PARTITIONS),
  ...RANK_RULES,
  prefetch: integer(1),
  timeoutMs: MILLISECONDS,
  maxRestarts: integer(0),
  heapLimitMb: integer(16),
  signal: A_SIGNAL,
};

const A_BATCH_SIZE: Rule = [
  `null or ${LOADER_RULES.batchSize[0]}`,
  (value) => value === null || LOADER_RULES.batchSize[1](value),
];

type AnyOptions = Omit<Tuning, 'batchSize'> & {
  dataset: unknown;
  args?: unknown;
  batchSize?: number | null;
};

export function readSettings(options: AnyOptions): LoaderSettings {
  checkOptions('DataLoader', options, { ...LOADER_RULES, batchSize: A_BATCH_SIZE });
  const { dataset, args, partitions, prefetch, timeoutMs, heapLimitMb, signal } = options;
  const { batchSize = 32, workers = 0, mode = 'thread', maxRestarts = 3 } = options;
  const { seed = 0, shuffle = false, dropLast = false } = options;
  const onShared = (): void => {
    if (workers === 0 || mode === 'thread') return;
    refuse("args holds shared memory, which cannot reach a process. Use mode: 'thread'.");
  };
  return {
    batchSize: batchSize ?? 1,
    unbatched: batchSize === null,
    ...{ workers, mode, maxRestarts, seed, shuffle, dropLast },
    ...{ partitions, prefetch, timeoutMs, heapLimitMb, signal },
    ...readRank(options),
    ...locate(dataset, workers),
    args: copyArgs(args, undefined, onShared),
  };
}

function locate(dataset: unknown, workers: number): Pick<LoaderSettings, 'module' | 'create'> {
  if (isDataset(dataset)) {
    const { url, ordinal, create } = dataset;
    if (url === undefined && workers > 0) {
      const problem = 'Workers cannot find the dataset, since its import.meta.url is undefined';
      refuse(`${problem}, as it is in a CommonJS bundle. ${KEEP_OUT_OF_BUNDLE}`);
    }
    return { module: url === undefined ? undefined : { url, ordinal }, create };
  }
  const url = toModuleUrl(dataset);
  if (url !== undefined) return { module: { url }, create: undefined };
  const define = 'export defineDataset(import.meta.url, theFunction) from a module, and pass that';
  if (typeof dataset === 'function') {
    if (workers > 0) refuse(`A bare function cannot reach a worker: ${define}, or set workers: 0.`);
    return { module: undefined, create: dataset as LoaderSettings['create'] };
  }
  const advice =
    typeof dataset === 'string'
      ? 'For a relative path, pass new URL(path, import.meta.url).'
      : `Pass a function that returns the rows, or ${define}.`;
  const expected = "a defined dataset, a module's URL or a function";
  refuse(`DataLoader takes ${expected} as dataset; found ${describe(dataset)}. ${advice}`);
}

function refuse(message: string): never {
  throw new DogearError('INVALID_ARGUMENT', message);
}
