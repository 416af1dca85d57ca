/** A file's content, which for a compressed file is what it unpacks to. */
import { chunksOf } from './chunks.js';
import { decompress, type Progress } from './decompress.js';
import type { SampledFile } from './fingerprint.js';
import { SIGNATURE_BYTES } from './kind.js';

export { TAIL_BYTES } from './chunks.js';

/** Reads forwards through a file's content. */
export class ByteReader {
  readonly #chunks: AsyncGenerator<Buffer, void>;
  readonly #progress: Progress = { packed: 0, unpacked: 0 };
  readonly #held: { start: number; bytes: Buffer }[] = [];
  /** The offset of the next chunk. */
  #reached: number;

  /** See `chunksOf` for how far it reads ahead. */
  constructor(file: SampledFile, start: number, expectedEnd: number, aheadBytes?: number) {
    this.#reached = file.compression ? 0 : start;
    const chunks = chunksOf(file, this.#reached, expectedEnd, aheadBytes);
    this.#chunks = file.compression ? decompress(file, chunks, this.#progress) : chunks;
  }

  /** How many bytes of the file a byte of its content has taken so far. */
  get packing(): number {
    const { packed, unpacked } = this.#progress;
    return unpacked > 0 ? packed / unpacked : 1;
  }

  /** `length` bytes, or fewer at the file's end. All before `offset` is given up. */
  async peek(offset: number, length: number): Promise<Buffer> {
    const held = this.#held;
    const end = offset + length;
    for (;;) {
      while (held.length > 0 && held[0].start + held[0].bytes.length <= offset) held.shift();
      if (this.#reached >= end) break;
      const { value: bytes } = await this.#chunks.next();
      if (!bytes) break;
      held.push({ start: this.#reached, bytes });
      this.#reached += bytes.length;
    }
    const parts = held
      .filter(({ start }) => start < end)
      .map(({ start, bytes }) => bytes.subarray(Math.max(0, offset - start), end - start));
    return parts.length === 1 ? parts[0] : Buffer.concat(parts);
  }

  async close(): Promise<void> {
    await this.#chunks.return();
  }
}

/** The content from `offset` on. A plain file seeks, and a compressed one unpacks its way there. */
export async function* contentOf(
  file: SampledFile,
  offset = 0,
  aheadBytes?: number,
): AsyncGenerator<Buffer, void> {
  const chunks = chunksOf(file, file.compression ? 0 : offset, file.size, aheadBytes);
  if (!file.compression) return yield* chunks;
  for await (const bytes of decompress(file, chunks, { packed: 0, unpacked: 0 })) {
    if (offset < bytes.length) yield bytes.subarray(offset);
    offset = Math.max(0, offset - bytes.length);
  }
}

/** Enough of the content's start to tell its kind. */
export async function headOf(file: SampledFile): Promise<Buffer> {
  const reader = new ByteReader(file, 0, SIGNATURE_BYTES);
  try {
    return await reader.peek(0, SIGNATURE_BYTES);
  } finally {
    await reader.close();
  }
}
