import { DogearError, warn } from '../errors.js';
import { A_FUNCTION, checkArgument, type Rule } from '../options.js';
import { engine } from './engine.js';
import { currentTensorflow } from './use-tensorflow.js';

/** What `fitDataset` and `evaluateDataset` take. */
export interface TfDataset<Batch> {
  size: number;
  iterator(): Promise<{ next(): Promise<IteratorResult<Batch>> }>;
}

const A_LOADER: Rule = [
  'a DataLoader',
  (value) => typeof (value as AsyncIterable<unknown> | null)?.[Symbol.asyncIterator] === 'function',
];

/**
 * Each iterator gives the rest of the loader's epoch, and takes a batch only when asked for one, so
 * in `onBatchEnd` the loader's state matches the model's. `toTensors` runs inside `tf.tidy`.
 * After `useTensorflow(tf)`, the result is a whole `tf.data.Dataset`.
 */
export function toTfDataset<Row, Batch>(
  loader: AsyncIterable<Row[]>,
  toTensors: (rows: Row[]) => Batch,
): TfDataset<Batch> {
  checkArgument('toTfDataset', 'loader', loader, A_LOADER);
  checkArgument('toTfDataset', 'its second argument', toTensors, A_FUNCTION);
  let waiting = 0;
  let warned = false;

  function convert(rows: Row[]): Batch {
    return engine().tidy(() => {
      const batch = toTensors(rows);
      if (!(batch instanceof Promise)) return batch;
      batch.catch(() => undefined);
      const advice = "Do what must wait in the dataset's own map().";
      const message = `toTfDataset takes a function that gives tensors at once; found an async one.`;
      throw new DogearError('INVALID_ARGUMENT', `${message} ${advice}`);
    });
  }

  async function iterator(): Promise<{ next(): Promise<IteratorResult<Batch>> }> {
    const batches = loader[Symbol.asyncIterator]();
    async function next(): Promise<IteratorResult<Batch>> {
      if (waiting++ > 0 && !warned) {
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
