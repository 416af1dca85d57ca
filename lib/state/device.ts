/** The seam where `dogear/tfjs` plugs in. Without it, tensors are compared on the host. */
import type { Piece } from './delta.js';
import type { HostTensor, LiveTensor, Tensor } from './tensor.js';

/** Below this many bytes a download is quicker than the ops. docs/performance.md has the figures. */
export const SMALLEST_ON_DEVICE = 2 * 1024 * 1024;

/** Some of a tensor's bytes, and the offset that they stand at. */
export interface Excerpt {
  at: number;
  bytes: Uint8Array;
}

/**
 * Compares one tracker's tensors where they live. `held` has the dtype and shape of `tensor`, and an
 * answer of `undefined` leaves the work to the host. No method throws.
 */
export interface Device {
  equal(held: HostTensor, tensor: LiveTensor): boolean | undefined;
  /** Excerpts of `tensor`, in order, that cover every byte in which it differs. */
  differences(held: HostTensor, tensor: LiveTensor): Excerpt[] | undefined;
  /** The values at `samplePositions`. */
  sample(tensor: LiveTensor): ArrayLike<number> | undefined;
  /** Says that `held` has been patched. */
  patched(held: HostTensor, pieces: readonly Piece[]): void;
  /** Frees what was kept for baselines that have not been compared since the last sweep. */
  sweep(): void;
}

export interface TensorLibrary {
  createDevice(): Device;
  /** May keep the record's data. */
  createTensor(record: HostTensor): LiveTensor;
}

export let library: TensorLibrary | undefined;

export function setTensorLibrary(next: TensorLibrary): void {
  library = next;
}

/** What a `generateDelta` in progress knows of tensors. */
interface Visit {
  device: Device | undefined;
  /** A changed tensor is looked at several times, and must be downloaded only once. */
  downloads?: Map<Tensor, HostTensor['data']>;
}

export let visit: Visit | undefined;

export function withDevice<T>(device: Device | undefined, work: () => T): T {
  const outer = visit;
  visit = { device };
  try {
    return work();
  } finally {
    visit = outer;
    device?.sweep();
  }
}
