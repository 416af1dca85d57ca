import { DogearError } from '../errors.js';
import type { HostTensor, LiveTensor } from '../state/values.js';

/** What we use of a `tf.Variable`. */
export interface Variable extends LiveTensor {
  assign(value: LiveTensor): void;
}

export interface NewTensor extends LiveTensor {
  clone(): LiveTensor;
  variable(trainable: boolean): Variable;
}

interface Engine {
  /** Keeps `values` as the tensor's own memory. */
  makeTensor(values: HostTensor['data'], shape: number[], dtype: HostTensor['dtype']): NewTensor;
  /** Spares a tensor from `tidy`. */
  keep(tensor: LiveTensor): LiveTensor;
  tidy<T>(work: () => T): T;
}

/** The engine that all tfjs packages of a thread share, as `tf.engine()` finds it. */
export function engine(): Engine {
  const found = (globalThis as { _tfengine?: Engine })._tfengine;
  if (found) return found;
  throw new DogearError('MISSING_PEER', 'No tfjs is loaded in this thread. Import it first.');
}
