import { hash } from 'node:crypto';
import { afterEach, beforeEach, expect, vi } from 'vitest';
import { decodeDelta, encodeDelta, IncrementalState } from '../../lib/state/index.js';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { times } from '../state/exact.js';

/** Enough float32 values to be compared on a device. A bool tensor needs four times as many. */
export const LARGE = 2 ** 19;

/**
 * Ways to make and judge tensors, on whichever backend is current. Deltas are made by `method`,
 * which on WebGPU can only be the asynchronous one.
 */
export function tensorKit(tf, method = 'generateDelta') {
  const isWebGpu = tf.getBackend() === 'webgpu';

  /** Has WebGPU submit the ops that it has only recorded, and so free what they were using. */
  function flush() {
    tf.backend().endComputePassEncoder?.();
    if (tf.backend().commandEncoder) tf.backend().submitQueue();
  }

  /** A copy whose values the backend holds in its own memory. WebGPU's ops would alter some bits. */
  function produced(tensor) {
    if (isWebGpu) tf.backend().uploadToGPU(tensor.dataId);
    const isNative = tf.getBackend() === 'tensorflow';
    return tf.tidy(() => (isNative ? tensor.reverse().reverse() : tensor.clone()));
  }
  const fromValues = (values, dtype, shape = [values.length]) =>
    tf.tidy(() => produced(tf.tensor(values, shape, dtype)));
  const fromBits = (bits, shape) =>
    fromValues(new Float32Array(bits.buffer.slice(0)), 'float32', shape);

  /** Reads a tensor without the library, and without `data()`, which would leave it on the host. */
  async function valuesOf({ dataId, dtype, size }) {
    if (!isWebGpu) return tf.engine().readSync(dataId);
    const { values, resource, complexTensorInfos: parts } = tf.backend().tensorMap.get(dataId);
    if (values) return values;
    if (parts) {
      const read = async (part) => new Int32Array((await valuesOf({ ...part, size })).buffer);
      const both = [await read(parts.real), await read(parts.imag)];
      return new Float32Array(new Int32Array(2 * size).map((_, i) => both[i % 2][i >> 1]).buffer);
    }
    const memory = (await tf.backend().getBufferData(resource)).slice(0, 4 * size);
    if (dtype === 'float32') return new Float32Array(memory);
    return dtype === 'bool' ? new Uint8Array(new Int32Array(memory)) : new Int32Array(memory);
  }

  /** Dtype, shape and a hash of the raw bytes. */
  async function contents(tensor) {
    expect(tensor).toBeInstanceOf(tf.Tensor);
    const parts = [await valuesOf(tensor)].flat().map((part) => hash('sha1', part));
    return `${tensor.dtype} [${tensor.shape}] ${parts}`;
  }

  const trackers = [];
  const track = (tracker) => trackers[trackers.push(tracker) - 1];

  /** A tracker that has the state, and so far no copy of it on a device. */
  async function trackerOf(state, Tracker = IncrementalState) {
    if (method === 'generateDelta') return track(new Tracker(state));
    const tracker = track(new Tracker());
    await tracker.generateDeltaAsync(state);
    tracker.dispose();
    return tracker;
  }

  /** Follows a list of tensors at both ends of a wire. `send` checks them, and returns the size. */
  async function follow(...first) {
    const [sender, receiver] = await Promise.all(times(2, () => trackerOf({ list: first })));
    async function send(...list) {
      const delta = await sender[method]({ list });
      const bytes = encodeDelta(structuredClone(delta));
      receiver.applyDelta(decodeDelta(bytes));
      const received = receiver.getState().list;
      expect(await Promise.all(received.map(contents))).toEqual(
        await Promise.all(list.map(contents)),
      );
      tf.dispose(received);
      return delta.changes.length > 0 ? bytes.length : 0;
    }
    return { sender, receiver, send };
  }

  /** Each test runs in a scope of its own, and must leave nothing behind, also outside tfjs. */
  function expectNoLeaks() {
    const count = () => [
      tf.memory().numTensors,
      (flush(), tf.backend().numDataIds()),
      tf.backend().getNumOfTFTensors?.(),
    ];
    let before;
    let warnings;
    beforeEach(() => {
      useTensorflow(tf);
      warnings = vi.spyOn(process, 'emitWarning');
      before = count();
      tf.engine().startScope();
    });
    afterEach(() => {
      tf.engine().endScope();
      tf.disposeVariables();
      for (const tracker of trackers.splice(0)) tracker.dispose();
      const warned = warnings.mock.calls.filter(([, options]) => options?.type === 'DogearWarning');
      warnings.mockRestore();
      expect(warned).toEqual([]); // A failed op would fall back to the host, and pass unnoticed.
      expect(count()).toEqual(before);
    });
  }

  return {
    flush,
    produced,
    fromValues,
    fromBits,
    valuesOf,
    contents,
    track,
    trackerOf,
    follow,
    expectNoLeaks,
  };
}
