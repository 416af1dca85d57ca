import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, DogearError } from '../errors.js';
import { A_FUNCTION, checkArgument } from '../options.js';
import type { Indexed } from './indexed.js';
import type { Awaitable, Plannable } from './plan.js';

/** What a dataset's function is called with, once per partition and epoch. */
export interface DatasetContext<Args = undefined> {
  /** A copy of the loader's `args`. */
  readonly args: Args;
  /** An iterable gives only this share of its rows. Other kinds are split for you. */
  readonly partition: number;
  readonly partitions: number;
  readonly epoch: number;
  /** The loader's `seed`, as it was given. */
  readonly seed: number;
}

/** An iterable, its iterator or both may have `stateDict()` and `loadStateDict(state)`. */
export type Rows<Row> = Indexed<Row> | Plannable<Row> | AsyncIterable<Row> | Iterable<Row>;

export type DatasetFunction<Row, Args = undefined> = (
  context: DatasetContext<Args>,
) => Awaitable<Rows<Row>>;

/** A dataset's function, and where a worker finds it. Only `defineDataset` makes one. */
export interface Dataset<Row, Args = undefined> {
  /** @internal A CommonJS bundle has no `import.meta.url`, so there it can be read only inline. */
  readonly url: string | undefined;
  /**
   * @internal
   * Tells apart the datasets of one module, by the order in which it defines them. It is `null` if
   * an `await` lies between this one and the first, since a worker might then see another order.
   */
  readonly ordinal: number | null;
  readonly create: DatasetFunction<Row, Args>;
}

/** The next ordinal of each module. */
const ordinals = new Map<string, number | null>();

/**
 * Defines a dataset that workers can load. Call it at the top level of a module, with that
 * module's `import.meta.url` or `__filename`, and export the result.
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
