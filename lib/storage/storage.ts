/** The bytes from `start` up to, but not including, `end`. It is cut short at the value's end. */
export interface ByteRange {
  start: number;
  end: number;
}

/** Bytes by key. Keys are relative, with `/` between their parts. */
export interface Storage {
  /** `openStorage(url)` opens the same storage again. It holds no credentials. */
  readonly url: string;
  /** The caller owns the bytes. A key that does not exist gives `undefined`. */
  get(key: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  /**
   * Readers see the old value or the whole new one. Once it resolves, the write is durable, and
   * until then `bytes` must not change. A write that rejects may or may not have been made.
   */
  put(key: string, bytes: Uint8Array): Promise<void>;
  /** As `put`, unless the key exists. Returns whether this call wrote it. */
  putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean>;
  /** The whole keys that start with `prefix`, at any depth, sorted. It is not atomic. */
  list(prefix: string): Promise<string[]>;
  /** Does nothing for a key that does not exist. */
  delete(key: string): Promise<void>;
  /** Deletes the keys that `list(prefix)` gives. */
  deletePrefix(prefix: string): Promise<void>;
}
