import { describe, DogearError } from '../errors.js';
import { checkOptions, oneOf } from '../options.js';
import { setTensorLibrary, SMALLEST_ON_DEVICE } from '../state/device.js';
import type { HostTensor, LiveTensor } from '../state/values.js';
import { findOnDevice } from './tensorflow/binding.js';
import { DeviceBaselines } from './tensorflow/device-baselines.js';
import { restoreNodeUtil } from './tensorflow/node-util.js';
import { GpuPin, isOnGpu } from './webgpu/backend.js';
import { GpuFetcher } from './webgpu/fetcher.js';

/** What we use of `@tensorflow/tfjs-node-gpu`, `@tensorflow/tfjs-node` or `@tensorflow/tfjs`. */
interface Tensorflow {
  engine(): object;
  tensor(values: HostTensor['data'], shape: number[], dtype: HostTensor['dtype']): unknown;
  complex(real: never, imaginary: never): unknown;
  tidy(work: () => never): unknown;
  data?: { generator(iterate: never): unknown };
}

/**
 * The options of `useTensorflow`.
 *
 * @example
 * useTensorflow(tf, { baselines: 'host' });
 */
export interface TensorflowOptions {
  /**
   * Where tensors are compared. `'device'`, the default, keeps a copy of each there and reads
   * back only what changed. `'host'` takes no device memory, and downloads each for every delta.
   */
  baselines?: 'device' | 'host';
}

/** Devices read this at each use, so that trackers that exist follow a later call. */
let current: { tf: Tensorflow; onDevice: boolean };

/**
 * Has this thread's trackers compare tensors on the device where that is exact, and give them back
 * as `tf.Tensor`s. Calling it again replaces the options, also for trackers that exist. From Node 23
 * on, the ops of tfjs-node and tfjs-node-gpu work only after this call, which puts back functions
 * that `node:util` has dropped. Without it, each tensor is downloaded whole for every delta.
 *
 * @throws `INVALID_ARGUMENT` if `tf` is not a tfjs module, or an option is wrong.
 * @example
 * useTensorflow(tf);
 * const delta = await tracker.generateDeltaAsync({ table });
 */
export function useTensorflow(tf: Tensorflow, options: TensorflowOptions = {}): void {
  if (typeof tf?.engine !== 'function' || typeof tf.tensor !== 'function') {
    const example = "import * as tf from '@tensorflow/tfjs-node-gpu'";
    const message = `useTensorflow takes the tfjs module, as from ${example}; found ${describe(tf)}.`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
  checkOptions('useTensorflow', options, { baselines: oneOf('device', 'host') });
  restoreNodeUtil(tf.engine());
  current = { tf, onDevice: options.baselines !== 'host' };
  setTensorLibrary({
    createTensor: (record) => createTensor(tf, record),
    createDevice: () =>
      new DeviceBaselines((tensor) => {
        const found = current.onDevice ? findOnDevice(current.tf.engine(), tensor) : undefined;
        return found && found.byteLength >= SMALLEST_ON_DEVICE ? found : undefined;
      }),
    createFetcher: () => new GpuFetcher(() => current.onDevice),
    isRemote: isOnGpu,
    pin: (tensor) => new GpuPin(tensor),
  });
}

export function currentTensorflow(): Tensorflow | undefined {
  return current?.tf;
}

function createTensor(tf: Tensorflow, { dtype, shape, data }: HostTensor): LiveTensor {
  if (dtype !== 'complex64') return tf.tensor(data, shape, dtype) as LiveTensor;
  // The parts are moved as integers, since a trip through a JS number may alter a NaN.
  const bits = new Int32Array((data as Float32Array).buffer);
  const part = (offset: number): never => {
    const words = new Int32Array(bits.length / 2);
    for (let i = 0; i < words.length; i++) words[i] = bits[2 * i + offset];
    return tf.tensor(new Float32Array(words.buffer), shape, 'float32') as never;
  };
  return tf.tidy(() => tf.complex(part(0), part(1)) as never) as LiveTensor;
}
