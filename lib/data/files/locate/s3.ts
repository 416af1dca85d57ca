import { Bucket, type S3Object } from '../../../storage/s3/bucket.js';
import { parseS3Url } from '../../../storage/s3/url.js';
import { changed, unreadable, type DataFile } from '../file.js';
import { GLOB_SIGN, matchGlob } from './glob.js';
import { KeyTree } from './key-tree.js';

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
  const tree = new KeyTree(objects, (path) => bucket.urlOf(path));
  return (await matchGlob(tree, key)).flatMap((path) => tree.at(path));
}

function s3File(bucket: Bucket, { key, size, etag }: S3Object): DataFile {
  const location = bucket.urlOf(key);
  return {
    location,
    path: location,
    remote: true,
    size,
    version: `${size} ${etag}`,
    async read(start, wantedEnd, signal) {
      const end = Math.min(wantedEnd, size);
      if (start >= end) return Buffer.alloc(0);
      const bytes = await bucket.read(key, { start, end }, { etag, signal });
      if (!bytes) throw unreadable(location, 'It was deleted while it was being read.');
      if (bytes.length !== end - start) throw changed(location);
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    },
  };
}
