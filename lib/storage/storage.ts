/**
 * The bytes from `start` up to, but not including, `end`. It is cut short at the value's end.
 *
 * @example
 * const firstEight = await storage.get('weights', { start: 0, end: 8 });
 */
export interface ByteRange {
  start: number;
  end: number;
}

/**
 * Bytes by key. `openStorage` gives one, and `CheckpointStore.open` also takes one of your own.
 * There, `get` may go on missing a key that it has missed before, but must otherwise be current, as
 * must `list`.
 *
 * Keys are relative, with `/` between their parts. A part is not empty, `.` or `..`, has at most
 * 255 bytes, and holds no backslash, control character or lone surrogate. Names like
 * `.dogear-UUID.tmp` are reserved. Do not use both `a` and `a/b`: a folder refuses the second, and
 * MinIO hides it. Nor should keys differ only in case, if the file system ignores it.
 *
 * @throws From any method:
 * - `INVALID_KEY` for a key that breaks these rules or is too long.
 * - `STORAGE_FULL` if no space or quota is left, and `STORAGE_NOT_FOUND` for a missing bucket.
 * - `STORAGE_DENIED` for a missing permission, a read-only disk, wrong credentials or an archived
 *   object.
 * - `STORAGE_UNSUPPORTED` for a disk without hard links, an endpoint that ignores conditions or
 *   ranges, or a read that is too large.
 * - `STORAGE_FAILED` for any other failure of the disk or the network.
 * @example
 * if (await storage.putIfAbsent('claims/7', Buffer.from(name))) console.log('It is ours.');
 */
export interface Storage {
  /** `openStorage(url)` opens the same storage again. It holds no credentials. */
  readonly url: string;
  /**
   * Gives bytes that the caller owns, or `undefined` if the key does not exist. By default it reads
   * the whole value, which must fit a Uint8Array: 4 GiB on Node 20.
   */
  get(key: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  /**
   * Readers see the old value or the whole new one. Once it resolves, the write is durable, and
   * until then `bytes` must not change. A write that rejects may or may not have been made.
   */
  put(key: string, bytes: Uint8Array): Promise<void>;
  /**
   * As `put`, unless the key exists. Returns whether this call wrote it. Of many callers, one wins.
   */
  putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean>;
  /** The whole keys that start with `prefix`, at any depth, sorted. It is not atomic. */
  list(prefix: string): Promise<string[]>;
  /** Does nothing for a key that does not exist. */
  delete(key: string): Promise<void>;
  /** Deletes the keys that `list(prefix)` gives. So `'a'` takes `ab` too, and `'a/'` does not. */
  deletePrefix(prefix: string): Promise<void>;
}
