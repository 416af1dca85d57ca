import { describe, DogearError, quote } from '../errors.js';
import { setTensorLibrary } from '../state/device.js';
import { kindOf } from '../state/kind.js';
import type { HostTensor, LiveTensor } from '../state/tensor.js';
import { findOnDevice } from './binding.js';
import { DeviceBaselines } from './device-baselines.js';

/** What we use of `@tensorflow/tfjs-node-gpu`, `@tensorflow/tfjs-node` or `@tensorflow/tfjs`. */
interface Tensorflow {
  engine(): object;
  tensor(values: HostTensor['data'], shape: number[], dtype: HostTensor['dtype']): unknown;
  complex(real: never, imaginary: never): unknown;
  tidy(work: () => never): unknown;
}

export interface TensorflowOptions {
  /**
   * Where large tensors are compared. `'device'`, the default, keeps a copy of each there and reads
   * back only what changed. `'host'` takes no device memory, and downloads each for every delta.
   */
  baselines?: 'device' | 'host';
}

/** Below this many bytes a download is quicker than the ops. docs/performance.md has the figures. */
const SMALLEST_ON_DEVICE = 2 * 1024 * 1024;

let current: { tf: Tensorflow; onDevice: boolean };

/**
 * Has this thread's trackers compare tensors on the device where that is exact, and give them back
 * as `tf.Tensor`s. Calling it again replaces the options, also for trackers that exist.
 */
export function useTensorflow(tf: Tensorflow, options: TensorflowOptions = {}): void {
  if (typeof tf?.engine !== 'function' || typeof tf.tensor !== 'function') {
    const example = "import * as tf from '@tensorflow/tfjs-node-gpu'";
    refuse(`takes the tfjs module, as from ${example}; found ${describe(tf)}`);
  }
  if (kindOf(options) !== 'Object')
    refuse(`takes an object of options; found ${describe(options)}`);
  const { baselines = 'device', ...others } = options;
  for (const name of Object.keys(others))
    refuse(`has only the option baselines; found ${quote(name)}`);
  if (baselines !== 'device' && baselines !== 'host') {
    refuse(`takes "device" or "host" as baselines; found ${describe(baselines)}`);
  }
  current = { tf, onDevice: baselines === 'device' };
  setTensorLibrary({
    createTensor: (record) => createTensor(tf, record),
    createDevice: () =>
      new DeviceBaselines((tensor) => {
        const found = current.onDevice ? findOnDevice(current.tf.engine(), tensor) : undefined;
        return found && found.byteLength >= SMALLEST_ON_DEVICE ? found : undefined;
      }),
  });
}

function createTensor(tf: Tensorflow, { dtype, shape, data }: HostTensor): LiveTensor {
  if (dtype !== 'complex64') return tf.tensor(data, shape, dtype) as LiveTensor;
  // The parts are moved as integers, since a trip through a JS number may alter a NaN.
  const bits = new Int32Array((data as Float32Array).buffer);
  const part = (offset: number): never => {
    const { buffer } = bits.filter((_, index) => index % 2 === offset);
    return tf.tensor(new Float32Array(buffer), shape, 'float32') as never;
  };
  return tf.tidy(() => tf.complex(part(0), part(1)) as never) as LiveTensor;
}

function refuse(problem: string): never {
  throw new DogearError('INVALID_ARGUMENT', `useTensorflow ${problem}.`);
}
