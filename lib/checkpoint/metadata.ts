/** What a `StorageWriter` and a `StorageReader` are told. Every key is a key of the storage. */
import type { Key } from '../state/values.js';
import type { NamedTensor } from './safetensors.js';

/**
 * The checkpoint that is about to be written.
 *
 * @example
 * const keysOf = ({ folder }: CheckpointPlan) => storage.list(folder);
 */
export interface CheckpointPlan {
  /** Starts all keys of this checkpoint and of no other, and ends with a slash. */
  folder: string;
  step: number;
  worldSize: number;
}

/**
 * What `finish` is given, and `readMetadata` must give back whole.
 *
 * @example
 * const sizeOf = ({ parts }: CheckpointMetadata) => parts.reduce((sum, p) => sum + p.bytes, 0);
 */
export interface CheckpointMetadata extends CheckpointPlan {
  /** Identifies the store that wrote it. */
  nonce: string;
  /** One for each rank, in order. */
  parts: PartMetadata[];
}

/**
 * What one rank wrote.
 *
 * @example
 * const kindOf = ({ whole }: PartMetadata) => (whole ? 'base' : 'delta');
 */
export interface PartMetadata {
  /** Whether it holds the whole state, or what changed since the checkpoint before. */
  whole: boolean;
  /** Where the structure is. */
  key: string;
  /** The one that the structure ends with. It tells it from another store's under the same key. */
  checksum: number;
  /** An array over 256 MiB is listed slice by slice, under one name. */
  tensors: Omit<TensorReadRequest, 'nonce'>[];
  /** The size of the structure and the tensors together. */
  bytes: number;
  /**
   * The sequences of the parts that a delta builds on. The first release's need all since a whole one.
   * @internal
   */
  needs?: number[];
  /**
   * In a whole part, the paths of the sections that later parts change apart from the rest.
   * @internal
   */
  sections?: Key[][];
}

/**
 * A whole file to write.
 *
 * @example
 * const logWrite = ({ key, bytes }: BytesWriteRequest) => console.log(key, bytes.length);
 */
export interface BytesWriteRequest {
  key: string;
  bytes: Uint8Array;
}

/**
 * One tensor to write. Requests with the same key share a file, and the slices of a huge array have
 * the same name and different keys. Do not keep `data`, which may change once the write has
 * settled.
 *
 * @example
 * const filesOf = (requests: TensorWriteRequest[]) => new Set(requests.map(({ key }) => key));
 */
export interface TensorWriteRequest extends NamedTensor {
  key: string;
  /** Identifies the store. A read that gives one refuses a file that was written with another. */
  nonce?: string;
}

/**
 * A whole file to read.
 *
 * @example
 * const logRead = ({ key }: BytesReadRequest) => console.log(`Reading ${key}`);
 */
export interface BytesReadRequest {
  key: string;
}

/**
 * One tensor to read, as it was written. Each slice of a huge array is read by a call of its own.
 *
 * @example
 * const logRead = ({ name, byteLength }: TensorReadRequest) => console.log(name, byteLength);
 */
export interface TensorReadRequest extends Omit<TensorWriteRequest, 'data'> {
  byteLength: number;
}

export const metadataKey = (folder: string): string => `${folder}metadata.cbor`;
export const structureKey = (folder: string, rank: number): string => `${folder}${rank}.cbor`;
export const tensorsKey = (folder: string, rank: number, file: number): string =>
  `${folder}${rank}-${file}.safetensors`;

/** Whether a file in a checkpoint's folder has one of the names above. */
export function isPartFile(name: string): boolean {
  return /^(metadata\.cbor|\d+\.cbor|\d+-\d+\.safetensors)$/.test(name);
}

/** Enough files at once to keep a disk or a network busy, and few enough to hold in memory. */
export const FILES_AT_ONCE = { concurrency: 4 };

export function groupByKey<Request extends { key: string }>(
  requests: readonly Request[],
): Map<string, Request[]> {
  const groups = new Map(requests.map(({ key }) => [key, [] as Request[]]));
  for (const request of requests) groups.get(request.key)?.push(request);
  return groups;
}
