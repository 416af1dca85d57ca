export type {
  BytesReadRequest,
  BytesWriteRequest,
  CheckpointMetadata,
  CheckpointPlan,
  PartMetadata,
  TensorReadRequest,
  TensorWriteRequest,
} from './metadata.js';
export type { StoreOptions } from './options.js';
export { StorageReader } from './storage-reader.js';
export { StorageWriter } from './storage-writer.js';
export { CheckpointStore } from './store.js';
