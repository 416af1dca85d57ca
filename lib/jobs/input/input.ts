import { digestOf } from '../../data/digest.js';
import { DogearError, quoteWhole } from '../../errors.js';
import type { DataLoader } from '../../loader/index.js';
import type { Bookmark, JobState, StoredBookmark } from '../commit/job-state.js';
import type { Staging } from '../commit/staging.js';
import { decodeExactly } from '../exact.js';
import { FailedRows } from '../failures/records.js';
import type { GoodRow } from '../failures/good-row.js';
import { readLedger } from '../ledger/files.js';
import { readVersions } from '../ledger/job-ledger.js';
import { versioner, type Versions } from '../ledger/versions.js';
import type { JobSettings } from '../settings.js';
import type { Places } from '../places.js';
import { Gatherer, slice, type Batch, type Reading } from './batch.js';
import { changedRows, newRows, type Terms } from './by-ids.js';
import { lengthOf } from './open.js';

/** What earlier runs have left, and who is to hear of the rows that they finished. */
export interface Past {
  places: Places;
  /** With all its files published. */
  job: JobState;
  staging: Staging;
  goodRow: GoodRow;
  signal: AbortSignal;
}

/** A rank's rows that are still to do, in batches. */
export class Input {
  /** Where this rank starts. The open rows of each earlier rank go to one rank of this run. */
  readonly start: Bookmark;
  /** How many rows all ranks have, once that is known. */
  total: number | undefined;
  /** The file whose rows, given earlier, have turned out to be unreliable. */
  suspectFile: string | null = null;
  /** Until this is false, the ledger's files must stay as they are. */
  needsLedger: boolean;
  /** With `versionOf`, what the sink had when this run began, and which of those rows it has read. */
  versions: Versions | undefined;
  /** With `versionOf` on several ranks, a digest of the whole input as this one found it. */
  fingerprint: string | null = null;

  constructor(
    readonly settings: JobSettings,
    /** An idle rank has none. */
    readonly loader: DataLoader | undefined,
    bookmarks: StoredBookmark[],
  ) {
    const { rank, worldSize, total, idColumn } = settings;
    this.total = total;
    this.needsLedger = idColumn !== undefined && loader !== undefined;
    const own = bookmarks.filter((_, earlier) => earlier % worldSize === rank);
    const rows = own.flatMap(({ open }) => [...open.values()]);
    this.start = { loader: this.reading().loader, open: new Map(rows.entries()), logged: 0 };
  }

  /** Where it stands after the last batch. */
  reading(): Reading {
    const { loader } = this;
    return {
      loader: loader && !this.settings.idColumn ? loader.snapshot() : null,
      skipped: loader?.skipped ?? 0,
      remaining: loader?.epoch === 0 ? loader.remaining : 0,
    };
  }

  async *batches(past: Past): AsyncGenerator<Batch> {
    const { loader, settings } = this;
    const { idColumn, versionOf, batchSize, retryFailed, rank } = settings;
    if (loader?.epoch === 0) {
      await loader.open();
      if (loader.length !== undefined) this.total ??= lengthOf(loader.stateDict());
      if (versionOf && settings.worldSize > 1) this.fingerprint = digestOf(loader.stateDict().data);
    }
    const failedRows = new FailedRows(past.places.output, past.job);
    if (!idColumn) return yield* this.#byPosition(retryFailed ? failedRows : undefined);
    if (!loader) return;
    const failed =
      retryFailed || versionOf ? await failedRows.ids(idColumn, rank === 0) : new Map();
    const terms = { idColumn, batchSize, failed };
    const batches = await (versionOf
      ? this.#byVersions(past, terms, versionOf)
      : this.#byIds(past, terms));
    this.needsLedger = false;
    yield* batches;
  }

  /** The open rows come first and are numbered from 0, as the bookmark numbers them. */
  async *#byPosition(failed: FailedRows | undefined): AsyncGenerator<Batch> {
    const { batchSize, rank, worldSize } = this.settings;
    const open: Batch = { rows: Array.from(this.start.open.values(), decodeExactly), first: 0 };
    let first = open.rows.length;
    for (let at = 0; at < first; at += batchSize) yield slice(open, at, at + batchSize);

    const again = new Gatherer(batchSize);
    for await (const { row, line } of failed?.rows(rank, worldSize) ?? []) {
      const full = again.add(row, { line });
      if (full) yield full;
    }
    yield* again.rest();

    for await (const rows of this.#read()) {
      yield { rows, first };
      first += rows.length;
    }
  }

  async #byIds(past: Past, terms: Terms): Promise<AsyncIterable<Batch>> {
    const { places, job, staging, goodRow, signal } = past;
    const finished = await readLedger(places.ledger, terms.idColumn, signal);
    const count = job.rows + job.failed;
    if (finished.size < count) {
      const problem = `The job has finished ${count} rows, but ${quoteWhole(places.ledger.url)} has only`;
      const advice = 'Restore the ledger, or start afresh with another checkpoint and output.';
      throw new DogearError('DAMAGED_LEDGER', `${problem} ${finished.size} ids. ${advice}`);
    }
    return newRows(this.#read(), finished, terms, (ids, rows) => {
      staging.tally.known += ids.length;
      goodRow.seek(ids, rows);
      if (this.settings.worldSize > 1) staging.addKnown(ids);
    });
  }

  async #byVersions(
    { places, job, staging, goodRow }: Past,
    terms: Terms,
    usersVersionOf: (row: unknown) => unknown,
  ): Promise<AsyncIterable<Batch>> {
    this.versions = await readVersions(places.ledger, job.ledgerFiles);
    const versionOf = versioner(usersVersionOf, this.settings.version);
    return changedRows(this.#read(), this.versions, { ...terms, versionOf }, (read) => {
      const { ids, unchanged, reverted } = read;
      staging.tally.known += unchanged.ids.length;
      goodRow.seek(unchanged.ids, unchanged.rows);
      if (reverted.length > 0) staging.add({ passed: 0, failed: 0, results: [], lines: reverted });
      if (this.settings.worldSize > 1) staging.addKnown(ids);
    });
  }

  async *#read(): AsyncGenerator<unknown[]> {
    if (this.loader?.epoch !== 0) return;
    try {
      yield* this.loader;
    } catch (error) {
      const file = error instanceof DogearError && Reflect.get(error, 'suspectFile');
      if (typeof file === 'string') this.suspectFile = file;
      throw error;
    }
  }
}
