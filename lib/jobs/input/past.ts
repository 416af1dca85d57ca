/** Tells the input what earlier runs have done. */
import { DogearError, quoteWhole } from '../../errors.js';
import type { Bookmark, JobState, StoredBookmark } from '../commit/job-state.js';
import type { Staging } from '../commit/staging.js';
import { FailedRows } from '../failures/records.js';
import type { Witness } from '../failures/witness.js';
import { readLedger } from '../ledger/files.js';
import type { Places } from '../places.js';
import type { Batch } from './batch.js';
import type { Input, PastByIds } from './input.js';

export interface Past {
  places: Places;
  /** With all its files published. */
  job: JobState;
  start: Bookmark;
  staging: Staging;
  witness: Witness;
  signal: AbortSignal;
}

/** Where a rank starts. The open rows of each earlier rank go to one rank of this run. */
export function startOf(input: Input, bookmarks: StoredBookmark[]): Bookmark {
  const { rank, worldSize } = input.settings;
  const own = bookmarks.filter((_, earlier) => earlier % worldSize === rank);
  const rows = own.flatMap(({ open }) => [...open.values()]);
  return { loader: input.reading().loader, open: new Map(rows.entries()), logged: 0 };
}

/** The rows that no earlier run has finished, and with `retryFailed` those that were set aside. */
export function batchesToDo(input: Input, past: Past): AsyncIterable<Batch> {
  const { idColumn, retryFailed, rank, worldSize } = input.settings;
  if (idColumn) return input.byIds(idColumn, () => readIds(input, idColumn, past));
  const failed = retryFailed ? new FailedRows(past.places.output, past.job) : undefined;
  return input.byPosition({
    open: past.start.open.values(),
    failed: failed?.rows(rank, worldSize) ?? [],
  });
}

async function readIds({ settings }: Input, idColumn: string, past: Past): Promise<PastByIds> {
  const { places, job, staging, witness, signal } = past;
  const finished = await readLedger(places.ledger, idColumn, signal);
  const count = job.rows + job.failed;
  if (finished.size < count) {
    const problem = `The job has finished ${count} rows, but ${quoteWhole(places.ledger.url)} has only`;
    const advice = 'Restore the ledger, or start afresh with another checkpoint and output.';
    throw new DogearError('DAMAGED_LEDGER', `${problem} ${finished.size} ids. ${advice}`);
  }
  return {
    finished,
    failed: settings.retryFailed
      ? await new FailedRows(places.output, job).ids(idColumn, settings.rank === 0)
      : new Map(),
    onKnown(ids, rows) {
      staging.tally.known += ids.length;
      witness.seek(ids, rows);
      if (settings.worldSize > 1) staging.addKnown(ids);
    },
  };
}
