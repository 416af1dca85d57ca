import { allocate } from '../allocate.js';
import type { ByteRange } from '../storage.js';
import { ABSENT, type FileSystem, unless } from './file-system.js';
import { lookUp } from './lookup.js';

/** Node reads and writes less than 2 GiB in a call. */
const BYTES_PER_CALL = 2 ** 30;

export async function readFile(
  fs: FileSystem,
  path: string,
  { start, end }: ByteRange = { start: 0, end: Infinity },
): Promise<Uint8Array | undefined> {
  const file = await lookUp(fs, path, () => unless([...ABSENT, 'EISDIR'], fs.open(path, 'r')));
  if (!file) return undefined;
  try {
    const stats = await file.stat();
    if (stats.isDirectory()) return undefined;
    const bytes = allocate(path, Math.max(0, Math.min(end, stats.size) - start));
    for (let at = 0; at < bytes.length;) {
      const piece = bytes.subarray(at, at + BYTES_PER_CALL);
      const { bytesRead } = await file.read(piece, 0, piece.length, start + at);
      if (bytesRead === 0) return bytes.slice(0, at);
      at += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

/** Makes a new file whose contents are durable. Its name is not, until its folder is synced. */
export async function createFile(fs: FileSystem, path: string, bytes: Uint8Array): Promise<void> {
  const file = await fs.open(path, 'wx');
  try {
    for (let at = 0; at < bytes.length;) {
      const piece = bytes.subarray(at, at + BYTES_PER_CALL);
      at += (await file.write(piece, 0, piece.length)).bytesWritten;
    }
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Makes the names in a folder durable. Returns whether the folder is still there. */
export async function syncFolder(fs: FileSystem, path: string): Promise<boolean> {
  // Windows has no such call, and some network file systems answer it with EINVAL.
  if (process.platform === 'win32') return true;
  const folder = await unless(ABSENT, fs.open(path, 'r'));
  if (!folder) return false;
  try {
    await unless(['EINVAL'], folder.sync());
    return true;
  } finally {
    await folder.close();
  }
}
