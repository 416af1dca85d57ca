import type { Readable } from 'node:stream';
import type { GetObjectOutput, S3, S3ClientConfig } from '@aws-sdk/client-s3';
import pLimit from 'p-limit';
import { DogearError, quoteWhole } from '../../errors.js';
import { missingPeer } from '../../peer.js';
import { allocate } from '../allocate.js';
import type { ByteRange } from '../storage.js';
import { persevere, statusOf } from './failure.js';

export interface S3Object {
  key: string;
  size: number;
  /** It changes when the contents do. */
  etag: string;
}

interface ReadOptions {
  /** Fail with `WRONG_DATA` if the object no longer has this one. */
  etag?: string;
  signal?: AbortSignal;
}

/** More calls than this wait their turn here, where no time-out runs. */
const CALLS_AT_ONCE = 32;

/** Amazon's directory buckets list only whole folders. */
const DIRECTORY_BUCKET = /--xa?-s3$/;

/** Reads any object of a bucket. It takes every key that S3 does, and never writes. */
export class Bucket {
  readonly name: string;
  /** @internal */
  readonly client: S3;
  readonly #limit = pLimit(CALLS_AT_ONCE);

  private constructor(name: string, client: S3) {
    this.name = name;
    this.client = client;
  }

  /** Makes no request. `config` goes to the SDK's client, over its usual configuration. */
  static async open(name: string, config: object = {}): Promise<Bucket> {
    const sdk = await import('@aws-sdk/client-s3').catch(
      missingPeer('@aws-sdk/client-s3', 'An s3:// URL'),
    );
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
    // The SDK would count the wait for one of its 50 sockets as time to connect.
    const agent = { keepAlive: true, maxSockets: Infinity };
    const defaults: S3ClientConfig = {
      followRegionRedirects: true,
      // Few servers but Amazon's have a host name for each bucket.
      forcePathStyle: Boolean('endpoint' in config || AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL),
      // The SDK would wait for ever on a silent connection.
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: 60_000,
        httpAgent: agent,
        httpsAgent: agent,
      },
    };
    return new Bucket(name, new sdk.S3({ ...defaults, ...config }));
  }

  urlOf(key: string): string {
    return `s3://${this.name}/${key}`;
  }

  /** Does `work` in its turn, and again while it fails for a passing reason. */
  call<T>(verb: string, key: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return persevere(verb, this.urlOf(key), () => this.#limit(work), signal);
  }

  /** The objects whose keys start with `prefix`, sorted, without the markers that stand for folders. */
  async list(prefix: string, signal?: AbortSignal): Promise<S3Object[]> {
    const objects: S3Object[] = [];
    let token: string | undefined;
    do {
      // XML cannot carry every key, so they come escaped.
      const request = {
        Prefix: this.#listable(prefix),
        ContinuationToken: token,
        EncodingType: 'url' as const,
      };
      const page = await this.call(
        'list',
        prefix,
        () => this.client.listObjectsV2({ Bucket: this.name, ...request }, { abortSignal: signal }),
        signal,
      );
      for (const { Key = '', Size: size = 0, ETag: etag = '' } of page.Contents ?? []) {
        const key = page.EncodingType ? decodeURIComponent(Key.replaceAll('+', ' ')) : Key;
        if (key.startsWith(prefix) && !key.endsWith('/')) objects.push({ key, size, etag });
      }
      token = page.NextContinuationToken;
      if (page.IsTruncated && !token) this.#lacks('a way to the next page of a listing');
    } while (token);
    return objects.sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  async stat(key: string, signal?: AbortSignal): Promise<S3Object | undefined> {
    const options = { abortSignal: signal };
    const stat = async (): Promise<S3Object | undefined> => {
      try {
        const head = await this.client.headObject({ Bucket: this.name, Key: key }, options);
        return { key, size: head.ContentLength ?? 0, etag: head.ETag ?? '' };
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
        // This reply has no body, so it does not say whether the key is missing or the bucket.
        await this.client.listObjectsV2(
          { Bucket: this.name, Prefix: this.#listable(key), MaxKeys: 1 },
          options,
        );
        return undefined;
      }
    };
    return this.call('read', key, stat, signal);
  }

  /** The range is cut short at the object's end. An object that does not exist gives `undefined`. */
  async read(
    key: string,
    range?: ByteRange,
    { etag, signal }: ReadOptions = {},
  ): Promise<Uint8Array | undefined> {
    // HTTP has no empty range, so that one asks for a byte.
    const Range = range && `bytes=${range.start}-${Math.max(range.start, range.end - 1)}`;
    const request = { Bucket: this.name, Key: key, Range, IfMatch: etag };
    const read = async (): Promise<Uint8Array | undefined> => {
      try {
        const reply = await this.client.getObject(request, { abortSignal: signal });
        const bytes = await this.#receive(key, reply, range);
        return range && range.start === range.end ? new Uint8Array() : bytes;
      } catch (error) {
        if ((error as Error).name === 'NoSuchKey') return undefined;
        if (statusOf(error) === 416) return new Uint8Array();
        if (statusOf(error) !== 412) throw error;
        const message = `${quoteWhole(this.urlOf(key))} changed while it was read. Restore it, or start again.`;
        throw new DogearError('WRONG_DATA', message);
      }
    };
    return this.call('read', key, read, signal);
  }

  #listable(prefix: string): string {
    return DIRECTORY_BUCKET.test(this.name) ? prefix.slice(0, prefix.lastIndexOf('/') + 1) : prefix;
  }

  async #receive(key: string, reply: GetObjectOutput, range?: ByteRange): Promise<Uint8Array> {
    const { ContentLength: length, ContentRange } = reply;
    const body = reply.Body as Readable;
    try {
      if (length === undefined) this.#lacks('the length of an object');
      const isWhole = length > 0 && !ContentRange;
      if (range && isWhole && (range.start > 0 || length > Math.max(1, range.end))) {
        this.#lacks('just the range that was asked for');
      }
      const bytes = allocate(key, length);
      let at = 0;
      for await (const chunk of body) {
        bytes.set(chunk, at);
        at += chunk.length;
      }
      if (at < length) throw new Error('The body broke off.');
      return bytes;
    } finally {
      body.destroy();
    }
  }

  #lacks(what: string): never {
    const message = `The endpoint of ${quoteWhole(this.urlOf(''))} did not give ${what}. Use one that follows S3.`;
    throw new DogearError('STORAGE_UNSUPPORTED', message);
  }
}
