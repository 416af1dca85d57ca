/** A door for the other folders of lib/. Values and changes as bytes. */
export { readChanges } from './codec/decode.js';
export { isCount, writeChanges } from './codec/encode.js';
export { BYTE, HASH_BYTES, MAJOR, MAX_NESTING } from './codec/format.js';
export { Reader } from './codec/reader.js';
export { Writer, type Detached } from './codec/writer.js';
