/** A record is a file that holds one CBOR array: `["dogear", version, body, checksum]`. */
import { MAJOR, Reader, Writer, type Detached } from '../state/encoding.js';
import { bufferOf } from '../state/values.js';
import { checksum, checkVersion, damaged, isDamage } from './checksum.js';
import type { Storage } from './storage.js';

const MAGIC = 'dogear';
/** The checksum is always spelt as a 64-bit integer, so that it is found without decoding. */
const UINT64 = 0x1b;
const TRAILER_BYTES = 9;
const CHECKSUM_BYTES = 4;

const writer = new Writer();

export function writeRecord(
  key: string,
  writeBody: (writer: Writer) => void,
  detached?: Detached,
  version = 1,
): Uint8Array {
  writer.startFile(detached);
  writer.head(MAJOR.array, 4);
  writer.string(MAGIC);
  writer.number(version);
  writeBody(writer);
  writer.byte(UINT64);
  const bytes = writer.finishBytes(0);
  const at = bytes.length - CHECKSUM_BYTES;
  bufferOf(bytes).writeUInt32BE(checksum(key, bytes.subarray(0, at)), at);
  return bytes;
}

/** The checksum that a record ends with. */
export function checksumOf(record: Uint8Array): number {
  return bufferOf(record).readUInt32BE(record.length - CHECKSUM_BYTES);
}

/** Checks a record, and returns a reader that stands at its body. */
export function openRecord(
  key: string,
  bytes: Uint8Array | undefined,
  detached: ReadonlyMap<string, ArrayBuffer> = new Map(),
): Reader {
  if (!bytes) throw damaged(key, 'is missing');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const at = bytes.length - CHECKSUM_BYTES;
  if (bytes.length <= TRAILER_BYTES || checksumOf(bytes) !== checksum(key, bytes.subarray(0, at))) {
    throw damaged(key, 'does not match its checksum');
  }
  const reader = new Reader(bufferOf(bytes), view, 0, bytes.length - TRAILER_BYTES, detached);
  reader.head(MAJOR.array);
  reader.string();
  checkVersion(key, reader.number());
  return reader;
}

export function encodeRecord(key: string, body: unknown, version = 1): Uint8Array {
  return writeRecord(key, (writer) => writer.value(body, 0), undefined, version);
}

export function decodeRecord<Body>(key: string, bytes: Uint8Array | undefined): Body {
  return openRecord(key, bytes).value(0) as Body;
}

export function putRecord(storage: Storage, key: string, body: unknown): Promise<void> {
  return storage.put(key, encodeRecord(key, body));
}

/** Gives `undefined` for a record that is missing or damaged. */
export async function findRecord<Body>(storage: Storage, key: string): Promise<Body | undefined> {
  const bytes = await storage.get(key);
  try {
    return bytes && decodeRecord<Body>(key, bytes);
  } catch (error) {
    if (!isDamage(error)) throw error;
  }
}
