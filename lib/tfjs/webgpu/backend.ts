/** All that we use of the internals of tfjs's `webgpu` backend, as of 4.22. */
import type {} from 'webgpu';
import type { Pin } from '../../state/device.js';
import { dataLength, type LiveTensor } from '../../state/values.js';
import { engine } from '../engine.js';
import { Gpu } from './gpu.js';

/** How the backend keeps some values. It never writes to a buffer of its own once that is filled. */
interface Stored {
  dtype: string;
  values: Float32Array | Int32Array | Uint8Array | null;
  resource?: GPUBuffer | null;
  /** The buffer is the caller's, who may write to it or destroy it. */
  external?: boolean;
  complexTensorInfos?: Record<'real' | 'imag', { dataId: object }>;
}

type Part = [dataId: object, stored: Stored];

interface Backend {
  device: GPUDevice;
  commandEncoder: GPUCommandEncoder | null;
  tensorMap: { has(dataId: object): boolean; get(dataId: object): Stored };
  endComputePassEncoder(): void;
  submitQueue(): void;
  incRef(dataId: object): void;
  disposeData(dataId: object): boolean;
}

interface Engine {
  state?: { tensorInfo?: WeakMap<object, { backend: Partial<Backend> }> };
  removeDataId(dataId: object, backend: Backend): void;
}

const internals = (): Engine => engine() as unknown as Engine;

/** A buffer with a word of four bytes for each element. A complex tensor has two, and others one. */
export interface Plane {
  buffer: GPUBuffer;
  /** A cast to float32 keeps the integers that it was given, and only changes the tensor's dtype. */
  isCast: boolean;
}

/** Whether some of a tensor's values are on a GPU alone. */
export function isOnGpu(tensor: LiveTensor): boolean {
  const backend = backendOf(tensor);
  return backend !== undefined && partsOf(backend, tensor).some(([, stored]) => isRemote(stored));
}

/** Keeps the values of a tensor that `isOnGpu`. tfjs's own buffers are shared, and others copied. */
export class GpuPin implements Pin {
  readonly gpu: Gpu;
  readonly dtype: LiveTensor['dtype'];
  /** The number of words in each plane. */
  readonly length: number;
  readonly planes: Plane[] = [];
  /** Rejects if a copy that had to be made has failed. The planes are then of no use. */
  readonly copied: Promise<void> | undefined;
  readonly #backend: Backend;
  readonly #shared = new Map<object, GPUBuffer>();
  readonly #copies: GPUBuffer[] = [];

  constructor(tensor: LiveTensor) {
    this.#backend = backendOf(tensor) as Backend;
    this.gpu = Gpu.of(this.#backend.device);
    this.dtype = tensor.dtype;
    this.length = dataLength('float32', tensor.shape);
    const isFloat = tensor.dtype === 'float32' || tensor.dtype === 'complex64';
    const parts = partsOf(this.#backend, tensor);
    const isShared = ([, stored]: Part): boolean => isRemote(stored) && !stored.external;
    const take = (): void => {
      for (const part of parts) {
        const buffer = isShared(part) ? this.#share(...part) : this.#copy(part[1]);
        this.planes.push({ buffer, isCast: isFloat && part[1].dtype !== 'float32' });
      }
    };
    if (parts.every(isShared)) take();
    else (this.copied = this.gpu.checked(take)).catch(() => undefined);
  }

  /** Submits the ops that tfjs has only recorded, so that the buffers have their values. */
  flush(): void {
    const backend = this.#backend;
    for (const [dataId, buffer] of this.#shared) {
      if (backend.tensorMap.has(dataId) && backend.tensorMap.get(dataId).resource === buffer)
        continue;
      throw new Error('A tensor was moved to another backend while it was being read.');
    }
    backend.endComputePassEncoder();
    if (backend.commandEncoder) backend.submitQueue();
  }

  release(): void {
    for (const buffer of this.#copies.splice(0)) buffer.destroy();
    for (const dataId of this.#shared.keys()) {
      if (this.#backend.disposeData(dataId)) internals().removeDataId(dataId, this.#backend);
    }
    this.#shared.clear();
  }

  #share(dataId: object, { resource }: Stored): GPUBuffer {
    // Both parts of a complex number may be one tensor.
    if (!this.#shared.has(dataId)) this.#backend.incRef(dataId);
    this.#shared.set(dataId, resource as GPUBuffer);
    return resource as GPUBuffer;
  }

  #copy(stored: Stored): GPUBuffer {
    const buffer = this.gpu.createStorage(4 * this.length);
    this.#copies.push(buffer);
    if (isRemote(stored)) {
      this.flush();
      const encoder = this.gpu.device.createCommandEncoder();
      encoder.copyBufferToBuffer(stored.resource as GPUBuffer, 0, buffer, 0, buffer.size);
      this.gpu.device.queue.submit([encoder.finish()]);
    } else {
      const values = stored.values as Float32Array;
      this.gpu.write(buffer, stored.dtype === 'float32' ? values : new Int32Array(values));
    }
    return buffer;
  }
}

function backendOf(tensor: LiveTensor): Backend | undefined {
  if (tensor.isDisposed || tensor.dtype === 'string' || tensor.shape.includes(0)) return undefined;
  const backend = internals().state?.tensorInfo?.get(tensor.dataId)?.backend;
  return backend?.device && backend.submitQueue ? (backend as Backend) : undefined;
}

function partsOf({ tensorMap }: Backend, { dataId }: LiveTensor): Part[] {
  const { complexTensorInfos: parts, values } = tensorMap.get(dataId);
  const ids = parts && !values ? [parts.real.dataId, parts.imag.dataId] : [dataId];
  return ids.map((id) => [id, tensorMap.get(id)]);
}

/** tfjs keeps what `data()` has read, but that is out of date once the caller writes to a buffer. */
function isRemote({ resource, values, external }: Stored): boolean {
  return resource instanceof GPUBuffer && (!values || external === true);
}
