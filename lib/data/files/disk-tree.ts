import type { Dirent, Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pMap from 'p-map';
import { AT_ONCE, unreadable } from './file.js';
import type { Tree } from './glob.js';

export const CHECK_ACCESS = 'Check that it is there and that this user may read it.';
/** A glob may be too long for a name. */
const MISSING = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];

/** The local files, as seen from `cwd`. It lists each folder once. */
export function diskTree(cwd: string): Tree {
  const locate = (path: string): string => resolve(cwd, path);
  const listings = new Map<string, Promise<string[]>>();
  return {
    locate,
    has: async (path) => (await statOf(locate(path))) !== undefined,
    identify: async (folder) => (await ifPresent<string>(locate(folder), realpath)) ?? folder,
    list(folder) {
      const listing = listings.get(folder) ?? namesIn(locate(folder));
      listings.set(folder, listing);
      return listing;
    },
  };
}

export function statOf(path: string): Promise<Stats | undefined> {
  return ifPresent<Stats>(path, stat);
}

async function namesIn(folder: string): Promise<string[]> {
  const entries = await ifPresent(folder, (path) => readdir(path, { withFileTypes: true }));
  const nameOf = async (entry: Dirent): Promise<string> => {
    // A link that leads nowhere is listed as a file, so that it is refused if it matches.
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => entry) : entry;
    return target.isDirectory() ? `${entry.name}/` : entry.name;
  };
  return pMap(entries ?? [], nameOf, AT_ONCE);
}

/** What cannot be looked at is refused, since to pass over it would lose rows in silence. */
async function ifPresent<Fact>(
  path: string,
  look: (path: string) => Promise<Fact>,
): Promise<Fact | undefined> {
  try {
    return await look(path);
  } catch (error) {
    if (MISSING.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw unreadable(path, CHECK_ACCESS, error);
  }
}
