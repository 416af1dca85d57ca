import { DogearError, quote, quoteWhole } from '../../errors.js';

export type Compression = 'gzip' | 'zstd';

/** A file on a disk or a server, as it was when it was found. It holds nothing open. */
export interface DataFile {
  /** Its absolute path, or its URL without password and query. Errors may show it. */
  readonly location: string;
  /** Tells it from other files where `location` does not. */
  readonly id?: string;
  /** Its name, spelt as in the pattern that found it. */
  readonly path: string;
  readonly size: number;
  /** Differs after any write, and also between copies. */
  readonly version: string;
  /** Each read waits for a server, so it pays to make many at once. */
  readonly remote?: boolean;
  /** What its host says of its content, which saves taking samples. */
  readonly listed?: { digest: string; compression: Compression | undefined };
  /** The bytes up to `end`, or to the file's end. It fails if the version is another by now. */
  read(start: number, end: number, signal?: AbortSignal): Promise<Buffer>;
  /** Its bytes from `start` on. Only a file has this whose every read starts at the beginning. */
  stream?(start: number, signal?: AbortSignal): AsyncGenerator<Buffer, void>;
}

/** Thrown by a read that cannot tell a new name or owner from new content. */
export class TouchedFile extends DogearError {
  readonly #now: DataFile;

  constructor(
    now: DataFile,
    /** No change of its mode, owner or links explains it. */
    readonly mayBeWritten: boolean,
  ) {
    super('WRONG_DATA', changed(now.location).message);
    this.#now = now;
  }

  /** The file as it is now. */
  get now(): DataFile {
    return this.#now;
  }
}

export function unreadable(location: string, problem: string, cause?: unknown): DogearError {
  const reason = cause instanceof Error ? ` (${quote(cause.message)})` : '';
  const message = `Cannot read ${quoteWhole(location)}${reason}. ${problem}`;
  return new DogearError('UNREADABLE_FILE', message, { cause });
}

export function ambiguous(location: string, problem: string): DogearError {
  return new DogearError('AMBIGUOUS_FILE', `${quoteWhole(location)} ${problem}`);
}

export function changed(location: string): DogearError {
  const problem = `${quoteWhole(location)} was changed while it was being read.`;
  return new DogearError('WRONG_DATA', `${problem} Read only files that are complete.`);
}

/** Remembers a fact about each file's latest version, so that later epochs need not read for it. */
export class FileCache<Fact> {
  readonly #entries = new Map<string, { version: string; fact: Promise<Fact> }>();

  /** `variant` stands for whatever else the fact depends on. */
  get(file: DataFile, learn: () => Promise<Fact>, variant = 0): Promise<Fact> {
    const key = `${variant} ${file.id ?? file.location}`;
    const entry = this.#entries.get(key);
    if (entry?.version === file.version) return entry.fact;
    const fact = learn();
    this.#entries.set(key, { version: file.version, fact });
    fact.catch(() => this.#entries.delete(key));
    return fact;
  }
}

/** Lets those who ask for the same thing at the same time wait for one answer. */
export class SharedWork<Result> {
  readonly #running = new Map<string, Promise<Result>>();

  join(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = this.#running.get(key) ?? work().finally(() => this.#running.delete(key));
    this.#running.set(key, result);
    return result;
  }
}

/** How many files are looked at at once. */
export const AT_ONCE = { concurrency: 16 };
/** The same, where each look waits for a server. */
export const REMOTE_AT_ONCE = { concurrency: 64 };
