import { closeSync, fstatSync, openSync, read, type Stats } from 'node:fs';
import { sep } from 'node:path';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../errors.js';
import { CHECK_ACCESS, diskTree } from './disk-tree.js';
import { AT_ONCE, changed, unreadable, type DataFile } from '../file.js';
import { GLOB_SIGN, matchGlob } from './glob.js';

const readInto = promisify(read);

/** The files that a path or glob names. */
export async function findLocal(name: string, cwd: string): Promise<DataFile[]> {
  const tree = diskTree(cwd);
  const glob = name.replaceAll(sep, '/');
  if (!GLOB_SIGN.test(glob) && !(await tree.has(glob))) return [];
  const paths = (await matchGlob(tree, glob)).map(tree.locate);
  return pMap(paths, async (path) => localFile(path, await tree.stat(path)), AT_ONCE);
}

function localFile(path: string, stats: Stats | undefined): DataFile {
  if (!stats) throw unreadable(path, CHECK_ACCESS);
  if (stats.isDirectory()) {
    const advice = `Name its files with a glob, such as ${quoteWhole(`${path}${sep}*`)}.`;
    throw new DogearError('NO_FILES', `${quoteWhole(path)} is a folder. ${advice}`);
  }
  if (!stats.isFile()) {
    throw unreadable(path, 'A pipe or a device cannot be resumed. Save its output to a file.');
  }
  const { size, mtimeMs } = stats;
  return {
    location: path,
    size,
    // A copy may be given its original's time of change, but not its inode's.
    version: `${size} ${mtimeMs} ${stats.ctimeMs}`,
    async read(start, end) {
      const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(end, size) - start));
      let descriptor: number | undefined;
      try {
        // Opening at once lets the read go on while this thread parses earlier rows.
        descriptor = openSync(path, 'r');
        for (let filled = 0; filled < bytes.length;) {
          const rest = bytes.subarray(filled);
          const { bytesRead } = await readInto(descriptor, rest, 0, rest.length, start + filled);
          if (bytesRead === 0) throw changed(path);
          filled += bytesRead;
        }
        const now = fstatSync(descriptor);
        if (now.size !== size || now.mtimeMs !== mtimeMs) throw changed(path);
        return bytes;
      } catch (error) {
        throw error instanceof DogearError ? error : unreadable(path, CHECK_ACCESS, error);
      } finally {
        if (descriptor !== undefined) closeSync(descriptor);
      }
    },
  };
}
