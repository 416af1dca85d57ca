/** What rank 0 makes of the ranks' notes at a commit. */
import { DogearError } from '../../errors.js';
import type { Fields } from '../formats/schema.js';
import { decodeIds } from '../ledger/files.js';
import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf } from '../ledger/id.js';
import type { Settings } from '../options.js';
import { persist, type Places } from '../places.js';
import { add, NO_ROWS, type Tally } from '../work/prefix.js';
import type { JobState, StagedFile } from './job-state.js';
import { nextKey } from './publish.js';
import type { Fault } from './team.js';

/** Where a rank stands. */
export interface Status {
  /** It has nothing more to commit. */
  isIdle: boolean;
  isFinished: boolean;
  /** It got a signal or an error, and wants all to stop. */
  isHalted: boolean;
  fault: Fault | null;
}

export interface Note extends Status {
  tally: Tally;
  files: StagedFile[];
  columns: Fields | null;
  witness: Uint8Array | null;
}

/** The job is idle or finished if all ranks are, and halted if any is. */
export interface Verdict extends Status {
  job: JobState;
  /** The sum of the ranks' tallies. */
  tally: Tally;
}

export class Judge {
  /** The ids that any rank has read in this run. A rank by itself sees only its own twice. */
  readonly #ids = new IdSet();

  constructor(
    readonly settings: Settings,
    readonly places: Places,
    /** As this run found it. */
    readonly start: JobState,
  ) {}

  async decide(last: JobState, notes: Note[]): Promise<Verdict> {
    const tally = notes.reduce((sum, note) => add(sum, note.tally), NO_ROWS);
    const job: JobState = {
      ...last,
      rows: this.start.rows + tally.rows,
      failed: this.start.failed + tally.failed,
      skipped: tally.skipped,
      columns: last.columns ?? notes.find(({ columns }) => columns)?.columns ?? null,
      witness: notes.find(({ witness }) => witness)?.witness ?? last.witness,
      files: { ...last.files },
      pending: [],
    };
    if (tally.failed > 0) this.#checkBudget(job.failed);
    for (const file of notes.flatMap(({ files }) => files)) {
      const { kind } = file;
      if (notes.length > 1 && (kind === 'ledger' || kind === 'known')) await this.#checkIds(file);
      if (kind === 'known') continue;
      job.pending.push({ ...file, kind, key: nextKey(kind, job) });
      job.files[kind]++;
    }
    return {
      job,
      tally,
      isIdle: notes.every(({ isIdle }) => isIdle),
      isFinished: notes.every(({ isFinished }) => isFinished),
      isHalted: notes.some(({ isHalted }) => isHalted),
      fault: notes.find(({ fault }) => fault)?.fault ?? null,
    };
  }

  #checkBudget(failed: number): void {
    const { maxFailedRows } = this.settings;
    if (failed <= maxFailedRows) return;
    const problem = `${failed} rows have failed on all ranks, and maxFailedRows is ${maxFailedRows}.`;
    throw new DogearError('TOO_MANY_FAILURES', `${problem} Raise it, and run the job again.`);
  }

  async #checkIds({ staged }: StagedFile): Promise<void> {
    const column = this.settings.idColumn as string;
    const bytes = await persist(() => this.places.checkpoint.get(staged));
    await decodeIds(column, bytes ?? new Uint8Array(), undefined, (id) => {
      if (!this.#ids.add(idOf({ [column]: id }, column, this.#ids.sample))) {
        throw duplicateId(id, column);
      }
    });
  }
}
