export { DebugStorage } from './debug.js';
export { openStorage, type StorageOptions } from './open.js';
export type { ByteRange, Storage } from './storage.js';
