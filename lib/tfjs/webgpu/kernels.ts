import { BLOCK } from '../../state/device.js';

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

export class Kernels {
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
