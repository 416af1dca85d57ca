import pMap from 'p-map';
import { quote } from '../errors.js';
import type { Storage } from '../storage/storage.js';
import { damaged } from '../storage/checksum.js';
import { decodeRecord } from '../storage/record.js';
import { decodeSafetensors } from './safetensors.js';
import { FILES_AT_ONCE, groupByKey, metadataKey } from './metadata.js';
import type { BytesReadRequest, CheckpointMetadata, TensorReadRequest } from './metadata.js';

/**
 * Reads what a `StorageWriter` wrote. On each rank, a store reads the metadata first, and then
 * starts both other reads before it awaits either. Results are in the order of the requests, and
 * the caller owns them.
 *
 * @throws `DAMAGED_CHECKPOINT` for a file that is missing, damaged or another store's. Only that
 * code makes a store fall back to an earlier checkpoint. `UNSUPPORTED_VERSION` for a file of a
 * later release.
 * @example
 * // The parts are in a bucket, and only the manifests are in the folder.
 * const parts = await openStorage('s3://bucket/parts');
 * const options = { writer: new StorageWriter(parts), reader: new StorageReader(parts) };
 * const store = await CheckpointStore.open('runs/7', options);
 */
export class StorageReader {
  constructor(readonly storage: Storage) {}

  /** Gives what the writer's `finish` was given for that folder. */
  async readMetadata(folder: string): Promise<CheckpointMetadata> {
    const key = metadataKey(folder);
    return decodeRecord(key, await this.storage.get(key));
  }

  /** Gives the bytes of each file. */
  async readBytes(requests: readonly BytesReadRequest[]): Promise<Uint8Array[]> {
    const read = async ({ key }: BytesReadRequest): Promise<Uint8Array> => {
      const bytes = await this.storage.get(key);
      if (!bytes) throw damaged(key, 'is missing');
      return bytes;
    };
    return pMap(requests, read, FILES_AT_ONCE);
  }

  /** Gives the data of each tensor. */
  async readTensors(requests: readonly TensorReadRequest[]): Promise<Uint8Array[]> {
    if (requests.length === 0) return [];
    const results = new Map<TensorReadRequest, Uint8Array>();
    const read = async ([key, group]: [string, TensorReadRequest[]]): Promise<void> => {
      const tensors = decodeSafetensors(key, await this.storage.get(key), group[0].nonce);
      for (const request of group) {
        const data = tensors.get(request.name);
        if (!data) throw damaged(key, `lacks the tensor ${quote(request.name)}`);
        results.set(request, new Uint8Array(data));
      }
    };
    await pMap(groupByKey(requests), read, FILES_AT_ONCE);
    return requests.map((request) => results.get(request) as Uint8Array);
  }
}

/** A `StorageReader`, or any object with its methods. */
export type PartReader = Omit<StorageReader, 'storage'>;
