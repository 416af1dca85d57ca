/** The safetensors format, with our version and checksum in its metadata. */
import { bufferOf } from '../state/values.js';
import { checksum, checkVersion, damaged, foreign, VERSION } from '../storage/checksum.js';

const ELEMENT_BYTES = {
  BOOL: 1,
  U8: 1,
  I8: 1,
  U16: 2,
  I16: 2,
  F16: 2,
  U32: 4,
  I32: 4,
  F32: 4,
  U64: 8,
  I64: 8,
  F64: 8,
} as const;

export type Dtype = keyof typeof ELEMENT_BYTES;

export interface NamedTensor {
  name: string;
  dtype: Dtype;
  shape: number[];
  /** The elements, little-endian and in row-major order. */
  data: Uint8Array;
}

/** The header's one key that names no tensor. */
export const RESERVED_NAME = '__metadata__';

const LENGTH_BYTES = 8;
/** The checksum comes first, so that it is found without parsing. */
const OPENING = `{"${RESERVED_NAME}":{"crc32":"`;
const CHECKSUM_START = LENGTH_BYTES + OPENING.length;
const CHECKSUM_END = CHECKSUM_START + 8;

export function encodeSafetensors(
  key: string,
  tensors: readonly NamedTensor[],
  nonce?: string,
): Uint8Array {
  // The format allows no gaps, so only this order aligns each tensor to its elements.
  const sorted = tensors.toSorted((a, b) => ELEMENT_BYTES[b.dtype] - ELEMENT_BYTES[a.dtype]);
  let size = 0;
  const entries = sorted.map(({ name, dtype, shape, data }) => {
    const entry = { dtype, shape, data_offsets: [size, (size += data.length)] };
    return `,${JSON.stringify(name)}:${JSON.stringify(entry)}`;
  });
  const fields = JSON.stringify({ dogear: String(VERSION), nonce }).slice(1);
  const header = Buffer.from(`${OPENING}00000000",${fields}${entries.join('')}}`);
  const start = LENGTH_BYTES + Math.ceil(header.length / 8) * 8;

  const file = Buffer.allocUnsafeSlow(start + size);
  const front = file.subarray(0, start).fill(' ');
  front.writeBigUInt64LE(BigInt(start - LENGTH_BYTES));
  front.set(header, LENGTH_BYTES);
  let at = start;
  for (const { data } of sorted) {
    file.set(data, at);
    at += data.length;
  }
  front.write(spellChecksum(key, file), CHECKSUM_START);
  return file;
}

/** Checks a file, and returns the bytes of its tensors by name. They are views of the file. */
export function decodeSafetensors(
  key: string,
  bytes: Uint8Array | undefined,
  nonce?: string,
): Map<string, Uint8Array> {
  if (!bytes) throw damaged(key, 'is missing');
  const file = bufferOf(bytes);
  if (file.subarray(CHECKSUM_START, CHECKSUM_END).toString() !== spellChecksum(key, file)) {
    throw damaged(key, 'does not match its checksum');
  }
  const start = LENGTH_BYTES + Number(file.readBigUInt64LE());
  const header = JSON.parse(file.subarray(LENGTH_BYTES, start).toString());
  const { [RESERVED_NAME]: metadata, ...entries } = header;
  checkVersion(key, Number(metadata.dogear));
  if (nonce !== undefined && metadata.nonce !== nonce) throw foreign(key);
  return new Map(
    Object.entries<{ data_offsets: number[] }>(entries).map(([name, entry]) => {
      const [from, to] = entry.data_offsets;
      return [name, file.subarray(start + from, start + to)];
    }),
  );
}

function spellChecksum(key: string, file: Uint8Array): string {
  const sum = checksum(key, file.subarray(0, CHECKSUM_START), file.subarray(CHECKSUM_END));
  return sum.toString(16).padStart(8, '0');
}
