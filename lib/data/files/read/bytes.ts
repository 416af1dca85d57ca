import { pipeline, Readable } from 'node:stream';
import { createGunzip, type Gunzip } from 'node:zlib';
import { DogearError } from '../../../errors.js';
import { unreadable, type DataFile } from '../file.js';
import type { SampledFile } from './fingerprint.js';

const CHUNK_BYTES = 2 ** 20;
/** What is read at a time past the expected end, to finish a row. */
export const TAIL_BYTES = 2 ** 14;

export function isGzip(file: SampledFile): boolean {
  return file.magic.startsWith('1f8b');
}

/** Reads forwards through a file's content, which for gzip is what it unpacks to. */
export class ByteReader {
  readonly #chunks: AsyncGenerator<Buffer, void>;
  readonly #gunzip: Gunzip | undefined;
  #held: { start: number; bytes: Buffer }[] = [];
  /** The offset of the next chunk. */
  #reached: number;

  /** It reads ahead as far as `expectedEnd`, and beyond that only on demand. */
  constructor(file: SampledFile, start: number, expectedEnd: number) {
    if (isGzip(file)) this.#gunzip = createGunzip({ chunkSize: CHUNK_BYTES / 4 });
    this.#reached = this.#gunzip ? 0 : start;
    const chunks = chunksOf(file, this.#reached, expectedEnd);
    this.#chunks = this.#gunzip ? unpack(file, chunks, this.#gunzip) : chunks;
  }

  /** How many bytes of the file a byte of its content has taken so far. */
  get packing(): number {
    const gunzip = this.#gunzip;
    return gunzip ? gunzip.bytesWritten / (this.#reached + gunzip.readableLength) : 1;
  }

  /** `length` bytes, or fewer at the file's end. All before `offset` is given up. */
  async peek(offset: number, length: number): Promise<Buffer> {
    const end = offset + length;
    for (;;) {
      this.#held = this.#held.filter(({ start, bytes }) => start + bytes.length > offset);
      if (this.#reached >= end) break;
      const { value: bytes } = await this.#chunks.next();
      if (!bytes) break;
      this.#held.push({ start: this.#reached, bytes });
      this.#reached += bytes.length;
    }
    const parts = this.#held
      .filter(({ start }) => start < end)
      .map(({ start, bytes }) => bytes.subarray(Math.max(0, offset - start), end - start));
    return parts.length === 1 ? parts[0] : Buffer.concat(parts);
  }

  async close(): Promise<void> {
    await this.#chunks.return();
  }
}

async function* chunksOf(
  file: DataFile,
  start: number,
  expectedEnd: number,
): AsyncGenerator<Buffer, void> {
  const readAt = (offset: number): Promise<Buffer> => {
    // Past the expected end, reads grow with the distance, as a long row needs.
    const wanted = Math.abs(expectedEnd - offset) + TAIL_BYTES;
    return file.read(offset, offset + Math.min(wanted, CHUNK_BYTES));
  };
  let ahead: Promise<Buffer> | undefined;
  try {
    for (let offset = start; offset < file.size;) {
      const chunk = await (ahead ?? readAt(offset));
      offset += chunk.length;
      ahead = offset < Math.min(expectedEnd, file.size) ? readAt(offset) : undefined;
      // Its failure is thrown when its turn comes.
      ahead?.catch(() => {});
      yield chunk;
    }
  } finally {
    await Promise.allSettled([ahead]);
  }
}

async function* unpack(
  file: DataFile,
  chunks: AsyncIterable<Buffer>,
  gunzip: Gunzip,
): AsyncGenerator<Buffer, void> {
  try {
    const packed = Readable.from(chunks, { objectMode: false });
    // A failure of either stream ends the loop over the last one.
    yield* pipeline(packed, gunzip, () => {});
    await checkPadding(file, gunzip.bytesWritten);
  } catch (error) {
    if (error instanceof DogearError) throw error;
    throw unreadable(file.location, 'Its gzip data is damaged or cut short. Copy it again.', error);
  }
}

/** zlib takes a zero byte after a member for the end, though a crash can leave zeros in between. */
async function checkPadding(file: DataFile, start: number): Promise<void> {
  for await (const chunk of chunksOf(file, start, file.size)) {
    if (chunk.some((byte) => byte !== 0)) throw new Error(`data follows zeros at byte ${start}`);
  }
}
