import type { DataFile } from '../file.js';
import { LookAhead } from './look-ahead.js';

export const CHUNK_BYTES = 2 ** 20;
/** What is read at a time past the expected end, to finish a row. */
export const TAIL_BYTES = 2 ** 14;

/** The last chunk takes in a small remainder, so that a block and its tail are one read. */
function countChunks(bytes: number): number {
  return Math.max(1, Math.round(bytes / CHUNK_BYTES));
}

/** Where the first `count` chunks of a file of this size end. */
export function endOfChunks(size: number, count: number): number {
  return count >= countChunks(size) ? size : count * CHUNK_BYTES;
}

/**
 * A file's bytes as they are stored. It reads ahead as far as `expectedEnd`, by one chunk on a disk
 * and by `aheadBytes` from a server, and beyond that only on demand.
 */
export async function* chunksOf(
  file: DataFile,
  start: number,
  expectedEnd: number,
  aheadBytes = CHUNK_BYTES,
): AsyncGenerator<Buffer, void> {
  if (file.stream) return yield* file.stream(start);
  const end = Math.min(Math.max(start, expectedEnd) + TAIL_BYTES, file.size);
  const count = end > start ? countChunks(end - start) : 0;
  const ahead = new LookAhead({
    count,
    budget: file.remote ? aheadBytes : CHUNK_BYTES,
    bytesOf: () => CHUNK_BYTES,
    start(index, signal) {
      const from = start + index * CHUNK_BYTES;
      return file.read(from, start + endOfChunks(end - start, index + 1), signal);
    },
  });
  try {
    for (let index = 0; index < count; index++) yield await ahead.take(index);
  } finally {
    await ahead.close();
  }
  for (let offset = Math.max(start, end); offset < file.size;) {
    // Reads grow with the distance, as a long row needs.
    const length = Math.min(offset - end + 2 * TAIL_BYTES, CHUNK_BYTES);
    yield await file.read(offset, (offset += length));
  }
}

/** The same file, with the first `count` chunks that `chunksOf` asks for already in memory. */
export async function withFirstChunks<File extends DataFile>(
  file: File,
  count: number,
  signal: AbortSignal,
): Promise<File> {
  const all = countChunks(file.size);
  if (file.stream && all > 1) return file;
  const isWhole = all <= count;
  const chunks = Array.from({ length: Math.min(count, all) }, (_, index) =>
    file.read(index * CHUNK_BYTES, endOfChunks(file.size, index + 1), signal),
  );
  const first = Buffer.concat(await Promise.all(chunks));
  const read: DataFile['read'] = async (start, end, signal) =>
    isWhole || end <= first.length ? first.subarray(start, end) : file.read(start, end, signal);
  return { ...file, read, stream: undefined };
}
