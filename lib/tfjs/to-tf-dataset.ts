import { DogearError, warn } from '../errors.js';
import { A_BOOLEAN, A_FUNCTION, checkArgument, checkOptions, type Rule } from '../options.js';
import { engine } from './engine.js';
import { currentTensorflow } from './use-tensorflow.js';

/**
 * What `toTfDataset` gives, and `fitDataset` and `evaluateDataset` take.
 *
 * @example
 * const batches = toTfDataset(loader, toTensors);
 * await model.fitDataset(batches, { epochs: 10 });
 */
export interface TfDataset<Batch> {
  /** It is `null`, as tfjs writes an unknown size. */
  size: number;
  /** Starts a pass. */
  iterator(): Promise<{ next(): Promise<IteratorResult<Batch>> }>;
}

/**
 * The options of `toTfDataset`.
 *
 * @example
 * const validationData = toTfDataset(validationLoader, toTensors, { restart: true });
 */
export interface TfDatasetOptions {
  /**
   * With `true`, each pass takes the loader back to the first batch of its first epoch, so that all
   * passes give the same batches, as validation needs, even if `validationBatches` ends one early.
   * A new pass ends the one before, which still gets the batches that it has asked for. The
   * default, `false`, goes on where the loader stands.
   */
  restart?: boolean;
}

interface Loader extends AsyncIterable<unknown> {
  rewind?(): void;
}

const A_LOADER: Rule = [
  'a DataLoader',
  (value) => typeof (value as Loader | null)?.[Symbol.asyncIterator] === 'function',
];
const A_LOADER_TO_RESTART: Rule = [
  'a DataLoader, for restart,',
  (value) => typeof (value as Loader).rewind === 'function',
];

/**
 * Lets tfjs read from a loader. Each pass gives the rest of the loader's epoch, and takes a batch
 * only when asked for one, so in `onBatchEnd` the loader's state matches the model's. `toTensors`
 * runs inside `tf.tidy`, and tfjs disposes what it returns.
 *
 * After `useTensorflow(tf)`, the result is a whole `tf.data.Dataset`, with `map`, `take` and
 * `repeat`. Do not call its `prefetch` or `shuffle`, which take batches that a resume would skip.
 * They get the warning `READ_AHEAD`, unless a `filter` or `batch` hides them.
 *
 * @throws `INVALID_ARGUMENT` for a wrong argument or option, and from a pass if `toTensors` is
 * async or a later pass with `restart` has begun. `MISSING_PEER` if this thread has imported no
 * tfjs.
 * @example
 * await model.fitDataset(toTfDataset(loader, toTensors), {
 *   epochs: 10,
 *   validationData: toTfDataset(validationLoader, toTensors, { restart: true }),
 * });
 */
export function toTfDataset<Row, Batch>(
  loader: AsyncIterable<Row[]>,
  toTensors: (rows: Row[]) => Batch,
  options?: TfDatasetOptions,
): TfDataset<Batch>;
/** For a loader with `batchSize: null`, whose rows are batches already. */
export function toTfDataset<Row, Batch>(
  loader: AsyncIterable<Row>,
  toTensors: (row: Row) => Batch,
  options?: TfDatasetOptions,
): TfDataset<Batch>;
export function toTfDataset<Batch>(
  loader: Loader,
  toTensors: (rows: never) => Batch,
  options: TfDatasetOptions = {},
): TfDataset<Batch> {
  checkArgument('toTfDataset', 'loader', loader, A_LOADER);
  checkArgument('toTfDataset', 'its second argument', toTensors, A_FUNCTION);
  checkOptions('toTfDataset', options, { restart: A_BOOLEAN });
  const { restart } = options;
  if (restart) checkArgument('toTfDataset', 'loader', loader, A_LOADER_TO_RESTART);
  let waiting = 0;
  let warned = false;

  function convert(rows: unknown): Batch {
    return engine().tidy(() => {
      const batch = toTensors(rows as never);
      if (!(batch instanceof Promise)) return batch;
      batch.catch(() => undefined);
      const advice = "Do what must wait in the dataset's own map().";
      const message = `toTfDataset takes a function that gives tensors at once; found an async one.`;
      throw new DogearError('INVALID_ARGUMENT', `${message} ${advice}`);
    });
  }

  async function iterator(): Promise<{ next(): Promise<IteratorResult<Batch>> }> {
    const batches = restart ? fromTheTop(loader) : loader[Symbol.asyncIterator]();
    async function next(): Promise<IteratorResult<Batch>> {
      // A loader that restarts has no place to keep, so reading ahead of it does no harm.
      if (waiting++ > 0 && !warned && !restart) {
        warned = true;
        warn(
          'READ_AHEAD',
          'Batches are taken before they are trained on, so a resume would skip them. Drop ' +
            'prefetch() and shuffle() from the tf.data dataset: the loader does both.',
        );
      }
      const { done, value } = await batches.next().finally(() => waiting--);
      return done ? { done, value: null } : { done: false, value: convert(value) };
    }
    return { next };
  }

  // The rest of an epoch has no fixed size, which tfjs writes as null.
  const plain = { size: null as unknown as number, iterator };
  return (currentTensorflow()?.data?.generator(iterator as never) ?? plain) as TfDataset<Batch>;
}

/** The pass that has last begun on each loader, and the last batch that it has asked for. */
const passes = new WeakMap<Loader, Pass>();

interface Pass {
  batches: AsyncIterator<unknown>;
  asked?: Promise<IteratorResult<unknown>>;
}

/**
 * A pass begins at its first batch, since tfjs asks for iterators that it never reads. The pass
 * before it still gets what it has asked for by then, since nobody would catch the failure of a batch
 * that was only read ahead. It gets nothing more.
 */
function fromTheTop(loader: Loader): AsyncIterator<unknown> {
  async function* after(earlier: Pass['asked']): AsyncGenerator<unknown> {
    await earlier?.catch(() => undefined);
    loader.rewind?.();
    yield* loader;
  }
  let pass: Pass | undefined;
  return {
    async next() {
      if (!pass) passes.set(loader, (pass = { batches: after(passes.get(loader)?.asked) }));
      if (passes.get(loader) === pass) return (pass.asked = pass.batches.next());
      const last = await pass.asked;
      if (last?.done) return last;
      const problem = 'Two passes with restart are reading one loader at the same time.';
      const advice = 'Give each a loader of its own, and leave reading ahead to the loader.';
      throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
    },
  };
}
