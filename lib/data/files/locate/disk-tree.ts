import { isUtf8 } from 'node:buffer';
import type { Dirent, Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import pMap from 'p-map';
import type { DogearError } from '../../../errors.js';
import { AT_ONCE, unreadable } from '../file.js';
import type { Tree } from './glob.js';

export const CHECK_ACCESS = 'Check that it is there and that this user may read it.';
/** A glob may be too long for a name. */
const MISSING = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];
const BAD_LINK =
  'It is a link that cannot be followed, so rows may be missing. ' +
  'Make its target readable, remove the link, or narrow the glob to leave it out.';
const BAD_NAME = 'Its name is not valid UTF-8. Rename it, or narrow the glob to leave it out.';

export interface DiskTree extends Tree {
  stat(path: string): Promise<Stats | undefined>;
}

interface Entry {
  /** As `list` gives them. What may be a file or a folder is listed as both. */
  names: string[];
  /** Why it is refused if the glob needs it. */
  fault?: DogearError;
}

/** The local files, as seen from `cwd`. It lists each folder once. */
export function diskTree(cwd: string): DiskTree {
  const locate = (path: string): string => resolve(cwd, path);
  const listings = new Map<string, Promise<string[]>>();
  const faults = new Map<string, DogearError>();
  const reach = (path: string): string => {
    const location = locate(path);
    if (faults.has(location)) throw faults.get(location);
    return location;
  };
  const namesIn = async (folder: string): Promise<string[]> => {
    const found = await ifPresent(folder, (path) =>
      readdir(path, { withFileTypes: true, encoding: 'buffer' }),
    );
    const entries = await pMap(found ?? [], (entry) => entryOf(folder, entry), AT_ONCE);
    for (const { names, fault } of entries) if (fault) faults.set(resolve(folder, names[0]), fault);
    return entries.flatMap(({ names }) => names);
  };
  return {
    locate,
    has: async (path) => (await ifPresent<Stats>(locate(path), stat)) !== undefined,
    stat: async (path) => ifPresent<Stats>(reach(path), stat),
    identify: async (folder) => (await ifPresent<string>(reach(folder), realpath)) ?? folder,
    async list(folder) {
      const listing = listings.get(folder) ?? namesIn(reach(folder));
      listings.set(folder, listing);
      return listing;
    },
  };
}

/** Bun gives only the bytes of a name, without its type. */
async function entryOf(folder: string, entry: Dirent<Buffer> | Uint8Array): Promise<Entry> {
  const isBare = entry instanceof Uint8Array;
  const bytes = isBare ? Buffer.from(entry) : entry.name;
  const name = bytes.toString();
  const path = join(folder, name);
  try {
    const target =
      isBare || entry.isSymbolicLink()
        ? await stat(Buffer.concat([Buffer.from(folder + sep), bytes]))
        : entry;
    const fault = isUtf8(bytes) ? undefined : unreadable(path, BAD_NAME);
    return { names: [target.isDirectory() ? `${name}/` : name], fault };
  } catch (error) {
    return { names: [name, `${name}/`], fault: unreadable(path, BAD_LINK, error) };
  }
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
