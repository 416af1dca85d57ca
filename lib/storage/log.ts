import { randomUUID } from 'node:crypto';
import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DogearError } from '../errors.js';
import { checkArgument, integer } from '../options.js';
import { fileFailure } from './file/failure.js';
import { FileStorage } from './file/storage.js';
import type { Storage } from './storage.js';

/** One write. Its `key` is the prefix, for `deletePrefix`. */
export interface LogEntry {
  operation: 'put' | 'putIfAbsent' | 'delete' | 'deletePrefix';
  key: string;
}

export type Operation = Exclude<keyof Storage, 'url'>;

/** How often each method was called with each key or prefix. */
export type OperationCounts = Record<Operation, Record<string, number>>;

const COUNTS = 'counts.jsonl';

/** The files of a `DebugStorage`. Processes share them without a lock, which a kill could leave. */
export class OperationLog {
  readonly #folder: string;
  readonly #files: Storage;
  /** Entries have no gaps, and so many are known to exist. */
  #known = 0;

  constructor(folder: string) {
    this.#folder = folder;
    this.#files = new FileStorage(folder);
  }

  /** The value goes first, so that no entry is ever without it. */
  async append(entry: LogEntry, bytes?: Uint8Array): Promise<void> {
    const value = bytes && `values/${randomUUID()}`;
    if (value) await this.#files.put(value, bytes);
    const record = Buffer.from(`${JSON.stringify({ ...entry, value })}\n`);
    while (!(await this.#files.putIfAbsent(keyOf(await this.length()), record)));
  }

  async length(): Promise<number> {
    let length = this.#known;
    while (await this.#files.get(keyOf(length), { start: 0, end: 0 })) length++;
    return (this.#known = length);
  }

  async entry(index: number): Promise<LogEntry> {
    const { operation, key } = await this.#record(index);
    return { operation, key };
  }

  async value(index: number): Promise<Uint8Array | undefined> {
    const { value } = await this.#record(index);
    if (value === undefined) return undefined;
    return (await this.#files.get(value)) ?? damaged(`the value of entry ${index}`);
  }

  /** One short append is atomic among processes. */
  async count(operation: Operation, key: string): Promise<void> {
    try {
      await mkdir(this.#folder, { recursive: true });
      await appendFile(join(this.#folder, COUNTS), `${JSON.stringify([operation, key])}\n`);
    } catch (cause) {
      throw fileFailure('count a call', this.#folder, cause);
    }
  }

  async counts(): Promise<OperationCounts> {
    const none = (): Record<string, number> => Object.create(null);
    const counts: OperationCounts = {
      get: none(),
      list: none(),
      put: none(),
      putIfAbsent: none(),
      delete: none(),
      deletePrefix: none(),
    };
    const text = new TextDecoder().decode(await this.#files.get(COUNTS));
    for (const line of text.split('\n').slice(0, -1)) {
      const [operation, key] = parse<[Operation, string]>(line, 'the counts');
      counts[operation][key] = (counts[operation][key] ?? 0) + 1;
    }
    return counts;
  }

  async #record(index: number): Promise<LogEntry & { value?: string }> {
    checkArgument('DebugStorage', 'an index', index, integer(0));
    const bytes = await this.#files.get(keyOf(index));
    if (bytes) return parse(new TextDecoder().decode(bytes), `entry ${index}`);
    const message = `Expected an index below the log's length, ${await this.length()}; found ${index}.`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
}

function keyOf(index: number): string {
  return `entries/${index}.json`;
}

function parse<T>(text: string, what: string): T {
  try {
    return JSON.parse(text);
  } catch {
    return damaged(what);
  }
}

function damaged(what: string): never {
  const message = `Could not read ${what} of the debug log. Record it again in an empty folder.`;
  throw new DogearError('DAMAGED_BYTES', message);
}
