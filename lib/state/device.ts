/** The seam where `dogear/tfjs` plugs in. Without it, tensors are compared on the host. */
import type { Piece } from './delta.js';
import type { Trail } from './path.js';
import type { HostTensor, LiveTensor, Tensor } from './tensor-types.js';

/** Below about this size a download is quicker than the ops. docs/performance.md has the figures. */
export const SMALLEST_ON_DEVICE = 2 * 1024 * 1024;

/** A tensor that keeps its shape is compared, fetched and patched in blocks of this many values. */
export const BLOCK = 256;

/** Some whole blocks of a tensor's data, and the offset in bytes that they stand at. */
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

/** Keeps the values that a remote tensor had at one moment, whatever then becomes of the tensor. */
export interface Pin {
  release(): void;
}

/** Asks for a pin's values. `held` is of its dtype and shape, and is likely to have most of them. */
export interface FetchRequest {
  pin: Pin;
  held: HostTensor | undefined;
}

/** Reads one baseline's remote tensors. It remembers on the device what the host has already. */
export interface Fetcher {
  /** For each request, excerpts in order that cover every byte that `held` lacks. */
  fetch(requests: FetchRequest[]): Promise<Excerpt[][]>;
  /** Says which tensor of the baseline now has the values of each request of the last fetch. */
  remember(helds: HostTensor[]): void;
  /** Forgets all, and frees the device's memory. */
  clear(): void;
}

export interface TensorLibrary {
  createDevice(): Device;
  createFetcher(): Fetcher;
  /** Whether the tensor is one that `pin` takes: its values are where only waiting can read them. */
  isRemote(tensor: LiveTensor): boolean;
  pin(tensor: LiveTensor): Pin;
  /** May keep the record's data. */
  createTensor(record: HostTensor): LiveTensor;
}

export let library: TensorLibrary | undefined;

export function setTensorLibrary(next: TensorLibrary): void {
  library = next;
}

/** What a `generateDelta` in progress knows of tensors. */
interface Visit {
  device?: Device;
  /** If set, a remote tensor is no error. It equals nothing, and this gives what stands for its copy. */
  defer?: (tensor: LiveTensor, trail: Trail) => LiveTensor;
  /** A changed tensor is looked at several times, and must be downloaded only once. */
  downloads?: Map<Tensor, HostTensor['data']>;
}

export let visit: Visit | undefined;

export function withDevice<T>(
  device: Device | undefined,
  work: () => T,
  defer?: Visit['defer'],
): T {
  const outer = visit;
  visit = { device, defer };
  try {
    return work();
  } finally {
    visit = outer;
    device?.sweep();
  }
}
