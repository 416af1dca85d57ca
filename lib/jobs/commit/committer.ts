import { DogearError, quoteWhole } from '../../errors.js';
import { Team } from '../../ranks/team.js';
import { checkIsUnused } from '../ledger/job-ledger.js';
import type { JobSettings } from '../settings.js';
import { persist, persistent, stagingFolder, type Places } from '../places.js';
import { checkOutput, listOutput, warnOfMissingOutput } from '../sinks/files.js';
import type { Output } from '../sinks/output.js';
import { Checkpoints } from './checkpoints.js';
import { hasBegun, newJob, resumeFrom } from './job-state.js';
import type { Bookmark, JobState, Saved, StoredBookmark } from './job-state.js';
import type { CommitPlan, Note, Planner } from './planner.js';
import { Publisher } from './publisher.js';
import { checkIsTrusted } from './suspect.js';
import { TakeOver } from './take-over.js';

/** A rank's end of the protocol that docs/contributing/job-format.md describes. All ranks make the same calls. */
export class JobCommitter {
  readonly team: Team;
  readonly publisher: Publisher;
  /** As of the last commit. */
  job: JobState;

  private constructor(
    readonly settings: JobSettings,
    readonly places: Places,
    output: Output,
    readonly checkpoints: Checkpoints,
    /** The output's files from before the checkpoint was read, and that checkpoint. */
    private found: { keys: string[]; saved: Saved | undefined } | undefined,
  ) {
    const { rank, worldSize, commitEveryMs, rankTimeoutMs } = settings;
    // Rank 0 gives up first, since it knows who is missing.
    const patience = Math.min(commitEveryMs + rankTimeoutMs * (rank === 0 ? 1 : 2), 2 ** 31 - 1);
    const member = {
      ...{ storage: persistent(places.checkpoint), rank, worldSize, rankTimeoutMs: patience },
      checkFence: () => persist(() => checkpoints.generation.checkFence()),
    };
    this.team = new Team(member, stagingFolder(this.generation));
    this.publisher = new Publisher(places, output, member.checkFence);
    this.job = found?.saved?.job ?? newJob(settings);
  }

  /** Fences any other copy of the job. */
  static async open(settings: JobSettings, places: Places, output: Output): Promise<JobCommitter> {
    const keys = await listOutput(places);
    const [checkpoints, saved] = await Checkpoints.open(places.checkpoint, settings);
    return new JobCommitter(settings, places, output, checkpoints, { keys, saved });
  }

  get generation(): number {
    return this.checkpoints.generation.number;
  }

  /** Takes over what the last run has saved and logged, and gives the bookmarks of its ranks. */
  async resume(): Promise<StoredBookmark[]> {
    const { settings, places, publisher, team } = this;
    const { keys = [], saved: last } = this.found ?? {};
    this.found = undefined;
    if (last) await checkIsTrusted(last.job, places);
    const saved =
      last && last.job.log !== null
        ? await team.meet(NO_NOTE, () => new TakeOver(last, settings, publisher, team).run())
        : last;
    const { job, bookmarks } = resumeFrom(saved, settings);
    // Files that only the take-over has named cannot be in the output yet.
    checkOutput(keys, last && bookmarks.length > 0 ? last.job : job, places);
    const finished = job.finished && !settings.idColumn && !settings.retryFailed;
    this.job = {
      ...job,
      finished,
      suspect: null,
      changes: null,
      log: settings.ordered ? null : this.generation,
    };
    return bookmarks;
  }

  /** Completes the last commit. The run that made it may have named its files only once. */
  async recover(bookmark: Bookmark): Promise<void> {
    const { job, places, publisher } = this;
    await this.checkpoints.saveTwice(job, bookmark, this.settings.signal);
    await this.team.meet(NO_NOTE, async () => {
      if (job.isVersioned && !hasBegun(job)) await checkIsUnused(places.ledger);
      await publisher.publish(job.pending);
      await publisher.discardMerged(job);
      await publisher.discardReplaced(job);
      await publisher.discardBefore(this.generation);
      warnOfMissingOutput(await listOutput(places), job, places);
      return null;
    });
  }

  /** The note's files must hold exactly the rows between the last bookmark and this one. */
  async commit(planner: Planner, note: Promise<Note>, bookmark: Bookmark): Promise<CommitPlan> {
    const plan = await this.team.meetEach(note, (notes) => planner.plan(this.job, notes));
    if (plan.hasNews) await this.checkpoints.saveTwice(plan.job, bookmark);
    else await this.team.member.checkFence();
    this.job = plan.job;
    // A rank comes to the next save only after this, so no later checkpoint need name these files.
    await this.publisher.publish(plan.files);
    await this.publisher.discardMerged(plan.job);
    return plan;
  }

  /** Records that all is published, after which users may move the output. */
  async close(bookmark: Bookmark): Promise<void> {
    const job = { ...this.job, pending: [], merged: [], log: null };
    if (job.finished) await this.checkpoints.saveOverAll(job, bookmark);
    else await this.checkpoints.save(job, bookmark);
    if (this.settings.rank > 0) return;
    await this.publisher.discardReplaced(job);
    await this.team.member.storage.deletePrefix(this.team.folder);
  }

  /**
   * Tells the other ranks of an error, and gives the one to throw. A later run deletes what this
   * one has staged, which is not to be reported as damage.
   */
  async abandon(error: unknown): Promise<unknown> {
    const fence = await this.checkpoints.generation.checkFence().catch((found) => found);
    if (fence?.code !== 'FENCED') {
      if (this.settings.worldSize === 1) return error;
      await Promise.all([this.team.leave(error), this.checkpoints.giveUpSave()]);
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
}

const NO_NOTE = Promise.resolve(null);
