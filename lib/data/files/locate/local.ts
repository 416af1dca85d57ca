import { closeSync, fstatSync, openSync, read, type Stats } from 'node:fs';
import { sep } from 'node:path';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../errors.js';
import { AT_ONCE, changed, TouchedFile, unreadable, type DataFile } from '../file.js';
import { CHECK_ACCESS, diskTree } from './disk-tree.js';
import { GLOB_SIGN, matchGlob } from './glob.js';

const readInto = promisify(read);

/** How many files a thread has open at most, however many partitions it runs. */
const MOST_OPEN = 8;
const TOO_MANY_OPEN = 'The process has too many files open. Close some, or raise `ulimit -n`.';

let opened = 0;
const waiting: (() => void)[] = [];

/** The files that a path or glob names. */
export async function findLocal(name: string, cwd: string): Promise<DataFile[]> {
  const tree = diskTree(cwd);
  const glob = name.replaceAll(sep, '/');
  if (!GLOB_SIGN.test(glob) && !(await tree.has(glob))) return [];
  const fileAt = async (path: string): Promise<DataFile> =>
    localFile(tree.locate(path), path, await tree.stat(path));
  return pMap(await matchGlob(tree, glob), fileAt, AT_ONCE);
}

function localFile(location: string, path: string, stats: Stats | undefined): DataFile {
  if (!stats) throw unreadable(location, CHECK_ACCESS);
  if (stats.isDirectory()) {
    const advice = `Name its files with a glob, such as ${quoteWhole(`${location}${sep}*`)}.`;
    throw new DogearError('NO_FILES', `${quoteWhole(location)} is a folder. ${advice}`);
  }
  if (!stats.isFile()) {
    throw unreadable(location, 'A pipe or a device cannot be resumed. Save its output to a file.');
  }
  const { size } = stats;
  const then = stampOf(stats);
  const check = (now: Stats): void => {
    const outcome = compare(then, stampOf(now));
    if (outcome === 'changed') throw changed(location);
    if (outcome === 'same') return;
    throw new TouchedFile(localFile(location, path, now), outcome === 'doubtful');
  };
  return {
    location,
    path,
    size,
    version: `${then.content} ${then.inode} ${then.ctime}`,
    read: (start, end) => readRange(location, start, Math.min(end, size), check),
  };
}

interface Stamp {
  content: string;
  inode: string;
  /** A copy may be given its original's mtime, but not this. */
  ctime: number;
  /** Whatever else moves `ctime` when it is set. */
  attributes: string;
}

function stampOf({
  size,
  mtimeMs,
  ino,
  birthtimeMs,
  ctimeMs,
  mode,
  uid,
  gid,
  nlink,
}: Stats): Stamp {
  return {
    content: `${size} ${mtimeMs}`,
    // The number of a deleted inode is used again.
    inode: `${ino} ${birthtimeMs}`,
    ctime: ctimeMs,
    attributes: `${mode} ${uid} ${gid} ${nlink}`,
  };
}

/** A write that puts the mtime back looks just like a `chmod` to the same mode: both are doubtful. */
function compare(then: Stamp, now: Stamp): 'same' | 'touched' | 'doubtful' | 'changed' {
  if (now.content !== then.content) return 'changed';
  // Some network file systems number their inodes anew from time to time.
  if (now.ctime === then.ctime) return now.inode === then.inode ? 'same' : 'touched';
  return now.inode === then.inode && now.attributes !== then.attributes ? 'touched' : 'doubtful';
}

async function readRange(
  location: string,
  start: number,
  end: number,
  check: (now: Stats) => void,
): Promise<Buffer> {
  if (opened < MOST_OPEN) opened++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  let descriptor: number | undefined;
  try {
    const bytes = Buffer.allocUnsafeSlow(Math.max(0, end - start));
    // Opening at once lets the read go on while this thread parses earlier rows.
    descriptor = openSync(location, 'r');
    for (let filled = 0; filled < bytes.length;) {
      const rest = bytes.subarray(filled);
      const { bytesRead } = await readInto(descriptor, rest, 0, rest.length, start + filled);
      if (bytesRead === 0) throw changed(location);
      filled += bytesRead;
    }
    check(fstatSync(descriptor));
    return bytes;
  } catch (error) {
    if (error instanceof DogearError) throw error;
    const isFull = ['EMFILE', 'ENFILE'].includes((error as NodeJS.ErrnoException).code ?? '');
    throw unreadable(location, isFull ? TOO_MANY_OPEN : CHECK_ACCESS, error);
  } finally {
    const next = waiting.shift();
    if (next) next();
    else opened--;
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
