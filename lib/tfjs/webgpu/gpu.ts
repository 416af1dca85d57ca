import { DogearError } from '../../errors.js';
import { BLOCK } from '../../state/device.js';

export const BLOCK_BYTES = 4 * BLOCK;
const SCOPES = ['validation', 'out-of-memory', 'internal'] as const;
/** Buffers for reading back are kept to a size that any device can allocate. */
const PAGE_BYTES = 256 * 1024 * 1024;

/** Some bytes of a buffer. */
export type BufferSlice = Required<Pick<GPUBufferBinding, 'buffer' | 'offset' | 'size'>>;

/** Some of the blocks of a plane: as many as one dispatch can bind and cover. */
export interface Segment {
  firstBlock: number;
  blocks: number;
  offset: number;
  size: number;
}

const gpus = new WeakMap<GPUDevice, Gpu>();

/** A device, with its limits, its kernels and its ways to fail. */
export class Gpu {
  /** Why the device was lost, once it has been. */
  loss: string | undefined;
  #kernels: Kernels | undefined;

  private constructor(readonly device: GPUDevice) {
    void device.lost.then(({ reason, message }) => (this.loss = message || reason));
  }

  static of(device: GPUDevice): Gpu {
    if (!gpus.has(device)) gpus.set(device, new Gpu(device));
    return gpus.get(device) as Gpu;
  }

  get kernels(): Kernels {
    return (this.#kernels ??= new Kernels(this.device));
  }

  get pageBytes(): number {
    return Math.min(PAGE_BYTES, this.device.limits.maxBufferSize);
  }

  /** Cuts a plane of `length` words into segments, each of `mostBytes` at most. */
  segments(length: number, mostBytes = this.pageBytes): Segment[] {
    const { maxStorageBufferBindingSize, maxComputeWorkgroupsPerDimension } = this.device.limits;
    const fit = Math.floor(Math.min(maxStorageBufferBindingSize, mostBytes) / BLOCK_BYTES);
    const most = Math.min(fit, maxComputeWorkgroupsPerDimension);
    const segments: Segment[] = [];
    for (let firstBlock = 0; firstBlock * BLOCK < length; firstBlock += most) {
      const offset = firstBlock * BLOCK_BYTES;
      const size = Math.min(most * BLOCK_BYTES, 4 * length - offset);
      segments.push({ firstBlock, blocks: Math.ceil(size / BLOCK_BYTES), offset, size });
    }
    return segments;
  }

  /** The buffer starts as zeros. */
  createStorage(size: number): GPUBuffer {
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    return this.device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
  }

  write(buffer: GPUBuffer, words: Float32Array | Int32Array | Uint32Array): void {
    const step = this.pageBytes / 4;
    for (let at = 0; at < words.length; at += step) {
      this.device.queue.writeBuffer(buffer, 4 * at, words.subarray(at, at + step) as never);
    }
  }

  /**
   * Runs `work` at once, and rejects if any of its calls fails. WebGPU does not throw for those. It
   * leaves their buffers as zeros, which would read as "nothing has changed".
   */
  async checked(work: () => unknown): Promise<void> {
    for (const scope of SCOPES) this.device.pushErrorScope(scope);
    const done = (async () => work())();
    const reports = SCOPES.map(async () => {
      const error = await this.device.popErrorScope();
      if (error) throw new Error(error.message);
    });
    // A failed allocation is the cause of the other errors, so the order matters.
    for (const outcome of await Promise.allSettled([...reports, done])) {
      if (outcome.status === 'rejected') throw outcome.reason;
    }
  }

  /** The error for a read that has failed for good. */
  unreadable(cause: unknown): DogearError {
    if (this.loss === undefined) {
      const advice =
        'Free some of its memory, keep your own buffers alive for the call, and retry.';
      const message = `The GPU could not give the values of a tensor. ${advice}`;
      return new DogearError('UNREADABLE_TENSOR', message, { cause });
    }
    const advice = 'Start the backend again, and go on from the last state that was taken.';
    const message = `The GPU was lost, and with it the values of its tensors: ${this.loss}`;
    return new DogearError('DEVICE_LOST', `${message.replace(/\.?\s*$/, '.')} ${advice}`, {
      cause,
    });
  }
}

/** A workgroup takes one block. Its threads read words that lie side by side. */
const HEAD = /* wgsl */ `
  const BLOCK = ${BLOCK}u;
  const THREADS = 64u;
  @group(0) @binding(0) var<uniform> first: u32;
`;

/**
 * Sets bit `first + n` of `flags` if block `n` differs, and brings the mirror up to date. Words are
 * compared as integers, so 0 differs from -0 and a NaN equals only its like.
 */
const COMPARE = /* wgsl */ `${HEAD}
  @group(0) @binding(1) var<storage, read> tensor: array<u32>;
  @group(0) @binding(2) var<storage, read_write> mirror: array<u32>;
  @group(0) @binding(3) var<storage, read_write> flags: array<atomic<u32>>;

  @compute @workgroup_size(THREADS)
  fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let end = min((group.x + 1u) * BLOCK, arrayLength(&tensor));
    var differs = false;
    for (var at = group.x * BLOCK + thread; at < end; at += THREADS) {
      let word = tensor[at];
      if (word != mirror[at]) {
        mirror[at] = word;
        differs = true;
      }
    }
    let bit = first + group.x;
    if (differs) { atomicOr(&flags[bit / 32u], 1u << (bit % 32u)); }
  }
`;

/** Copies the blocks that are listed from `blocks[first]` on, one after another. */
const GATHER = /* wgsl */ `${HEAD}
  @group(0) @binding(1) var<storage, read> tensor: array<u32>;
  @group(0) @binding(2) var<storage, read_write> gathered: array<u32>;
  @group(0) @binding(3) var<storage, read> blocks: array<u32>;

  @compute @workgroup_size(THREADS)
  fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = blocks[first + group.x] * BLOCK;
    let count = min(BLOCK, arrayLength(&tensor) - start);
    for (var at = thread; at < count; at += THREADS) {
      gathered[group.x * BLOCK + at] = tensor[start + at];
    }
  }
`;

class Kernels {
  readonly compare: GPUComputePipeline;
  readonly gather: GPUComputePipeline;

  constructor(device: GPUDevice) {
    [this.compare, this.gather] = [COMPARE, GATHER].map((code) =>
      device.createComputePipeline({
        layout: 'auto',
        compute: { module: device.createShaderModule({ code }) },
      }),
    );
  }
}
