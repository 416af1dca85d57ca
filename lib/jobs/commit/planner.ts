/** What rank 0 makes of the ranks' notes at a commit. */
import { DogearError } from '../../errors.js';
import type { Fault } from '../../ranks/meeting.js';
import { FailedRows } from '../failures/records.js';
import { toStoredWitness } from '../failures/witness.js';
import type { Fields } from '../formats/schema.js';
import type { Line } from '../input/batch.js';
import { decodeIds } from '../ledger/files.js';
import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf } from '../ledger/id.js';
import type { Settings } from '../options.js';
import { persist, stagingFolder } from '../places.js';
import { NO_RESULTS } from '../sinks/none.js';
import { add, NO_ROWS, type Tally } from '../tally.js';
import { hasBegun, type JobState, type NamedFile, type StagedFile } from './job-state.js';
import type { Publisher } from './publisher.js';
import { Staging, type Cut } from './staging.js';

/** Where a rank stands. */
export interface Status {
  /** It has nothing more to commit. */
  isIdle: boolean;
  isFinished: boolean;
  /** It got a signal or an error, and wants all to stop. */
  isHalted: boolean;
  fault: Fault | null;
  /** A good row, for ranks that have none to judge their bad ones by. */
  witness: Uint8Array | null;
}

export interface Note extends Status, Cut {
  columns: Fields | null;
  /** An input file that has turned out damaged after it gave rows. */
  suspectFile: string | null;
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

export class Planner {
  /** The ids that any rank has read in this run. A rank by itself sees only its own twice. */
  readonly #ids = new IdSet();
  /** Once set, nothing that this run has staged is committed. */
  #isDiscarding = false;

  constructor(
    readonly settings: Settings,
    readonly publisher: Publisher,
    readonly generation: number,
    /** As this run found it. */
    readonly start: JobState,
    readonly estimate: (all: Tally) => JobState['progress'],
  ) {}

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

    const retried = notes.flatMap((note) => note.retried);
    const job = addCounts({ ...last, pending: [] }, this.start, tally, retried);
    checkBudget(job, last, this.settings);
    if (notes.length > 1) await this.#checkIds(notes.flatMap(({ files }) => files));
    job.skipped = tally.skipped;
    job.columns ??= notes.find(({ columns }) => columns)?.columns ?? null;
    job.witness = toStoredWitness(status.witness ?? last.witness, job.idColumn, status.isFinished);
    job.finished = status.isFinished;
    if (suspectFile && hasBegun(job)) {
      job.suspect ??= { file: suspectFile, generation: this.generation };
    }
    const hasRows = retried.length > 0 || job.rows + job.failed > last.rows + last.failed;
    if (hasRows) job.progress = this.estimate(tally);

    const isRewriting = status.isIdle && job.retried.size > 0;
    const rewritten = isRewriting ? await this.#rewriteFailed(job) : [];
    const files = notes.map((note, rank) =>
      this.publisher.name(job, rank === 0 ? [...rewritten, ...note.files] : note.files),
    );
    const hasNews = hasRows || isRewriting || job.suspect !== last.suspect;
    return files.map((files, rank) => ({
      ...{ ...status, hasNews, files, tally, working },
      job: rank === 0 ? job : withoutLists(job),
    }));
  }

  /**
   * Stages the rows that still fail in new files, which replace all that `job` has named so far.
   * They get new keys, so that a paused process that wakes cannot put an old file in their place.
   */
  async #rewriteFailed(job: JobState): Promise<StagedFile[]> {
    const { checkpoint, output } = this.publisher.places;
    const prefix = `${stagingFolder(this.generation)}failed-`;
    const staging = new Staging(checkpoint, { prefix, format: NO_RESULTS, idColumn: undefined });
    for await (const [text] of new FailedRows(output, job).lines()) {
      staging.add({ passed: 0, failed: 1, results: [], records: Buffer.from(`${text}\n`) });
      if (staging.isFull) await staging.settle();
    }
    job.failedFrom = job.files.failed;
    job.retried = new Map();
    return (await staging.cut()).files;
  }

  async #checkIds(files: StagedFile[]): Promise<void> {
    const column = this.settings.idColumn as string;
    for (const { kind, staged } of files) {
      if (kind !== 'ledger' && kind !== 'known') continue;
      const bytes = await persist(() => this.publisher.places.checkpoint.get(staged));
      await decodeIds(column, bytes ?? new Uint8Array(), undefined, (id) => {
        if (!this.#ids.add(idOf({ [column]: id }, column, this.#ids.sample))) {
          throw duplicateId(id, column);
        }
      });
    }
  }
}

/** A copy of `job` that may be changed, with the counts of `start` and `tally`, and more lines retried. */
export function addCounts(job: JobState, start: JobState, tally: Tally, lines: Line[]): JobState {
  const retried = new Map(Array.from(job.retried, ([file, own]) => [file, [...own]]));
  for (const [file, line] of lines) {
    if (!retried.get(file)?.push(line)) retried.set(file, [line]);
  }
  const rows = start.rows + tally.rows;
  const failed = start.failed + tally.failed - tally.recovered;
  return { ...job, rows, failed, retried, files: { ...job.files }, pending: [...job.pending] };
}

export function checkBudget({ failed }: JobState, before: JobState, settings: Settings): void {
  const { maxFailedRows } = settings;
  if (failed <= Math.max(maxFailedRows, before.failed)) return;
  const problem = `${failed} rows have failed on all ranks, and maxFailedRows is ${maxFailedRows}.`;
  throw new DogearError('TOO_MANY_FAILURES', `${problem} Raise it, and run the job again.`);
}

function withoutLists(job: JobState): JobState {
  return { ...job, pending: [], retried: new Map(), witness: null };
}

function joinStatus(notes: Note[]): Status {
  return {
    isIdle: notes.every(({ isIdle }) => isIdle),
    isFinished: notes.every(({ isFinished }) => isFinished),
    isHalted: notes.some(({ isHalted }) => isHalted),
    fault: notes.find(({ fault }) => fault)?.fault ?? null,
    witness: notes.find(({ witness }) => witness)?.witness ?? null,
  };
}
