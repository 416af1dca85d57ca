/** The numbers of the delta format, which docs/contributing/delta-format.md describes. None may ever change. */
import type { BinaryKind } from '../kind.js';
import { MAX_DEPTH } from '../path.js';

export const MAGIC = 0xd0;
export const VERSION = 1;
export const HASH_BYTES = 8;

/** CBOR's major types, as they stand in the top three bits of an item's first byte. */
export const enum MAJOR {
  unsigned = 0x00,
  negative = 0x20,
  bytes = 0x40,
  text = 0x60,
  array = 0x80,
  map = 0xa0,
  tag = 0xc0,
  simple = 0xe0,
}

/** Whole first bytes. */
export const enum BYTE {
  branch = 0xbf,
  tombstone = 0xe0,
  false = 0xf4,
  true = 0xf5,
  null = 0xf6,
  undefined = 0xf7,
  double = 0xfb,
  end = 0xff,
}

/** Tags below 53,000 are registered with IANA. The others are ours. */
export const enum TAG {
  bigint = 2,
  negativeBigint = 3,
  Set = 258,
  Map = 259,
  patch = 53_248,
  order = 53_249,
  Date = 53_250,
  utf16 = 53_251,
  /** Only in checkpoints: binary data that is stored elsewhere. */
  detached = 53_253,
}

/** A Buffer is a byte string with no tag. */
export const BINARY_TAGS: Record<Exclude<BinaryKind, 'Buffer'>, number> = {
  Uint8Array: 64,
  Uint8ClampedArray: 68,
  Uint16Array: 69,
  Uint32Array: 70,
  BigUint64Array: 71,
  Int8Array: 72,
  Int16Array: 77,
  Int32Array: 78,
  BigInt64Array: 79,
  Float16Array: 84,
  Float32Array: 85,
  Float64Array: 86,
  ArrayBuffer: 53_252,
};

/** Protects the stack. A state's own limit is lower, and is checked when a delta is applied. */
export const MAX_NESTING = MAX_DEPTH + 4;
