import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../errors.js';
import { checkKey, checkPrefix, checkRead, checkWrite } from '../arguments.js';
import type { ByteRange, Storage } from '../storage.js';
import { isTemporary, temporaryName } from '../temporary.js';
import { Bucket } from './bucket.js';
import { PART_BYTES, upload } from './upload.js';
import { parseS3Url } from './url.js';

/** Each key is an object under one prefix of a bucket. */
export class S3Storage implements Storage {
  readonly url: string;
  readonly #bucket: Bucket;
  /** Empty, or with a `/` at its end. */
  readonly #root: string;
  /** By whether the write is multipart, since some endpoints heed the condition on only one kind. */
  readonly #conditionChecks = new Map<boolean, Promise<void>>();

  private constructor(bucket: Bucket, root: string) {
    this.#bucket = bucket;
    this.#root = root;
    this.url = bucket.urlOf(root).slice(0, -1);
  }

  static async open(url: string, config?: object): Promise<S3Storage> {
    const { bucket, key } = parseS3Url(url);
    const root = key === '' || key.endsWith('/') ? key : `${key}/`;
    checkPrefix(root);
    return new S3Storage(await Bucket.open(bucket, config), root);
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    checkRead(key, range);
    return this.#bucket.read(this.#root + key, range);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    checkWrite(key, bytes);
    const multipart = bytes.length > PART_BYTES;
    await upload(this.#bucket, { key: this.#root + key, bytes, ifAbsent: false, multipart });
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    checkWrite(key, bytes);
    const multipart = bytes.length > PART_BYTES;
    await this.#checkConditionOnce(multipart);
    return upload(this.#bucket, { key: this.#root + key, bytes, ifAbsent: true, multipart });
  }

  async list(prefix: string): Promise<string[]> {
    checkPrefix(prefix);
    const objects = await this.#bucket.list(this.#root + prefix);
    return objects
      .map(({ key }) => key.slice(this.#root.length))
      .filter((key) => !isTemporary(key));
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    await this.#remove(key);
  }

  async deletePrefix(prefix: string): Promise<void> {
    await pMap(await this.list(prefix), (key) => this.#remove(key), { concurrency: 16 });
  }

  async #remove(key: string): Promise<void> {
    const request = { Bucket: this.#bucket.name, Key: this.#root + key };
    await this.#bucket.call('delete', request.Key, () => this.#bucket.client.deleteObject(request));
  }

  #checkConditionOnce(multipart: boolean): Promise<void> {
    const check =
      this.#conditionChecks.get(multipart) ??
      this.#checkCondition(multipart).catch((error) => {
        this.#conditionChecks.delete(multipart);
        throw error;
      });
    this.#conditionChecks.set(multipart, check);
    return check;
  }

  /** Creates a key of its own twice, which must fail the second time. */
  async #checkCondition(multipart: boolean): Promise<void> {
    const name = temporaryName();
    const trial = { key: this.#root + name, bytes: new Uint8Array(1), ifAbsent: true, multipart };
    const first = await upload(this.#bucket, trial);
    const second = await upload(this.#bucket, trial);
    // A writer may lack the right to delete. No listing shows what is left then.
    await this.#remove(name).catch(() => undefined);
    if (first && !second) return;
    throw new DogearError(
      'STORAGE_UNSUPPORTED',
      `The endpoint of ${quoteWhole(this.url)} ignores conditional writes (If-None-Match), so two ` +
        'writers could overwrite each other. Use one that heeds them, or a folder.',
    );
  }
}
