import { existsSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { resolve } from 'node:path';
import type * as Tfjs from '@tensorflow/tfjs';
import type { Backend } from './race-state.js';

/** What the host has asked of a device so far. */
export interface Traffic {
  submissions: number;
  /** How often the host had to wait for the device. Reads that are under way together count once. */
  waits: number;
  bytesRead: number;
  bytesWritten: number;
  /** Those that were made and not destroyed. */
  buffers: Set<GPUBuffer>;
}

interface Internals {
  device: GPUDevice;
  commandEncoder: object | null;
  tensorMap: { get(dataId: object): { resource: GPUBuffer } };
  getBufferData(buffer: GPUBuffer): Promise<ArrayBuffer>;
  endComputePassEncoder(): void;
  submitQueue(): void;
}

/** Keeps a library loaded although it turns out to be no addon of Node. Linux has this flag. */
const RTLD_NODELETE = 0x1000;

/** Has Dawn find the software driver that `.ci/webgpu/install.sh` installed, and no other. */
export function useSoftwareDriver(): void {
  const prefix = resolve('.ci/webgpu/prefix');
  if (!existsSync(prefix))
    throw new Error('WebGPU has found no adapter. For a software one, run .ci/webgpu/install.sh.');
  const processor = process.arch === 'arm64' ? 'aarch64' : 'x86_64';
  process.env.VK_ICD_FILENAMES = `${prefix}/share/vulkan/icd.d/lvp_icd.${processor}.json`;
  process.env.XDG_RUNTIME_DIR ??= tmpdir();
  process.env.LD_LIBRARY_PATH = [process.env.LD_LIBRARY_PATH, `${prefix}/loader`]
    .filter(Boolean)
    .join(':');
  // That serves only child processes. In this one, Dawn finds a loader that is in memory already.
  try {
    const flags = constants.dlopen.RTLD_LAZY | RTLD_NODELETE;
    process.dlopen({ exports: {} }, `${prefix}/loader/libvulkan.so.1`, flags);
  } catch (error) {
    if (!/did not self-register/.test(String(error))) throw error;
  }
}

/** Starts tfjs on the machine's best adapter, or on the software driver if it has none. */
export async function loadWebGpu(): Promise<{ tf: typeof Tfjs; adapter: string; isGpu: boolean }> {
  const { create, globals } = await import('webgpu');
  Object.assign(globalThis, globals);
  let gpu = create([]);
  if (!(await gpu.requestAdapter())) {
    useSoftwareDriver();
    gpu = create([]);
  }
  Object.defineProperty(globalThis, 'navigator', { value: { gpu }, configurable: true });
  const tf = await import('@tensorflow/tfjs');
  await import('@tensorflow/tfjs-backend-webgpu');
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  if (!(await tf.setBackend('webgpu'))) throw new Error('WebGPU has found no adapter.');
  const { description, device, isFallbackAdapter } = (tf.backend() as unknown as Internals).device
    .adapterInfo;
  return { tf, adapter: description || device, isGpu: !isFallbackAdapter };
}

export async function webGpuBackend(): Promise<Backend> {
  const loaded = await loadWebGpu();
  const backend = loaded.tf.backend() as unknown as Internals;
  return {
    ...loaded,
    traffic: watchTraffic(),
    // This is what `data()` does, which would then answer from its copy.
    download: (tensors) =>
      Promise.all(
        tensors.map(async ({ dataId }) =>
          Buffer.from(await backend.getBufferData(backend.tensorMap.get(dataId).resource)),
        ),
      ),
    finish() {
      backend.endComputePassEncoder();
      if (backend.commandEncoder) backend.submitQueue();
      return backend.device.queue.onSubmittedWorkDone();
    },
  };
}

/** Counts the traffic of all devices from now on, at WebGPU's own interface. */
export function watchTraffic(): Traffic {
  const traffic = { submissions: 0, waits: 0, bytesRead: 0, bytesWritten: 0, buffers: new Set() };
  let reading = 0;
  after(GPUQueue.prototype, 'submit', () => traffic.submissions++);
  after(GPUQueue.prototype, 'writeBuffer', (_, [, , data]) => {
    traffic.bytesWritten += (data as ArrayBuffer).byteLength;
  });
  after(GPUDevice.prototype, 'createBuffer', (_, __, buffer) => traffic.buffers.add(buffer));
  after(GPUBuffer.prototype, 'destroy', (buffer) => traffic.buffers.delete(buffer));
  after(GPUBuffer.prototype, 'mapAsync', ({ size }, _, mapped) => {
    traffic.bytesRead += size;
    if (reading++ === 0) traffic.waits++;
    const end = (): number => reading--;
    (mapped as Promise<void>).then(end, end);
  });
  return traffic as Traffic;
}

function after<T extends object>(
  prototype: T,
  name: keyof T,
  listen: (target: T, args: unknown[], result: unknown) => unknown,
): void {
  const method = prototype[name] as (...args: unknown[]) => unknown;
  prototype[name] = function (this: T, ...args: unknown[]) {
    const result = method.apply(this, args);
    listen(this, args, result);
    return result;
  } as T[keyof T];
}
