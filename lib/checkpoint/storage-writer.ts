import pMap from 'p-map';
import type { Storage } from '../storage/storage.js';
import { putRecord } from '../storage/record.js';
import { encodeSafetensors } from './safetensors.js';
import { FILES_AT_ONCE, groupByKey, metadataKey } from './metadata.js';
import type { BytesWriteRequest, CheckpointMetadata } from './metadata.js';
import type { CheckpointPlan, TensorWriteRequest } from './metadata.js';

/**
 * Writes the files of checkpoints. For each one, a store calls the methods in the order below. It
 * starts both writes before it awaits either, and gives the checkpoint up if any method fails.
 * The store deletes old files only under the keys that it asked for, in its own storage.
 *
 * @throws The errors of its `Storage`.
 * @example
 * class Logging extends StorageWriter {
 *   override async finish(metadata: CheckpointMetadata) {
 *     await super.finish(metadata);
 *     console.log(metadata.step, metadata.parts[0].bytes);
 *   }
 * }
 * const store = await CheckpointStore.open(storage, { writer: new Logging(storage) });
 */
export class StorageWriter {
  constructor(readonly storage: Storage) {}

  /** Runs on rank 0 alone, before any rank writes. A `Storage` needs no preparing. */
  prepare(plan: CheckpointPlan): Promise<void>;
  async prepare(): Promise<void> {}

  /** Runs on each rank, with all that the rank is about to write. */
  prepareStorage(requests: readonly (BytesWriteRequest | TensorWriteRequest)[]): Promise<void>;
  async prepareStorage(): Promise<void> {}

  /** Resolves once all are durable. */
  async writeBytes(requests: readonly BytesWriteRequest[]): Promise<void> {
    await writeEach(requests, ({ key, bytes }) => this.storage.put(key, bytes));
  }

  /** Resolves once all are durable, as one safetensors file for each key. */
  async writeTensors(requests: readonly TensorWriteRequest[]): Promise<void> {
    await writeEach(groupByKey(requests), ([key, tensors]) =>
      this.storage.put(key, encodeSafetensors(key, tensors, tensors[0].nonce)),
    );
  }

  /** Runs on rank 0 alone, once every rank has written. The store commits when it resolves. */
  async finish(metadata: CheckpointMetadata): Promise<void> {
    await putRecord(this.storage, metadataKey(metadata.folder), metadata);
  }
}

/** A `StorageWriter`, or any object with its methods. */
export type PartWriter = Omit<StorageWriter, 'storage'>;

/** Starts no write after one has failed, and leaves none running when it rejects. */
async function writeEach<File>(
  files: Iterable<File>,
  write: (file: File) => Promise<void>,
): Promise<void> {
  const started: Promise<void>[] = [];
  try {
    await pMap(files, (file) => started[started.push(write(file)) - 1], FILES_AT_ONCE);
  } finally {
    await Promise.allSettled(started);
  }
}
