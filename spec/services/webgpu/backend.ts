import { afterEach, beforeEach, expect } from 'vitest';
import { loadWebGpu, watchTraffic } from '../../../bench/tensors/webgpu.js';
import { tensorKit } from '../../tfjs/tensor-kit.js';

export const { tf, adapter, isGpu } = await loadWebGpu();
console.log(`The webgpu backend runs on ${adapter}, which is ${isGpu ? 'a GPU' : 'no GPU'}.`);
export const kit = tensorKit(tf, 'generateDeltaAsync');
export const traffic = watchTraffic();

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** What `work` gives, and what it asks of the device. */
export async function costOf(work) {
  kit.flush();
  const before = { ...traffic };
  const result = await work();
  const counts = ['submissions', 'waits', 'bytesRead', 'bytesWritten'];
  return { result, ...Object.fromEntries(counts.map((key) => [key, traffic[key] - before[key]])) };
}

/** The buffers that are alive, but for those of tfjs, which keeps them for another use. */
export function ownBuffers() {
  const { freeBuffers, usedBuffers } = tf.backend().bufferManager;
  const pooled = new Set([...freeBuffers.values(), ...usedBuffers.values()].flat());
  return [...traffic.buffers].filter((buffer) => !pooled.has(buffer));
}

/** Each test must leave neither a tensor nor a buffer behind, and must not fall back to the host. */
export function expectNoLeaks() {
  let before;
  beforeEach(() => void (before = new Set(ownBuffers())));
  afterEach(() => {
    expect(ownBuffers().filter((buffer) => !before.has(buffer))).toHaveLength(0);
  });
  kit.expectNoLeaks();
}

/** Distinct words, which as floats include NaNs with payloads, denormals and infinities. */
export function words(length, seed = 0) {
  const all = new Uint32Array(length);
  for (let i = 0; i < length; i++) all[i] = Math.imul(i + 7919 * seed + 1, 0x9e3779b1) ^ (i >>> 3);
  return all;
}

/** The host record that a tensor of these words comes to. */
export function recordOf(bits, shape = [bits.length]) {
  return {
    $dogear: 'tensor',
    dtype: 'float32',
    shape,
    data: new Float32Array(bits.slice().buffer),
  };
}
