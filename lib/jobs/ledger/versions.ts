/**
 * The ledger of a job with `versionOf`: the version at which each row was last written to the sink.
 * A later entry for an id overrides an earlier one.
 */
import { createHash, randomUUID } from 'node:crypto';
import { describe, DogearError } from '../../errors.js';
import { EntryTable } from './entries.js';
import type { Id } from './id.js';

/** A version that is kept as it is. Any other is hashed. */
const SHORT_ASCII = /^[ -~]{0,80}$/;

/** What a commit records of a row. */
export interface RowVersion {
  id: Id;
  /** It is empty for a row that is gone. */
  version: string;
  /** Whether the sink has results of an earlier version. */
  isStale: boolean;
}

export function newVersionsKey(): string {
  return `versions/${randomUUID()}`;
}

/** Gives a function for a row's version as the ledger holds it, which includes the job's own. */
export function versioner(
  versionOf: (row: unknown) => unknown,
  jobVersion = '',
): (row: unknown) => string {
  const tag = digest(Buffer.from(jobVersion, 'utf16le')).slice(0, 11);
  return (row) => tag + spell(versionOf(row));
}

/** The rows that the sink had when a run began, and which rows that run has read. */
export class Versions {
  /** How many rows the sink has. */
  readonly size: number = 0;
  /** How many rows `see` has been told of. */
  seen = 0;
  /** The id of any one of them. */
  sample: Id | undefined;
  readonly #table: EntryTable;
  /** For the ids in the files. The table has any other only because it was seen. */
  readonly #isSeen: Uint8Array;

  constructor(files: Uint8Array[]) {
    const table = (this.#table = new EntryTable(files));
    this.#isSeen = new Uint8Array(table.size);
    for (let entry = 0; entry < table.size; entry++) {
      if (!table.hasVersion(entry)) continue;
      this.size++;
      this.sample ??= table.idOf(entry);
    }
  }

  /** Whether most of the files' entries are of earlier versions, or of rows that are gone. */
  get isMostlyOutdated(): boolean {
    return this.#table.filed > 2 * this.size;
  }

  /** Notes that the input has a row, and says how it stands to the one last written. */
  see(id: Id, version: string): 'new' | 'changed' | 'unchanged' | 'seen before' {
    const table = this.#table;
    const known = table.size;
    const entry = table.findOrAdd(id);
    this.seen++;
    this.sample ??= id;
    if (entry === known) return 'new';
    if (this.#hasSeen(entry)) return 'seen before';
    this.#isSeen[entry] = 1;
    if (!table.hasVersion(entry)) return 'new';
    return table.versionOf(entry) === version ? 'unchanged' : 'changed';
  }

  /** Whether the sink has a row. */
  has(id: Id): boolean {
    const entry = this.#table.find(id);
    return entry >= 0 && this.#table.hasVersion(entry);
  }

  hasSeen(id: Id): boolean {
    return this.#hasSeen(this.#table.find(id));
  }

  /** The rows that the sink has, and that `see` has not been told of. */
  *unseen(): Generator<Id> {
    for (let entry = 0; entry < this.#isSeen.length; entry++) {
      if (!this.#isSeen[entry] && this.#table.hasVersion(entry)) yield this.#table.idOf(entry);
    }
  }

  #hasSeen(entry: number): boolean {
    return entry >= this.#isSeen.length || this.#isSeen[entry] === 1;
  }
}

function spell(version: unknown): string {
  if (typeof version === 'string') {
    return SHORT_ASCII.test(version)
      ? `s${version}`
      : `h${digest(Buffer.from(version, 'utf16le'))}`;
  }
  if (Number.isFinite(version) || typeof version === 'bigint') return spell(String(version));
  if (version instanceof Date && !Number.isNaN(version.getTime())) return `d${version.getTime()}`;
  if (version instanceof Uint8Array) return `b${digest(version)}`;
  const problem = `Expected a string, a number, a Date or bytes from versionOf; found ${describe(version)}.`;
  const advice = 'Give every row a version, such as a hash of its content, without a promise.';
  throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
}

function digest(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('base64url');
}
