import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, DogearError } from '../errors.js';
import { A_FUNCTION, checkArgument } from '../options.js';
import type { Indexed } from './indexed.js';
import type { Awaitable, Plannable } from './plan.js';

/**
 * What a dataset's function is called with, once for each partition and epoch. Annotate the
 * parameter with it to give `args` a type.
 *
 * @example
 * defineDataset(import.meta.url, ({ args }: DatasetContext<{ files: string }>) => jsonl(args.files));
 */
export interface DatasetContext<Args = undefined> {
  /** A copy of the loader's `args`. */
  readonly args: Args;
  /**
   * Which share of the rows to give, from 0. Only an iterable needs it: pipelines and indexed
   * datasets are split for you, and get the warning `SPLIT_TWICE` if they read this and
   * `partitions`.
   */
  readonly partition: number;
  /** How many partitions there are, over all ranks. */
  readonly partitions: number;
  /** Which pass over the data this is, from 0. */
  readonly epoch: number;
  /** The loader's `seed`, as it was given. */
  readonly seed: number;
}

/** What a dataset's function returns: an indexed dataset, a pipeline or an iterable. */
export type Rows<Row> = Indexed<Row> | Plannable<Row> | AsyncIterable<Row> | Iterable<Row>;

/** Gives the rows of one partition in one epoch. */
export type DatasetFunction<Row, Args = undefined> = (
  context: DatasetContext<Args>,
) => Awaitable<Rows<Row>>;

/**
 * A dataset's function, and where a worker finds it. Only {@link defineDataset} makes one.
 *
 * @example
 * const dataset: Dataset<number> = defineDataset(import.meta.url, () => from([1, 2, 3]));
 */
export interface Dataset<Row, Args = undefined> {
  /** @internal A CommonJS bundle has no `import.meta.url`, so there it can be read only inline. */
  readonly url: string | undefined;
  /**
   * @internal
   * Tells apart the datasets of one module, by the order in which it defines them. It is `null` if
   * an `await` lies between this one and the first, since a worker might then see another order.
   */
  readonly ordinal: number | null;
  /** The function that `defineDataset` was given. */
  readonly create: DatasetFunction<Row, Args>;
}

/** The next ordinal of each module. */
const ordinals = new Map<string, number | null>();

/**
 * Defines a dataset that workers can load. Call it at the top level of a module, with no `await`
 * between two such calls, and export the result, by default or by name.
 *
 * Rows must be plain data, with or without workers: scalars, plain objects, arrays without named
 * keys, Maps, Sets, Dates, typed arrays and Buffers. They may be nested 256 levels deep, or 10,000
 * if all below that level is as in JSON. Each is copied when it is yielded, so the dataset may
 * reuse it, and a `tracked` value arrives as a plain copy.
 *
 * An iterable, its iterator or both may have `stateDict()` and `loadStateDict(state)`, which may be
 * async. Without them, a resume reads the epoch again, with the warning `REPLAY`.
 *
 * - `stateDict()` is called every few rows, while the iterator rests at a `yield`, and must already
 *   count that row. It is never called before the first row or after the end.
 * - The state is plain data, which may be changed in place. The same state must lead to the same
 *   rows, since a resume reads and drops those that came after it.
 * - A resume loads the iterable's state, then makes its iterator, and then loads that one's state.
 * - The state may hold tensors. To get them back as tensors, call `useTensorflow(tf)` in the
 *   dataset's module or function.
 *
 * @param moduleUrl - The module's `import.meta.url` or `__filename`.
 * @param create - Is called for each partition and epoch, on a worker if there are any. It returns
 * a pipeline, an {@link Indexed} dataset or a new iterable, and may be async.
 * @throws `INVALID_ARGUMENT` if `moduleUrl` is no URL or absolute path, or `create` is no function.
 * @example
 * export default defineDataset(import.meta.url, () => jsonl('data/*.jsonl').shuffle(10_000));
 */
export function defineDataset<Row, Args = undefined>(
  moduleUrl: string | URL,
  create: DatasetFunction<Row, Args>,
): Dataset<Row, Args> {
  const url = toModuleUrl(moduleUrl);
  if (url === undefined && moduleUrl !== undefined) {
    const message = `defineDataset takes import.meta.url first; found ${describe(moduleUrl)}.`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
  checkArgument('defineDataset', 'its second argument', create, A_FUNCTION);
  if (url === undefined) return Object.freeze({ url, ordinal: null, create });
  if (!ordinals.has(url)) {
    ordinals.set(url, 0);
    queueMicrotask(() => ordinals.set(url, null));
  }
  const ordinal = ordinals.get(url) ?? null;
  if (ordinal !== null) ordinals.set(url, ordinal + 1);
  return Object.freeze({ url, ordinal, create });
}

export function isDataset(value: unknown): value is Dataset<unknown, unknown> {
  const { url, ordinal, create } = (value ?? {}) as Partial<Dataset<unknown>>;
  return (typeof url === 'string' || ordinal === null) && typeof create === 'function';
}

/** Nothing for a relative path, since it does not say what it is relative to. */
export function toModuleUrl(location: unknown): string | undefined {
  if (location instanceof URL) return location.href;
  if (typeof location !== 'string') return undefined;
  if (isAbsolute(location)) return pathToFileURL(location).href;
  return URL.canParse(location) ? location : undefined;
}
