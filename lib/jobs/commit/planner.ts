/** What rank 0 makes of the ranks' notes at a commit. */
import { DogearError, warn } from '../../errors.js';
import type { Fault } from '../../ranks/meeting.js';
import { toStoredGoodRow } from '../failures/good-row.js';
import type { Fields } from '../formats/schema.js';
import { decodeIds } from '../ledger/files.js';
import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf } from '../ledger/id.js';
import type { Versions } from '../ledger/versions.js';
import type { JobSettings } from '../settings.js';
import { persist } from '../places.js';
import { add, NO_ROWS, type Tally } from '../tally.js';
import { advance, hasBegun, type JobState, type NamedFile, type StagedFile } from './job-state.js';
import type { Publisher } from './publisher.js';
import type { Cut } from './staging.js';
import type { Upkeep } from './upkeep.js';

/** Where a rank stands. */
export interface Status {
  /** It has nothing more to commit. */
  isIdle: boolean;
  isFinished: boolean;
  /** It got a signal or an error, and wants all to stop. */
  isHalted: boolean;
  fault: Fault | null;
  /** A good row, for ranks that have none to judge their bad ones by. */
  goodRow: Uint8Array | null;
}

export interface Note extends Status, Cut {
  columns: Fields | null;
  /** An input file that has turned out damaged after it gave rows. */
  suspectFile: string | null;
  /** A digest of the input, which must be the same on all ranks that have one. */
  fingerprint: string | null;
  /** It has yet to read the ledger. */
  needsLedger: boolean;
}

/**
 * One rank's part in a commit. The job is idle or finished if all ranks are, and halted if any is.
 * Only rank 0's grows with the number of ranks.
 */
export interface CommitPlan extends Status {
  /** Rank 0 saves it. The others get it without its lists. */
  job: JobState;
  /** Whether there is anything to save. */
  hasNews: boolean;
  /** Those that this rank publishes. */
  files: NamedFile[];
  /** The sum of the ranks' tallies. */
  tally: Tally;
  /** How many ranks still make calls. */
  working: number;
}

/** What the planner needs of rank 0's run. */
export interface PlannerContext {
  settings: JobSettings;
  publisher: Publisher;
  upkeep: Upkeep;
  generation: number;
  /** The job as this run found it. */
  start: JobState;
  estimate(all: Tally): JobState['progress'];
  versions(): Versions | undefined;
}

export class Planner {
  /** The ids that any rank has read in this run. A rank by itself sees only its own twice. */
  readonly #ids = new IdSet();
  /** Once set, nothing that this run has staged is committed. */
  #isDiscarding = false;
  /** How many rows this run had finished at the last commit. */
  #rows = 0;

  constructor(readonly context: PlannerContext) {}

  async plan(last: JobState, notes: Note[]): Promise<CommitPlan[]> {
    const status = joinStatus(notes);
    const tally = notes.reduce((sum, note) => add(sum, note.tally), NO_ROWS);
    const working = notes.filter(({ isIdle }) => !isIdle).length;
    const suspectFile = notes.find((note) => note.suspectFile)?.suspectFile;
    // While nothing is published, the rows of a damaged file can still be kept from the output.
    if (suspectFile && last.format && !hasBegun(last)) this.#isDiscarding = true;
    if (this.#isDiscarding) {
      const job = { ...last, log: null };
      const hasNews = last.log !== null;
      return notes.map(() => ({ ...status, job, hasNews, files: [], tally, working }));
    }

    const { settings, publisher, upkeep, generation, start } = this.context;
    const retried = notes.flatMap((note) => note.retried);
    const job = advance({ ...last, pending: [], merged: [] }, start, tally, retried);
    checkBudget(job, last, settings);
    if (notes.length > 1) await this.#checkIds(notes.flatMap(({ files }) => files));
    job.skipped = tally.skipped;
    job.columns ??= notes.find(({ columns }) => columns)?.columns ?? null;
    job.goodRow = toStoredGoodRow(status.goodRow ?? last.goodRow, job.idColumn, status.isFinished);
    job.finished = status.isFinished;
    if (suspectFile && hasBegun(job)) job.suspect ??= { file: suspectFile, generation };
    const hasRows = retried.length > 0 || tally.rows + tally.failed > this.#rows;
    this.#rows = tally.rows + tally.failed;
    if (hasRows) job.progress = this.context.estimate(tally);

    if (!notes.some((note) => note.needsLedger))
      await upkeep.mergeLedger(job, this.context.versions());
    if (job.isVersioned) await this.#compare(job, status, tally, notes);
    if (status.isIdle && job.retried.size > 0) await upkeep.rewriteFailed(job);
    const own = [...(await upkeep.cut()), ...notes[0].files];
    const files = notes.map((note, rank) => publisher.name(job, rank === 0 ? own : note.files));
    const hasChanged = job.failedFrom > last.failedFrom || job.suspect !== last.suspect;
    const hasNews = hasRows || hasChanged || job.pending.length + job.merged.length > 0;
    return files.map((files, rank) => ({
      ...{ ...status, hasNews, files, tally, working },
      job: rank === 0 ? job : withoutLists(job),
    }));
  }

