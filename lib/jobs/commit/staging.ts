import { checksum } from '../../checkpoint/format/checksum.js';
import type { Storage } from '../../storage/index.js';
import { Condition } from '../condition.js';
import { toRecord } from '../failures/records.js';
import type { Format, Piece } from '../formats/format.js';
import { failureLines } from '../formats/jsonl.js';
import type { Line, Outcome, Reading } from '../input/batch.js';
import { encodeIds } from '../ledger/files.js';
import type { Id } from '../ledger/id.js';
import { persist } from '../places.js';
import type { ResultFormat } from '../sinks/output.js';
import { NO_ROWS, type Tally } from '../tally.js';
import type { StagedFile, StagedKind } from './job-state.js';

/** A file is closed at this size, or at a commit. */
const FILE_BYTES = 16 * 2 ** 20;
/** About what a piece takes in memory besides its data. */
const PIECE_BYTES = 64;
/** So many files call for a commit before its time. Twice as many hold the job up. */
const FILES_IN_A_COMMIT = 32;

/** Finished rows, with all that a commit needs of them. */
export interface Finished {
  /** How many gave results, and how many did not. */
  passed: number;
  failed: number;
  results: Piece[];
  /** The lines for `failed/`. */
  records?: Uint8Array;
  ids?: Id[];
  /** If they were set aside before. */
  lines?: Line[];
}

/** What was staged since the last cut, once it is durable. The tally is of the whole run. */
export interface Cut {
  files: StagedFile[];
  retried: Line[];
  tally: Tally;
}

export interface StagingOptions {
  /** The start of its files' keys. */
  prefix: string;
  format: ResultFormat;
  idColumn: string | undefined;
  /** Ends the wait for room. */
  signal?: AbortSignal;
  /** Hears that `needsCommit` has become true. */
  onDue?(): void;
}

/** Gathers a rank's finished rows into files, which wait in the checkpoint's storage. */
export class Staging {
  readonly tally: Tally = { ...NO_ROWS, remaining: NaN };
  readonly #writers: Record<StagedKind, Pick<Format, 'toFile'>>;
  readonly #records = failureLines();
  readonly #open = new Map<StagedKind, Piece<unknown[]>>();
  readonly #closed: Promise<StagedFile>[] = [];
  readonly #retried: Line[] = [];
  readonly #changed: Condition;
  #count = 0;
  #unwrittenBytes = 0;
  #hasFailed = false;

  constructor(
    readonly storage: Storage,
    readonly options: StagingOptions,
  ) {
    const ledger = { toFile: (ids: Id[][]) => encodeIds(options.idColumn as string, ids.flat()) };
    this.#writers = { results: options.format, failed: this.#records, ledger, known: ledger };
    this.#changed = new Condition(options.signal);
  }

  /** A file that could not be written is reported by the commit. */
  get needsCommit(): boolean {
    return this.#closed.length >= FILES_IN_A_COMMIT || this.#hasFailed;
  }

  get isFull(): boolean {
    return this.#unwrittenBytes >= 2 * FILE_BYTES || this.#closed.length >= 2 * FILES_IN_A_COMMIT;
  }

  room(): Promise<void> {
    return this.#changed.until(() => !this.isFull || !!this.options.signal?.aborted);
  }

  /** Encodes the failures of an outcome, and adds it. */
  addOutcome({ batch: { rows, ids, lines }, results, failures }: Outcome): Finished {
    const failed = failures.length;
    const records = failed > 0 ? this.#records.encode(failures.map(toRecord)).data : undefined;
    const finished = { passed: rows.length - failed, failed, results, records, ids, lines };
    this.add(finished);
    return finished;
  }

  add({ passed, failed, results, records, ids, lines }: Finished): void {
    for (const piece of results) this.#add('results', piece);
    if (records) this.#add('failed', { data: records, bytes: records.length });
    if (ids) this.#addIds('ledger', ids);
    this.tally.rows += passed;
    if (!lines) return void (this.tally.failed += failed);
    this.tally.recovered += passed;
    for (const line of lines) this.#retried.push(line);
  }

  /** For rank 0 to see whether two ranks have read the same id. */
  addKnown(ids: Id[]): void {
    this.#addIds('known', ids);
  }

  /** Notes how far the input had come. `open` rows of it are read, but not finished. */
  count({ skipped, remaining }: Omit<Reading, 'loader'>, open = 0): void {
    this.tally.skipped = skipped;
    // A loader that has been closed can no longer tell.
    if (!Number.isNaN(remaining)) this.tally.remaining = remaining + open;
  }

  /** Takes all that was added up to this call. */
  async cut(): Promise<Cut> {
    for (const [kind, file] of this.#open) this.#close(kind, file);
    const [files, retried] = [this.#closed.splice(0), this.#retried.splice(0)];
    const tally = { ...this.tally };
    this.#changed.notify();
    await Promise.allSettled(files);
    return { files: await Promise.all(files), retried, tally };
  }

  /** Waits for the writes under way. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#closed);
  }

  #addIds(kind: StagedKind, ids: Id[]): void {
    this.#add(kind, { data: ids, bytes: 32 * ids.length });
  }

  #add(kind: StagedKind, { data, bytes }: Piece): void {
    if (bytes === 0) return;
    let file = this.#open.get(kind);
    if (!file) this.#open.set(kind, (file = { data: [], bytes: 0 }));
    file.data.push(data);
    file.bytes += bytes + PIECE_BYTES;
    if (file.bytes < FILE_BYTES) return;
    this.#close(kind, file);
    if (this.needsCommit) this.options.onDue?.();
  }

  #close(kind: StagedKind, { data, bytes }: Piece<unknown[]>): void {
    this.#open.delete(kind);
    this.#unwrittenBytes += bytes;
    const writing = this.#write(kind, data);
    this.#closed.push(writing);
    void writing
      .catch(() => {
        this.#hasFailed = true;
        this.options.onDue?.();
      })
      .then(() => {
        this.#unwrittenBytes -= bytes;
        this.#changed.notify();
      });
  }

  async #write(kind: StagedKind, pieces: unknown[]): Promise<StagedFile> {
    const staged = `${this.options.prefix}${this.#count++}`;
    const bytes = await this.#writers[kind].toFile(pieces.splice(0));
    await persist(() => this.storage.put(staged, bytes));
    return { kind, staged, checksum: checksum(staged, bytes) };
  }
}
