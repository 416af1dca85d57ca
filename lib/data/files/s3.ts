import { basename, dirname, join, resolve } from 'node:path';
import { Bucket, type S3Object } from '../../storage/s3/bucket.js';
import { parseS3Url } from '../../storage/s3/url.js';
import { changed, unreadable, type DataFile } from './file.js';
import { entry, GLOB_SIGN, matchGlob, type Entry } from './glob.js';

/** Kept so that each epoch does not connect, and look for credentials, again. */
const buckets = new Map<string, Promise<Bucket>>();

/** The objects that a URL or a glob of URLs names. A key that exists is never taken for a glob. */
export async function findInS3(url: string): Promise<DataFile[]> {
  const { bucket: name, key } = parseS3Url(url);
  const opening = buckets.get(name) ?? Bucket.open(name);
  buckets.set(name, opening);
  const bucket = await opening;
  return (await findObjects(bucket, key)).map((object) => s3File(bucket, object));
}

async function findObjects(bucket: Bucket, key: string): Promise<S3Object[]> {
  const sign = key.search(GLOB_SIGN);
  if (sign < 0) {
    const object = key === '' || key.endsWith('/') ? undefined : await bucket.stat(key);
    return object ? [object] : [];
  }
  const objects = await bucket.list(key.slice(0, sign));
  const exact = objects.find((object) => object.key === key);
  if (exact) return [exact];
  // As on a disk, the folders that exist are taken as they are spelt.
  let folder = key.slice(0, key.lastIndexOf('/') + 1);
  const exists = (): boolean => objects.some((object) => object.key.startsWith(folder));
  while (folder && !exists()) folder = folder.replace(/[^/]*\/$/, '');
  const below = objects.filter((object) => object.key.startsWith(folder));
  return match(below, folder.length, key.slice(folder.length));
}

/** Takes the keys for a tree of folders, so that globs mean what they do on a disk. */
async function match(objects: S3Object[], from: number, pattern: string): Promise<S3Object[]> {
  const root = resolve('/bucket');
  const pathOf = ({ key }: S3Object): string => join(root, key.slice(from));
  const folders = new Map<string, Entry[]>();
  const add = (path: string, isFile: boolean): void => {
    const parent = dirname(path);
    if (!folders.has(parent)) {
      folders.set(parent, []);
      if (parent.length > root.length) add(parent, false);
    }
    folders.get(parent)?.push(entry(basename(path), isFile));
  };
  for (const object of objects) add(pathOf(object), true);
  const matches = await matchGlob(root, pattern, async (path) => folders.get(resolve(path)) ?? []);
  const matched = new Set(matches.map((path) => join(root, path)));
  return objects.filter((object) => matched.has(pathOf(object)));
}

function s3File(bucket: Bucket, { key, size, etag }: S3Object): DataFile {
  const location = bucket.urlOf(key);
  return {
    location,
    size,
    version: `${size} ${etag}`,
    async read(start, wantedEnd) {
      const end = Math.min(wantedEnd, size);
      if (start >= end) return Buffer.alloc(0);
      const bytes = await bucket.read(key, { start, end }, { etag });
      if (!bytes) throw unreadable(location, 'It was deleted while it was being read.');
      if (bytes.length !== end - start) throw changed(location);
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    },
  };
}
