import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { DogearError } from '../../../errors.js';
import { unreadable, type DataFile } from '../file.js';
import { CHUNK_BYTES, chunksOf } from './chunks.js';
import type { SampledFile } from './fingerprint.js';
import { loadZstd, ZstdLimit } from './zstd.js';

/** How many bytes have gone into a decoder, and how many have come out. */
export interface Progress {
  packed: number;
  unpacked: number;
}

/**
 * Unpacks the chunks of a compressed file, from its start. A checksum follows the bytes that it
 * covers, so an error names the file as `suspectFile`: rows that it gave before may be wrong.
 */
export async function* decompress(
  file: SampledFile,
  chunks: AsyncIterable<Buffer>,
  progress: Progress,
): AsyncGenerator<Buffer, void> {
  const { location, compression } = file;
  const zstd = compression === 'zstd' ? await loadZstd() : undefined;
  try {
    if (!zstd) return yield* gunzip(file, chunks, progress);
    for await (const bytes of zstd.stream(chunks, (read) => (progress.packed += read))) {
      progress.unpacked += bytes.length;
      yield bytes;
    }
  } catch (error) {
    if (error instanceof DogearError) throw error;
    if (error instanceof ZstdLimit) throw unreadable(location, error.message);
    const problem =
      `Its ${compression} data is damaged or cut short, so rows that it has given may be wrong. ` +
      'Replace it with a sound copy, and redo what was made from those rows.';
    throw Object.assign(unreadable(location, problem, error), { suspectFile: location });
  }
}

async function* gunzip(
  file: DataFile,
  chunks: AsyncIterable<Buffer>,
  progress: Progress,
): AsyncGenerator<Buffer, void> {
  const stream = createGunzip({ chunkSize: CHUNK_BYTES / 4 });
  let given = 0;
  // A failure of either stream ends the loop over the last one.
  const unpacked = pipeline(Readable.from(chunks, { objectMode: false }), stream, () => {});
  for await (const bytes of unpacked) {
    progress.packed = stream.bytesWritten;
    progress.unpacked = (given += bytes.length) + stream.readableLength;
    yield bytes;
  }
  if (stream.bytesWritten < file.size) await checkPadding(file, stream.bytesWritten);
}

/** zlib takes a zero byte after a member for the end, though a crash can leave zeros in between. */
async function checkPadding(file: DataFile, start: number): Promise<void> {
  for await (const chunk of chunksOf(file, start, file.size)) {
    if (chunk.some((byte) => byte !== 0)) throw new Error(`data follows zeros at byte ${start}`);
  }
}
