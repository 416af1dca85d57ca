import { closeSync, existsSync, fstatSync, openSync, read, type Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { dirname, relative, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../errors.js';
import { AT_ONCE, changed, unreadable, type DataFile } from './file.js';
import { entry, GLOB_SIGN, matchGlob, type Entry } from './glob.js';

const readInto = promisify(read);
const CHECK_ACCESS = 'Check that it is there and that this user may read it.';

/** The files that a path or glob names. A name that exists is never taken for a glob. */
export async function findLocal(pattern: string): Promise<DataFile[]> {
  const path = resolve(pattern);
  const stats = await statOf(path);
  if (stats?.isDirectory()) {
    const advice = `Name its files with a glob, such as ${quoteWhole(`${path}${sep}*`)}.`;
    throw new DogearError('NO_FILES', `${quoteWhole(path)} is a folder. ${advice}`);
  }
  if (stats) return [localFile(path, stats)];
  if (!GLOB_SIGN.test(path)) return [];
  return pMap(await expand(path), async (match) => localFile(match, await statOf(match)), AT_ONCE);
}

async function expand(path: string): Promise<string[]> {
  let folder = dirname(path);
  while (folder !== dirname(folder) && !(await statOf(folder))) folder = dirname(folder);
  const matches = await matchGlob(folder, relative(folder, path).replaceAll(sep, '/'), list);
  return matches.map((match) => resolve(folder, match));
}

/** A link that leads nowhere is listed as a file, so that it is refused if it matches. */
async function list(folder: string): Promise<Entry[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error) => {
    if (isMissing(error)) return [];
    throw unreadable(folder, CHECK_ACCESS, error);
  });
  return entries.map((found) => {
    const dangles = found.isSymbolicLink() && !existsSync(resolve(folder, found.name));
    return dangles ? entry(found.name, true) : found;
  });
}

async function statOf(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw unreadable(path, CHECK_ACCESS, error);
  }
}

function isMissing(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
}

function localFile(path: string, stats: Stats | undefined): DataFile {
  if (!stats) throw unreadable(path, CHECK_ACCESS);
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
