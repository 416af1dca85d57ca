import { createRequire } from 'node:module';
import type * as Tfjs from '@tensorflow/tfjs';
import type { Backend } from './race-state.js';

export interface Binding {
  tensorDataSync(handle: number): ArrayBufferView | Uint8Array[];
  isUsingGpuDevice(): boolean;
}

/**
 * Loads a native tfjs package: the checkout's own if one is installed, since that may have CUDA, and
 * otherwise the one that `.ci/tensorflow/install.sh` built. `downloaded` counts bytes read back.
 */
export function loadTensorflow(name = '@tensorflow/tfjs-node-gpu'): {
  tf: typeof Tfjs;
  binding: Binding;
  downloaded: { bytes: number };
} {
  const require = createRequire(import.meta.url);
  const paths = [process.cwd(), `${process.cwd()}/.ci/tensorflow`];
  const tf: typeof Tfjs = require(require.resolve(name, { paths }));

  const backend = tf.findBackend('tensorflow') as unknown as { binding: Binding };
  const native = backend.binding;
  const downloaded = { bytes: 0 };
  const tensorDataSync: Binding['tensorDataSync'] = (handle) => {
    const values = native.tensorDataSync(handle);
    for (const part of [values].flat()) downloaded.bytes += part.byteLength;
    return values;
  };
  // The binding's own properties cannot be replaced, so the backend gets a copy.
  const members = Object.getOwnPropertyNames(native).map((key) => [key, Reflect.get(native, key)]);
  backend.binding = { ...Object.fromEntries(members), tensorDataSync };
  return { tf, binding: backend.binding, downloaded };
}

export function tensorflowBackend(): Backend {
  const { tf, binding, downloaded } = loadTensorflow();
  const isGpu = binding.isUsingGpuDevice();
  return {
    tf,
    adapter: isGpu ? 'CUDA' : 'the CPU',
    isGpu,
    traffic: {
      get bytesRead() {
        return downloaded.bytes;
      },
      waits: 0,
    },
    download: async (tensors) => tensors.map((tensor) => Buffer.from(tensor.dataSync().buffer)),
    finish: async () => undefined,
  };
}
