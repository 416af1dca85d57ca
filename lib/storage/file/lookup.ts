import { dirname } from 'node:path';
import { ABSENT, type FileSystem, unless } from './file-system.js';

/** A folder that may be passed through but not opened cannot be asked for news. */
const SHUT = [...ABSENT, 'EACCES', 'EPERM'];

/**
 * Gives what `look` finds at a path, and believes only a second miss. An NFS client remembers that
 * a name is missing for up to a minute, unless it learns that the folder has changed. Opening the
 * folder makes it ask the server, and the folder's own name may need the same.
 */
export async function lookUp<Found>(
  fs: FileSystem,
  path: string,
  look: () => Promise<Found | undefined>,
): Promise<Found | undefined> {
  const found = await look();
  const parent = dirname(path);
  if (found !== undefined || parent === path) return found;
  const folder = await lookUp(fs, parent, () => unless(SHUT, fs.open(parent, 'r')));
  if (!folder) return undefined;
  await folder.close();
  return look();
}
