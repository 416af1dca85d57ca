import { createHash, randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../../errors.js';
import { REMOTE_AT_ONCE, type DataFile } from '../../file.js';
import { warnOnce } from '../../warn-once.js';
import { expandBraces } from '../glob.js';
import { withoutSecrets } from '../pattern.js';
import { download, probe, readRange } from './download.js';

/** A smaller file is soon read from its start. */
const LARGE_BYTES = 2 ** 26;

const ADVICE = {
  denied: 'Check that the URL is public, or that its signature or password is still valid.',
  missing: 'Check the URL. It may hold lists in braces, but a server cannot match * or ?.',
};

/** The files of an `http:` or `https:` URL. Braces make a list, except in its query. */
export async function findOnServer(name: string): Promise<DataFile[]> {
  const [path] = name.split(/[?#]/, 1);
  const paths = await expandBraces(path, withoutSecrets(name));
  return pMap(paths, (entry) => fileAt(entry + name.slice(path.length)), REMOTE_AT_ONCE);
}

async function fileAt(name: string): Promise<DataFile> {
  if (!URL.canParse(name)) {
    const advice = 'Check its host and port, and escape any sign in its password.';
    throw new DogearError('INVALID_ARGUMENT', `An HTTP URL is not valid. ${advice}`);
  }
  const url = new URL(name);
  const location = url.origin + url.pathname;
  const resource = { url, location, advice: ADVICE };
  const { hasRanges, ...found } = await probe(resource);
  const { size, validator } = found;
  if (!hasRanges && size > LARGE_BYTES) warnOfNoRanges(url.origin);
  return {
    location,
    id: createHash('sha256').update(url.href).digest('base64'),
    path: withoutSecrets(name),
    size,
    // Without a validator, nothing that was learnt of the file before can be trusted.
    version: `${size} ${validator ?? randomUUID()}`,
    remote: true,
    read: (start, end, signal) => readRange(resource, found, start, end, signal),
    stream: hasRanges
      ? undefined
      : (start, signal) => download(resource, found, start, size, { signal, isHeld: true }),
  };
}

function warnOfNoRanges(origin: string): void {
  warnOnce(
    'NO_RANGES',
    origin,
    `${quoteWhole(origin)} does not serve ranges, so each seek reads a file from its start. ` +
      'That makes shuffle: true, interleave and Parquet slow. Download the files first.',
  );
}
