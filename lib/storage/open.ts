import { unescape } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { DogearError, quote } from '../errors.js';
import { checkArgument, checkOptions, type Rule } from '../options.js';
import { DebugStorage } from './debug.js';
import { FileStorage } from './file/storage.js';
import { MemoryStorage } from './memory.js';
import { S3Storage } from './s3/storage.js';
import type { Storage } from './storage.js';

/**
 * The options of `openStorage`.
 *
 * @example
 * await openStorage('s3://bucket/runs', { s3: { endpoint: 'http://127.0.0.1:9000' } });
 */
export interface StorageOptions {
  /**
   * An `S3ClientConfig`, laid over the AWS SDK's usual configuration, which is the default. It is
   * not part of `url`. With an endpoint here or in the environment, requests are path-style unless
   * it has `forcePathStyle: false`.
   */
  s3?: object;
}

const AN_OBJECT: Rule = ['an object', (value) => typeof value === 'object' && value !== null];
const A_LOCATION: Rule = [
  'a path or a URL',
  (value) => value instanceof URL || (typeof value === 'string' && /^[^\0]+$/.test(value)),
];

/**
 * Opens a location. Nothing is created until the first write, and a storage needs no closing.
 *
 * - A path or a `file:` URL is a folder, with a file for each key. The URL needs an absolute path,
 *   with `?` and `#` escaped. A delete also removes the folders that it leaves empty. A symbolic
 *   link is one key, and deleting it removes only the link. A `lost+found` that may not be read
 *   counts as empty.
 * - `s3://bucket/prefix` is the objects under that prefix. As in the AWS CLI, `%` and `?` are
 *   literal. At most 32 calls are under way, and the others wait without timing out. A 409, a 5xx,
 *   a broken reply and 60 seconds of silence are retried for a minute. Each object has the id of
 *   its write in the metadata `dogear-write`. Errors give S3's name and status for the failure, but
 *   no `cause`, since the SDK's error can hold credentials.
 * - `memory:` is a new storage in this thread, and `memory:name` one that lasts as long as the
 *   thread.
 * - `debug:LOGDIR?storage=URL` is a `DebugStorage` around the storage at `URL`.
 *
 * @throws `INVALID_ARGUMENT` for an unknown scheme or a file in place of a folder, and
 * `MISSING_PEER` if an `s3:` URL finds no `@aws-sdk/client-s3`. A missing AWS region gives
 * `INVALID_ARGUMENT` too, but at the first call.
 * @example
 * const storage = await openStorage('s3://my-bucket/runs/7');
 * await storage.put('notes/today', Buffer.from('hello'));
 */
export async function openStorage(
  location: string | URL,
  options: StorageOptions = {},
): Promise<Storage> {
  checkArgument('openStorage', 'location', location, A_LOCATION);
  checkOptions('openStorage', options, { s3: AN_OBJECT });
  const text = String(location);
  // A single letter is a Windows drive.
  const [, scheme = '', rest = ''] = /^([a-z][a-z\d+.-]+):(.*)$/is.exec(text) ?? [];
  switch (scheme.toLowerCase()) {
    case 'file':
      return FileStorage.open(pathOf(text));
    case 'memory':
      return rest.replace('//', '') ? MemoryStorage.named(rest) : new MemoryStorage();
    case 's3':
      return S3Storage.open(location instanceof URL ? unescape(text) : text, options.s3);
    case 'debug':
      return openDebug(rest, options);
  }
  // The rest of a URL may hold a password, so no message shows it.
  if (rest.startsWith('/')) {
    refuse(`a path, or a file:, memory:, s3: or debug: URL; found the scheme ${quote(scheme)}`);
  }
  return FileStorage.open(text);
}

async function openDebug(rest: string, options: StorageOptions): Promise<Storage> {
  const [, folder, inner] = /^([^?]+)\?storage=(.+)$/s.exec(rest) ?? [];
  if (!folder) refuse('debug:LOGDIR?storage=URL; found a debug: URL without one of the two');
  // The inner URL is either written out, with its own escapes, or escaped as a whole.
  const wrapped = await openStorage(inner.includes(':') ? inner : unescape(inner), options);
  return new DebugStorage(
    wrapped,
    folder.startsWith('/') ? pathOf(`file:${folder}`) : unescape(folder),
  );
}

function pathOf(url: string): string {
  // A URL parser would start any other path at the root, and drop what follows a ? or a #.
  if (!/^file:(\/\/[^/]*\/|\/(?!\/))/i.test(url)) {
    refuse('a URL such as file:///data/run, or a plain path; found a URL without an absolute path');
  }
  if (/[?#]/.test(url)) refuse("%3F and %23 in a folder's URL; found a plain ? or #");
  try {
    return fileURLToPath(url);
  } catch {
    return refuse('a URL such as file:///data/run; found one with a host or a broken escape');
  }
}

function refuse(problem: string): never {
  throw new DogearError('INVALID_ARGUMENT', `openStorage expected ${problem}.`);
}
