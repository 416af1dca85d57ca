import { createHash } from 'node:crypto';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DogearError, quote } from '../errors.js';
import { checkArgument, type Rule } from '../options.js';
import { checkKey, checkPrefix, checkRead, checkWrite } from './arguments.js';
import { type OperationCounts, OperationLog, type LogEntry } from './log.js';
import type { ByteRange, Storage } from './storage.js';

const A_FOLDER: Rule = ['a path', (value) => typeof value === 'string' && value !== ''];
const A_STORAGE: Rule = [
  'a storage, such as `await openStorage(location)`,',
  (value) => typeof (value as Storage | null)?.putIfAbsent === 'function',
];

/**
 * Wraps a storage, and logs each write before it is made. Replaying the first entries shows the
 * storage as a kill at that moment would have left it. A write that failed is in the log too.
 *
 * One object makes its writes in the order of their entries. Objects and processes share one order
 * of entries but no lock, so two of their writes that overlap may land in the other order.
 *
 * @throws `INVALID_ARGUMENT` for a wrong argument or an index that is not in the log,
 * `DAMAGED_BYTES` for a damaged log, and the errors of the wrapped storage.
 * @example
 * const debug = new DebugStorage(await openStorage('runs/7'), 'logs');
 * await debug.put('a', Buffer.from('1'));
 * await debug.replay(0, await openStorage('memory:'));
 */
export class DebugStorage implements Storage {
  /** A `debug:` URL, with which another process joins the same log. */
  readonly url: string;
  /** The storage underneath. */
  readonly wrapped: Storage;
  /**
   * While this is `false`, this object's writes are counted but not logged. The default is `true`.
   */
  logging = true;
  readonly #log: OperationLog;
  #last: Promise<unknown> = Promise.resolve();

  /**
   * Each wrapped storage has a log of its own inside `logDir`. Reads are counted there too, so it
   * must be writable.
   */
  constructor(wrapped: Storage, logDir: string) {
    checkArgument('DebugStorage', 'wrapped', wrapped, A_STORAGE);
    checkArgument('DebugStorage', 'logDir', logDir, A_FOLDER);
    this.wrapped = wrapped;
    this.url = `debug:${pathToFileURL(resolve(logDir)).pathname}?storage=${encodeURIComponent(wrapped.url)}`;
    const name = createHash('sha256').update(wrapped.url).digest('hex').slice(0, 16);
    this.#log = new OperationLog(join(resolve(logDir), name));
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    checkRead(key, range);
    await this.#log.count('get', key);
    return this.wrapped.get(key, range);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    checkWrite(key, bytes);
    return this.#write({ operation: 'put', key }, bytes, () => this.wrapped.put(key, bytes));
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    checkWrite(key, bytes);
    const write = (): Promise<boolean> => this.wrapped.putIfAbsent(key, bytes);
    return this.#write({ operation: 'putIfAbsent', key }, bytes, write);
  }

  async list(prefix: string): Promise<string[]> {
    checkPrefix(prefix);
    await this.#log.count('list', prefix);
    return this.wrapped.list(prefix);
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    return this.#write({ operation: 'delete', key }, undefined, () => this.wrapped.delete(key));
  }

  async deletePrefix(prefix: string): Promise<void> {
    checkPrefix(prefix);
    const write = (): Promise<void> => this.wrapped.deletePrefix(prefix);
    return this.#write({ operation: 'deletePrefix', key: prefix }, undefined, write);
  }

  /** The number of entries in the log. */
  length(): Promise<number> {
    return this.#log.length();
  }

  /** The method and the key of an entry. Entries count from 0. */
  getLog(index: number): Promise<LogEntry> {
    return this.#log.entry(index);
  }

  /** The bytes that an entry wrote, or `undefined` if it deleted. */
  getValue(index: number): Promise<Uint8Array | undefined> {
    return this.#log.value(index);
  }

  /** The calls of all processes, by method and then by key: `counts.get['a/b']`. */
  counts(): Promise<OperationCounts> {
    return this.#log.counts();
  }

  /** Makes an entry's write again, onto `wrapped` by default, without logging it. */
  async replay(index: number, onto: Storage = this.wrapped): Promise<void> {
    checkArgument('replay', 'onto', onto, A_STORAGE);
    const { operation, key } = await this.getLog(index);
    if (operation === 'delete' || operation === 'deletePrefix') return onto[operation](key);
    if (operation === 'put' || operation === 'putIfAbsent') {
      return void (await onto[operation](key, (await this.getValue(index)) as Uint8Array));
    }
    const message = `Expected a write in entry ${index}; found ${quote(String(operation))}. Record the log again.`;
    throw new DogearError('DAMAGED_BYTES', message);
  }

  /** Writes take turns, so that they are made in the order of their entries. */
  #write<T>(entry: LogEntry, bytes: Uint8Array | undefined, write: () => Promise<T>): Promise<T> {
    const { logging } = this;
    const done = this.#last.then(async () => {
      await this.#log.count(entry.operation, entry.key);
      if (logging) await this.#log.append(entry, bytes);
      return write();
    });
    this.#last = done.catch(() => undefined);
    return done;
  }
}
