import { BLOCK_BYTES, type Gpu, type BufferSlice } from './gpu.js';

/** One run of a kernel over a segment. */
export interface Dispatch {
  blocks: number;
  /** The kernel's `first`. */
  first: number;
  bindings: GPUBufferBinding[];
}

/** Takes words that were read back. They are valid only during the call. */
type Receive = (words: Int32Array) => void;

/** Work for any number of tensors that is submitted once and waited for once. */
export class Submission {
  readonly #encoder: GPUCommandEncoder;
  readonly #scratch: GPUBuffer[] = [];
  readonly #reads: [BufferSlice, Receive][] = [];

  private constructor(readonly gpu: Gpu) {
    this.#encoder = gpu.device.createCommandEncoder();
  }

  /** `record` runs at once. The receivers are called only if all the work has succeeded. */
  static async run(gpu: Gpu, record: (submission: Submission) => void): Promise<void> {
    const submission = new Submission(gpu);
    let pages: BufferSlice[] = [];
    try {
      await gpu.checked(() => {
        record(submission);
        pages = submission.#submit();
        const buffers = new Set(pages.map(({ buffer }) => buffer));
        return Promise.all(Array.from(buffers, (buffer) => buffer.mapAsync(GPUMapMode.READ)));
      });
      const mapped = new Map<GPUBuffer, ArrayBuffer>();
      for (const [index, { buffer, offset, size }] of pages.entries()) {
        if (!mapped.has(buffer)) mapped.set(buffer, buffer.getMappedRange());
        submission.#reads[index][1](
          new Int32Array(mapped.get(buffer) as ArrayBuffer, offset, size / 4),
        );
      }
    } finally {
      for (const buffer of submission.#scratch) buffer.destroy();
    }
  }

  /** A buffer of zeros or of the given words, which lasts as long as the submission. */
  storage(content: number | Uint32Array): GPUBuffer {
    const size = typeof content === 'number' ? content : content.byteLength;
    const buffer = this.#own(this.gpu.createStorage(size));
    if (typeof content !== 'number') this.gpu.write(buffer, content);
    return buffer;
  }

  /** Room for kernels to write to. Each slice starts where a binding may. */
  slices(sizes: number[]): BufferSlice[] {
    return this.#pack(sizes, BLOCK_BYTES, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC);
  }

  dispatch(kernel: GPUComputePipeline, dispatches: Dispatch[]): void {
    const { device } = this.gpu;
    const stride = device.limits.minUniformBufferOffsetAlignment;
    const firsts = new Uint32Array((dispatches.length * stride) / 4);
    dispatches.forEach(({ first }, index) => (firsts[(index * stride) / 4] = first));
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    const uniforms = this.#own(device.createBuffer({ size: firsts.byteLength, usage }));
    this.gpu.write(uniforms, firsts);

    const layout = kernel.getBindGroupLayout(0);
    const pass = this.#encoder.beginComputePass();
    pass.setPipeline(kernel);
    for (const [index, { blocks, bindings }] of dispatches.entries()) {
      const resources = [{ buffer: uniforms, offset: index * stride, size: 4 }, ...bindings];
      const entries = resources.map((resource, binding) => ({ binding, resource }));
      pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
      pass.dispatchWorkgroups(blocks);
    }
    pass.end();
  }

  copy(source: GPUBuffer, target: GPUBuffer): void {
    this.#encoder.copyBufferToBuffer(source, 0, target, 0, target.size);
  }

  /** Reads a slice back, as it is after all other work. It may be a page long at most. */
  read(slice: BufferSlice, receive: Receive): void {
    this.#reads.push([slice, receive]);
  }

  /** Returns where the host will find each read. */
  #submit(): BufferSlice[] {
    const sizes = this.#reads.map(([{ size }]) => size);
    const pages = this.#pack(sizes, 4, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
    for (const [index, [{ buffer, offset, size }]] of this.#reads.entries()) {
      this.#encoder.copyBufferToBuffer(
        buffer,
        offset,
        pages[index].buffer,
        pages[index].offset,
        size,
      );
    }
    this.gpu.device.queue.submit([this.#encoder.finish()]);
    return pages;
  }

  /** Lays slices out in order, in as few new buffers as can be. */
  #pack(sizes: number[], alignment: number, usage: number): BufferSlice[] {
    const pageSizes: number[] = [];
    const places = sizes.map((size) => {
      let offset = Math.ceil((pageSizes.at(-1) ?? Infinity) / alignment) * alignment;
      if (offset + size > this.gpu.pageBytes) pageSizes.push((offset = 0));
      pageSizes[pageSizes.length - 1] = offset + size;
      return { page: pageSizes.length - 1, offset, size };
    });
    const pages = pageSizes.map((size) => this.#own(this.gpu.device.createBuffer({ size, usage })));
    return places.map(({ page, offset, size }) => ({ buffer: pages[page], offset, size }));
  }

  #own(buffer: GPUBuffer): GPUBuffer {
    this.#scratch.push(buffer);
    return buffer;
  }
}