  /** Only a run that has read all its input, and skipped nothing, knows which rows are gone. */
  async #compare(
    job: JobState,
    { isFinished, fault }: Status,
    tally: Tally,
    notes: Note[],
  ): Promise<void> {
    const { rows, changed, known } = tally;
    const changes = (job.changes = { new: rows - changed, changed, unchanged: known, removed: 0 });
    const versions = this.context.versions();
    if (!versions || !isFinished || fault) return;
    const gap = findGap(tally, notes);
    if (gap) {
      warn('NOTHING_REMOVED', `No results are removed, since some rows may be unread. ${gap}`);
      return;
    }
    changes.removed = await this.context.upkeep.removeGone(job, versions, {
      isEmpty: versions.seen + this.#ids.size === 0,
      has: (id) => versions.hasSeen(id) || this.#ids.has(id),
    });
  }

  async #checkIds(files: StagedFile[]): Promise<void> {
    const { settings, publisher } = this.context;
    const column = settings.idColumn as string;
    for (const { kind, staged } of files) {
      // With versions, all ids come as known ones.
      if (kind !== 'known' && (kind !== 'ledger' || settings.versionOf)) continue;
      const bytes = await persist(() => publisher.places.checkpoint.get(staged));
      await decodeIds(column, bytes ?? new Uint8Array(), undefined, (id) => {
        if (!this.#ids.add(idOf({ [column]: id }, column, this.#ids.sample))) {
          throw duplicateId(id, column);
        }
      });
    }
  }
}

export function checkBudget({ failed }: JobState, before: JobState, settings: JobSettings): void {
  const { maxFailedRows } = settings;
  if (failed <= Math.max(maxFailedRows, before.failed)) return;
  const problem = `${failed} rows have failed on all ranks, and maxFailedRows is ${maxFailedRows}.`;
  throw new DogearError('TOO_MANY_FAILURES', `${problem} Raise it, and run the job again.`);
}

/** Why a run that got to the end may not have read every row, and what to do about it. */
function findGap({ skipped }: Tally, notes: Note[]): string | undefined {
  if (skipped > 0) return `The run skipped ${skipped} broken row(s). Mend or delete them.`;
  // Ranks divide the input by position, so a row can fall between two views of it.
  const views = new Set(notes.flatMap(({ fingerprint }) => fingerprint ?? []));
  if (views.size > 1) return 'The input changed while the ranks started. Run the job again.';
  return undefined;
}

function withoutLists(job: JobState): JobState {
  return { ...job, pending: [], ledgerFiles: [], merged: [], retried: new Map(), goodRow: null };
}

function joinStatus(notes: Note[]): Status {
  return {
    isIdle: notes.every(({ isIdle }) => isIdle),
    isFinished: notes.every(({ isFinished }) => isFinished),
    isHalted: notes.some(({ isHalted }) => isHalted),
    fault: notes.find(({ fault }) => fault)?.fault ?? null,
    goodRow: notes.find(({ goodRow }) => goodRow)?.goodRow ?? null,
  };
}
