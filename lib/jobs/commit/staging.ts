import { checksum } from '../../storage/checksum.js';
import type { Storage } from '../../storage/index.js';
import { Condition } from '../condition.js';
import { toRecord } from '../failures/records.js';
import type { OutputFormat, RowChunk } from '../formats/format.js';
import { failureLines } from '../formats/jsonl.js';
import type { Line, Outcome, Reading } from '../input/batch.js';
import { encodeEntries } from '../ledger/entries.js';
import { encodeIds } from '../ledger/files.js';
import type { Id } from '../ledger/id.js';
import type { RowVersion } from '../ledger/versions.js';
import type { JobSettings } from '../settings.js';
import { persist, spareKey } from '../places.js';
import type { ResultFormat } from '../sinks/output.js';
import { NO_ROWS, type Tally } from '../tally.js';
import type { StagedFile, StagedKind } from './job-state.js';

/** A file is closed at this size, or at a commit. */
const FILE_BYTES = 16 * 2 ** 20;
/** About what these take in memory, a piece besides its data. */
const [PIECE_BYTES, ID_BYTES, VERSION_BYTES] = [64, 32, 192];
/** So many files call for a commit before its time. Twice as many hold the job up. */
const FILES_IN_A_COMMIT = 32;

/** Finished rows, with all that a commit needs of them. */
export interface Finished {
  /** How many gave results, and how many did not. */
  passed: number;
  failed: number;
  results: RowChunk[];
  /** The lines for `failed/`. */
  records?: Uint8Array;
  ids?: Id[];
  /** Those to record as written, which those of failed rows are not. */
  versions?: RowVersion[];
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
  settings: Pick<JobSettings, 'idColumn' | 'versionOf'>;
  /** Ends the wait for room. */
  signal?: AbortSignal;
  /** Hears that `needsCommit` has become true. */
  onDue?(): void;
}

/** Gathers a rank's finished rows into files, which wait in the checkpoint's storage. */
export class Staging {
  readonly tally: Tally = { ...NO_ROWS, remaining: NaN };
  readonly #writers: Record<StagedKind, Pick<OutputFormat, 'toFile'>>;
  readonly #records = failureLines();
  readonly #open = new Map<StagedKind, RowChunk<unknown[]>>();
  readonly #closed: Promise<StagedFile>[] = [];
  readonly #retried: Line[] = [];
  readonly #changed: Condition;
  #count = 0;
  #unwrittenBytes = 0;
  /** Since the last cut. */
  #resultBytes = 0;
  #hasFailed = false;

  constructor(
    readonly storage: Storage,
    readonly options: StagingOptions,
  ) {
    const { idColumn, versionOf } = options.settings;
    const known = { toFile: (ids: Id[][]) => encodeIds(idColumn as string, ids.flat()) };
    const versions = { toFile: (rows: RowVersion[][]) => encodeEntries(rows.flat()) };
    const ledger = versionOf ? versions : known;
    this.#writers = { results: options.format, failed: this.#records, ledger, known };
    this.#changed = new Condition(options.signal);
  }

  /** A file that could not be written is reported by the commit. */
  get needsCommit(): boolean {
    const hasEnough = this.#resultBytes >= (this.options.format.commitBytes ?? Infinity);
    return hasEnough || this.#closed.length >= FILES_IN_A_COMMIT || this.#hasFailed;
  }

  get isFull(): boolean {
    return this.#unwrittenBytes >= 2 * FILE_BYTES || this.#closed.length >= 2 * FILES_IN_A_COMMIT;
  }

  room(): Promise<void> {
    return this.#changed.until(() => !this.isFull || !!this.options.signal?.aborted);
  }

  /** Encodes the failures of an outcome, and adds it. */
  addOutcome({ batch, results, failures }: Outcome): Finished {
    const { rows, ids, lines } = batch;
    const failed = failures.length;
    const records = failed > 0 ? this.#records.encode(failures.map(toRecord)).data : undefined;
    const versions = batch.versions?.filter((_, i) => !failures.some(({ row }) => row === rows[i]));
    const finished = {
      passed: rows.length - failed,
      failed,
      results,
      records,
      ids,
      versions,
      lines,
    };
    this.add(finished);
    return finished;
  }

  /** No file ends inside what one call adds, so a row's stale id stays with its new results. */
  add({ passed, failed, results, records, ids, versions, lines }: Finished): void {
    const { tally } = this;
    for (const piece of results) this.#add('results', piece);
    if (records) this.#add('failed', { data: records, bytes: records.length });
    if (ids) this.#add('ledger', { data: ids, bytes: ID_BYTES * ids.length });
    if (versions) this.#addVersions(versions);
    this.#closeFull();
    tally.rows += passed;
    if (!lines) return void (tally.failed += failed);
    tally.recovered += lines.length - failed;
    for (const line of lines) this.#retried.push(line);
  }

  /** For rank 0 to see which ids the ranks have read. */
  addKnown(ids: Id[]): void {
    this.#add('known', { data: ids, bytes: ID_BYTES * ids.length });
    this.#closeFull();
  }

  /** A file that is made already. */
  addFile(kind: StagedKind, bytes: Uint8Array): void {
    this.#track(
      this.#write(kind, () => bytes),
      bytes.length,
    );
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
    this.#resultBytes = 0;
    this.#changed.notify();
    await Promise.allSettled(files);
    return { files: await Promise.all(files), retried, tally };
  }

  /** Waits for the writes under way. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#closed);
  }

  #addVersions(versions: RowVersion[]): void {
    const stale = versions.filter(({ isStale }) => isStale).map(({ id }) => id);
    const piece = stale.length > 0 && this.options.format.encodeStale?.(stale);
    if (piece) this.#add('results', piece);
    this.#add('ledger', { data: versions, bytes: VERSION_BYTES * versions.length });
    this.tally.changed += stale.length;
  }

  #add(kind: StagedKind, { data, bytes }: RowChunk): void {
    if (bytes === 0) return;
    let file = this.#open.get(kind);
    if (!file) this.#open.set(kind, (file = { data: [], bytes: 0 }));
    if (kind === 'results') this.#resultBytes += bytes;
    file.data.push(data);
    file.bytes += bytes + PIECE_BYTES;
  }

  #closeFull(): void {
    for (const [kind, file] of this.#open) if (file.bytes >= FILE_BYTES) this.#close(kind, file);
    if (this.needsCommit) this.options.onDue?.();
  }

  #close(kind: StagedKind, { data, bytes }: RowChunk<unknown[]>): void {
    this.#open.delete(kind);
    this.#track(
      this.#write(kind, () => this.#writers[kind].toFile(data.splice(0))),
      bytes,
    );
  }

  #track(writing: Promise<StagedFile>, bytes: number): void {
    this.#unwrittenBytes += bytes;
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

  async #write(
    kind: StagedKind,
    make: () => Uint8Array | Promise<Uint8Array>,
  ): Promise<StagedFile> {
    const staged = `${this.options.prefix}${this.#count++}`;
    const bytes = await make();
    const hasSpare = kind === 'results' && this.options.format.hasSpare === true;
    const keys = hasSpare ? [staged, spareKey(staged)] : [staged];
    const puts = keys.map((key) => persist(() => this.storage.put(key, bytes)));
    await Promise.allSettled(puts);
    await Promise.all(puts);
    return { kind, staged, checksum: checksum(staged, bytes), bytes: bytes.length, hasSpare };
  }
}
