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
  /** Rows in a batch. Default: 32. */
  batchSize?: number;
  /**
   * Threads or processes that read for this rank. They pay when the dataset computes, and are
   * slower for reading alone. With 0 the loader reads by itself, and only while a loop waits.
   * Default: 0.
   */
  workers?: number;
  /**
   * What the workers are. `'process'` suits native code that is not safe in threads, or that may
   * crash or block, but copies all that it sends. Default: `'thread'`.
   */
  mode?: 'thread' | 'process';
  /** An integer from 0 up, from which all randomness follows. Default: 0. */
  seed?: number;
  /**
   * Gives an indexed dataset's rows, or a source's blocks, in another order in each epoch. It is
   * refused for an iterable. Default: `false`.
   */
  shuffle?: boolean;
  /**
   * Leaves out a rank's short last batch of each epoch. On an indexed dataset, all ranks then get
   * as many batches as the one with the fewest rows. On other data that ends, their numbers may
   * still differ, which gets the warning `UNEVEN_BATCHES`. Default: `false`.
   */
  dropLast?: boolean;
  /**
   * How many parts the data is read in, over all ranks. It decides the order of rows, and cannot
   * change at a resume. Each row comes from the partition that has given the fewest in this epoch,
   * lowest number first. Rank `r` reads the partitions `p` with `p % worldSize === r`, so this is
   * the most ranks, and workers in all, that a run can ever use. Default: the loaded state's, else
   * `max(1, workers) * worldSize`.
   */
  partitions?: number;
  /**
   * The most batches that each worker reads ahead. If it is set, a partition takes at least two
   * states of its dataset for that many batches, whatever they cost. Otherwise it takes only as
   * many as fit in a tenth of its time. Default: 2, or up to 1,024 rows and about 4 MiB for each
   * partition while rows are cheap.
   */
  prefetch?: number;
  /**
   * Replaces a worker that is silent for this long while the loop waits for it. It must exceed the
   * time of one row with a `stateDict()`, and of opening the dataset. Starting a worker gets at
   * least a minute. Default: none.
   */
  timeoutMs?: number;
  /**
   * How often a worker is replaced with no batch in between. One whose module fails to load is
   * never retried. Default: 3.
   */
  maxRestarts?: number;
  /**
   * Each worker's JavaScript heap, past which it is replaced. For threads, Node's flag
   * `--max-old-space-size` overrides it. Default: Node's.
   */
  heapLimitMb?: number;
  /** Closes the loader. A loop then throws the signal's reason. Default: none. */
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
  /**
   * Rows in a batch. With `null` a loop gets the rows as they are, and `step` and `length` count
   * rows, which suits a dataset that makes its own batches. Default: 32.
   */
  batchSize?: Size & (number | null);
  /**
   * What `defineDataset` returned, or the URL or absolute path of a module that exports a dataset
   * or its function by default. With `workers: 0`, it may also be the function itself.
   */
  dataset: Dataset<Row, Args> | DatasetFunction<Row, Args> | URL | string;
} & ArgsOption<Args>;

/** Makes `args` required if the dataset's function takes them. */
export type ArgsOption<Args> = undefined extends Args
  ? {
      /** Plain data for the dataset's function. Default: none. */
      args?: NoInfer<Args>;
    }
  : {
      /**
       * Plain data for the dataset's function, which is never stored or printed. Each call gets a
       * copy, except that threads share a typed array on a `SharedArrayBuffer`.
       */
      args: NoInfer<Args>;
    };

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
