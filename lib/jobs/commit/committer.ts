import { DogearError, quoteWhole } from '../../errors.js';
import { readLedger } from '../ledger/files.js';
import type { IdSet } from '../ledger/id-set.js';
import type { Settings } from '../options.js';
import { persist, type Places } from '../places.js';
import { hasBegun, readJobState } from './job-state.js';
import type { Bookmark, JobState, NamedFile } from './job-state.js';
import { Journal } from './journal.js';
import { checkOutput, discardBefore, listOutput } from './publish.js';
import { publish, warnOfMissingOutput } from './publish.js';
import { Team } from './team.js';
import { Judge, type Note, type Verdict } from './verdict.js';

/** A rank's end of the protocol that docs/jobs.md describes. All ranks make the same calls. */
export class Committer {
  readonly team: Team;
  readonly #judge: Judge;

  private constructor(
    readonly settings: Settings,
    readonly places: Places,
    readonly journal: Journal,
    /** As of the last commit. */
    public job: JobState,
  ) {
    this.team = new Team(journal.generation, settings);
    this.#judge = new Judge(settings, places, job);
  }

  /** Also gives the bookmarks of the ranks that committed last. */
  static async open(settings: Settings, places: Places): Promise<[Committer, Bookmark[]]> {
    const keys = await listOutput(places);
    const [journal, states] = await Journal.open(places.checkpoint, settings);
    const job = readJobState(states, settings);
    checkOutput(keys, job, places);
    const bookmarks = hasBegun(job) ? states?.flatMap(({ bookmark }) => bookmark ?? []) : [];
    return [new Committer(settings, places, journal, job), bookmarks ?? []];
  }

  /** Completes the last commit. The run that made it may have named its files only once. */
  async recover(bookmark: Bookmark | null): Promise<void> {
    const { job, places, journal } = this;
    await journal.saveTwice(job, bookmark, this.settings.signal);
    await this.team.meet(Promise.resolve(null), async () => {
      await this.#publish(job.pending);
      await discardBefore(places, journal.generation.number);
      warnOfMissingOutput(await listOutput(places), job, places);
      return null;
    });
  }

  /** The ids of the finished rows. Only after `recover` does the ledger have them all. */
  async readIds(idColumn: string, signal: AbortSignal): Promise<IdSet> {
    const { ledger } = this.places;
    const ids = await readLedger(ledger, idColumn, signal);
    const finished = this.#judge.start.rows + this.#judge.start.failed;
    if (ids.size >= finished) return ids;
    const problem = `The job has finished ${finished} rows, but ${quoteWhole(ledger.url)} has only`;
    const advice = 'Restore the ledger, or start afresh with another checkpoint and output.';
    throw new DogearError('DAMAGED_LEDGER', `${problem} ${ids.size} ids. ${advice}`);
  }

  /** The note's files must hold exactly the rows between the last bookmark and this one. */
  async commit(note: Promise<Note>, bookmark: Bookmark | null): Promise<Verdict> {
    const last = this.job;
    const verdict = await this.team.meet(note, (notes) => this.#judge.decide(last, notes));
    const { job } = verdict;
    if (job.rows + job.failed === last.rows + last.failed) {
      await persist(() => this.journal.generation.checkFence());
    } else {
      await this.journal.saveTwice(job, bookmark);
    }
    this.job = job;
    // A rank comes to the next save only after this, so no later checkpoint need name these files.
    const own = new Set((await note).files.map(({ staged }) => staged));
    await this.#publish(job.pending.filter(({ staged }) => own.has(staged)));
    return verdict;
  }

  /** Records that all is published, after which users may move the output. */
  async close(bookmark: Bookmark | null): Promise<void> {
    await this.journal.save({ ...this.job, pending: [] }, bookmark);
    if (this.settings.rank > 0) return;
    await persist(() => this.places.checkpoint.deletePrefix(this.team.folder));
  }

  /**
   * Tells the other ranks of an error, and gives the one to throw. A later run deletes what this
   * one has staged, which is not to be reported as damage.
   */
  async abandon(error: unknown): Promise<unknown> {
    const fence = await this.journal.generation.checkFence().catch((found) => found);
    if (fence?.code !== 'FENCED') {
      if (this.settings.worldSize === 1) return error;
      await Promise.all([this.team.leave(error), this.journal.giveUpSave()]);
      return error;
    }
    const url = quoteWhole(this.places.checkpoint.url);
    const problem = `Another copy of the job has taken over ${url}, or the folder was emptied.`;
    return new DogearError(
      'FENCED',
      `${problem} Run one copy at a time: the newest goes on from the last commit.`,
      { cause: error },
    );
  }

  /**
   * In order, so that whoever watches the output sees a rank's files come without gaps. Ids go last,
   * since a job that takes the ledger over would skip rows whose results have not come.
   */
  async #publish(files: NamedFile[]): Promise<void> {
    const turnOf = ({ kind }: NamedFile): number => Number(kind === 'ledger');
    for (const file of files.toSorted((a, b) => turnOf(a) - turnOf(b))) {
      await publish(this.places, file);
    }
  }
}
