/** Reads ranges of a file on an HTTP server, and notices if it changes. */
import type { IncomingMessage } from 'node:http';
import { DogearError } from '../../../../errors.js';
import { changed, unreadable } from '../../file.js';
import { bodyOf, get, type HttpRequest, type HttpResource } from './request.js';
import { persevere, Retries, TransientError } from './retries.js';

/** A file as it was found. */
export interface FileVersion {
  size: number;
  /** Its ETag, or else its time of change, if the server gives one. */
  validator?: string;
}

/** Asks for one byte, since a URL that is signed for GET refuses HEAD. */
export function probe(resource: HttpResource): Promise<FileVersion & { hasRanges: boolean }> {
  return persevere(resource, async () => {
    const response = await get(resource, { range: 'bytes=0-0' });
    const hasRanges = response.statusCode !== 200;
    try {
      // Only an empty file has no first byte.
      const size = response.statusCode === 416 ? 0 : extentOf(resource, response).size;
      // A body of one byte is read too, which keeps its connection.
      const length = hasRanges || size === undefined ? await lengthOf(response) : 0;
      return { size: size ?? length, validator: validatorOf(response), hasRanges };
    } finally {
      release(response);
    }
  });
}

export async function readRange(
  resource: HttpResource,
  found: FileVersion,
  start: number,
  wantedEnd: number,
  signal?: AbortSignal,
): Promise<Buffer> {
  const end = Math.min(wantedEnd, found.size);
  const bytes = Buffer.allocUnsafeSlow(Math.max(0, end - start));
  let filled = 0;
  for await (const chunk of download(resource, found, start, end, { signal })) {
    filled += chunk.copy(bytes, filled);
  }
  return bytes;
}

/**
 * The bytes from `start` up to `end`. A body that breaks off is asked for again from where it was,
 * and one that starts too early, as from a server without ranges, is dropped up to there.
 */
export async function* download(
  resource: HttpResource,
  { size, validator }: FileVersion,
  start: number,
  end: number,
  request: HttpRequest,
): AsyncGenerator<Buffer, void> {
  const retries = new Retries(resource, request.signal);
  for (let offset = start; offset < end;) {
    let response: IncomingMessage | undefined;
    try {
      response = await get(resource, { ...request, range: `bytes=${offset}-${end - 1}` });
      if (response.statusCode === 416) throw changed(resource.location);
      const extent = extentOf(resource, response);
      const isSame = !validator || validator === (validatorOf(response) ?? validator);
      if (!isSame || size !== (extent.size ?? size)) throw changed(resource.location);
      if (extent.start > offset) throw wrongRange(resource);
      let at = extent.start;
      for await (const chunk of bodyOf(response)) {
        const wanted = chunk.subarray(Math.max(0, offset - at), end - at);
        at += chunk.length;
        if (at > size) throw changed(resource.location);
        if (wanted.length > 0) {
          offset += wanted.length;
          retries.reset();
          yield wanted;
        }
        // A body that ends here is read to its end, which keeps its connection.
        if (at > end) return;
      }
      if (offset === end) return;
      if (response.headers['transfer-encoding'] && extent.size === undefined) {
        throw changed(resource.location);
      }
      throw new TransientError('the body broke off');
    } catch (error) {
      if (offset < end || error instanceof DogearError) await retries.after(error);
    } finally {
      release(response);
    }
  }
}

/** Where in the file a body starts, and the file's size if the response tells it. */
function extentOf(
  resource: HttpResource,
  response: IncomingMessage,
): { start: number; size?: number } {
  const { 'content-length': length, 'content-range': range = '' } = response.headers;
  if (response.statusCode === 200) return { start: 0, size: length ? Number(length) : undefined };
  const [, start, size] = /^bytes (\d+)-\d+\/(\d+)$/.exec(range) ?? [];
  if (!size) throw wrongRange(resource);
  return { start: Number(start), size: Number(size) };
}

async function lengthOf(response: IncomingMessage): Promise<number> {
  let length = 0;
  for await (const chunk of bodyOf(response)) length += chunk.length;
  return length;
}

function release(response: IncomingMessage | undefined): void {
  if (!response?.readableEnded) response?.destroy();
}

function validatorOf({ headers }: IncomingMessage): string | undefined {
  return headers.etag?.replace(/^W\//, '') ?? headers['last-modified'];
}

function wrongRange({ location }: HttpResource): Error {
  const problem = "The server did not give the range that was asked for, with the file's size.";
  return unreadable(location, `${problem} Download the file first.`);
}
