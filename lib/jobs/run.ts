/** The life of a job, on one rank. */
import { DogearError } from '../errors.js';
import { Caller } from './calls/caller.js';
import type { Completion } from './calls/completion.js';
import { FairShare } from './calls/fair-share.js';
import { Ordered } from './calls/ordered.js';
import { Throttle } from './calls/throttle.js';
import { Unordered } from './calls/unordered.js';
import { Cadence } from './commit/cadence.js';
import { Checkpoints } from './commit/checkpoints.js';
import { JobCommitter } from './commit/committer.js';
import { resumeFrom, type InputChanges, type JobState } from './commit/job-state.js';
import { Log, logFolder } from './commit/log.js';
import { Planner, type CommitPlan, type Note } from './commit/planner.js';
import { Staging } from './commit/staging.js';
import { suspectOutput } from './commit/suspect.js';
import { Upkeep } from './commit/upkeep.js';
import { Budget } from './failures/budget.js';
import { GoodRow } from './failures/good-row.js';
import { Halt } from './halt.js';
import { Input } from './input/input.js';
import { openLoader } from './input/open.js';
import { Meter } from './meter.js';
import type { JobOptions } from './options.js';
import { readSettings, type JobSettings } from './settings.js';
import { openPlaces } from './places.js';
import { FileOutput } from './sinks/files.js';
import { SinkOutput } from './sinks/sink-output.js';

/**
 * What `runJob` returns. The counts are of committed input rows, over all runs and ranks.
 *
 * @example
 * const { rows, failed, finished } = await runJob(options);
 * if (!finished) console.log(`Stopped after ${rows + failed} rows.`);
 */
export interface JobResult {
  /** The rows whose calls have succeeded. */
  rows: number;
  /** The rows that are set aside in `failed/`. */
  failed: number;
  /** The broken rows that sources have left out. With `idColumn`, they are those of this run. */
  skipped: number;
  /** It is false after a `signal`. */
  finished: boolean;
  /** With `versionOf`, what this run has done. `rows` are then those that the sink has now. */
  changes?: InputChanges;
}

/**
 * Puts a dataset through `processRow` or `process`, and publishes each result exactly once, however
 * often it is killed and run again. No call outlasts it, unless that has timed out.
 *
 * By default it makes one call at a time, retries it three times, stops at the first bad row, and
 * commits JSONL every five seconds. When it throws, what was finished is kept. Errors of the
 * dataset, the loader and the storage pass through.
 *
 * @throws `TOO_MANY_FAILURES` or `NO_PROGRESS` when calls keep failing, `INVALID_RESULT` for a
 * result that cannot be stored, and `SINK_FAILED` when the sink keeps failing.
 * @throws `INVALID_ARGUMENT` for a wrong option, `OUTPUT_EXISTS` for files that it did not write,
 * and `WRONG_JOB` for a checkpoint that is no job's or has another `version`, `format`, `idColumn`
 * or schema.
 * @throws `MISSING_ID`, `DUPLICATE_ID`, `EMPTY_INPUT` or `SUSPECT_OUTPUT` for bad input, and
 * `DAMAGED_CHECKPOINT` or `DAMAGED_LEDGER` for damage to what it has stored.
 * @throws `FENCED` once another copy has taken over, and `MISSING_RANKS` or `RANK_FAILED` when
 * another rank is late or fails.
 * @example
 * await runJob({
 *   dataset: () => jsonl('reviews.jsonl'),
 *   processRow: async ({ id, text }, { signal }) => ({ id, label: await classify(text, signal) }),
 *   rateLimit: { requestsPerMinute: 3000 },
 *   checkpoint: 'runs/label',
 *   output: 'labels',
 * });
 */
export async function runJob<Row, Args>(options: JobOptions<Row, Args>): Promise<JobResult> {
  const settings = readSettings(options as unknown as JobOptions);
  const places = await openPlaces(settings);
  using halt = new Halt(settings.signal);
  let committer: JobCommitter | undefined;
  let input: Input | undefined;
  let run: Run | undefined;
  try {
    const { sink } = settings;
    const output = sink ? new SinkOutput(sink, settings) : new FileOutput(places.output, settings);
    committer = await JobCommitter.open(settings, places, output);
    const bookmarks = await committer.resume();
    const loader = await openLoader(settings, { job: committer.job, bookmarks }, halt.signal);
    input = new Input(settings, loader, bookmarks);
    await committer.recover(input.start);
    run = new Run(settings, committer, input, halt);
    const { isFinished } = await run.toTheEnd();
    return toResult(committer.job, isFinished);
  } catch (thrown) {
    const error = committer ? await committer.abandon(thrown) : thrown;
    if (run || !settings.signal?.aborted) throw error;
    // The signal came while the job was starting.
    const { job } = resumeFrom(await Checkpoints.peek(places.checkpoint), settings);
    return toResult({ ...job, changes: null }, false);
  } finally {
    await input?.loader?.close();
  }
}

/** Two things go on at once: the work, which stages finished rows, and the commits of those. */
class Run {
  readonly #cadence: Cadence;
  readonly #staging: Staging;
  readonly #meter: Meter;
  readonly #planner: Planner;
  readonly #budget: Budget;
  readonly #throttle: Throttle;
  readonly #goodRow: GoodRow;
  readonly #share = new FairShare();
  /** Only an unordered job has one. */
  readonly #log: Log | undefined;
  readonly #completion: Completion;
  #hasReadAll = false;
  /** Whether the work has ended, and left no call running. */
  #isIdle = false;

  constructor(
    readonly settings: JobSettings,
    readonly committer: JobCommitter,
    readonly input: Input,
    readonly halt: Halt,
  ) {
    const { job, team, places, publisher, generation } = committer;
    const { rank, idColumn } = settings;
    const { start } = input;
    const format = publisher.output.formatFor(job, team);
    this.#cadence = new Cadence(team, settings.commitEveryMs);
    const staging = (this.#staging = new Staging(places.checkpoint, {
      ...{ prefix: `${team.folder}${rank}-`, format, settings },
      ...{ signal: halt.signal, onDue: this.#cadence.wake },
    }));
    staging.count({ ...input.reading(), remaining: NaN });
    const meter = (this.#meter = new Meter(input, job, staging.tally, halt.fail));
    const planned = new Staging(places.checkpoint, {
      prefix: `${team.folder}own-`,
      format,
      settings,
    });
    this.#planner = new Planner({
      ...{ settings, publisher, generation, start: job },
      upkeep: new Upkeep(settings, places, planned),
      estimate: (all) => meter.estimate(all),
      versions: () => input.versions,
    });
    this.#budget = new Budget(settings, staging.tally, job.failed);
    this.#throttle = new Throttle(settings, halt);
    this.#goodRow = new GoodRow(job.goodRow, idColumn);
    const context = {
      ...{ settings, staging, halt, budget: this.#budget, share: this.#share },
      caller: new Caller(settings, format, this.#throttle, halt),
      onProgress: () => meter.report(),
    };
    if (settings.ordered) {
      this.#completion = new Ordered(context, start, this.#goodRow);
    } else {
      this.#log = new Log(places.checkpoint, logFolder(generation, rank), start, context);
      this.#completion = new Unordered(context, this.#log);
    }
  }

  async toTheEnd(): Promise<CommitPlan> {
    const { committer, halt } = this;
    const working = this.#work();
    let ending = 'Failed';
    let plan: CommitPlan;
    try {
      try {
        plan = await this.#commitUntilAllAreIdle();
        await committer.close(this.#completion.bookmark());
      } catch (error) {
        // What stopped the work may have made its last commit fail too.
        throw halt.failure ? halt.failure.error : error;
      }
      const { job } = plan;
      if (job.suspect) throw suspectOutput(job, job.suspect, committer.places, halt.failure?.error);
      if (halt.failure) throw halt.failure.error;
      if (plan.fault) throw new DogearError(plan.fault.code, plan.fault.message);
      ending = plan.isFinished ? 'Finished' : 'Stopped';
      return plan;
    } finally {
      halt.request();
      await working;
      await this.#staging.settle();
      this.#meter.close(ending, committer.job);
    }
  }

  /** Reads the rows that are still to do and has them processed. It never rejects. */
  async #work(): Promise<void> {
    const { input, halt } = this;
    const { places, job } = this.committer;
    const past = { places, job, staging: this.#staging, goodRow: this.#goodRow };
    let failure: { error: unknown } | undefined;
    try {
      for await (const batch of input.batches({ ...past, signal: halt.signal })) {
        await this.#completion.take(batch, input.reading());
        halt.signal.throwIfAborted();
      }
      this.#hasReadAll = true;
    } catch (error) {
      failure = { error };
    }
    // An error in the input is told only once the batches before it have had their turn.
    await this.#completion.drain(input.reading());
    if (failure) halt.fail(failure.error);
    this.#isIdle = true;
    this.#cadence.wake();
  }

  /** A rank that has ended keeps joining commits, until all have. */
  async #commitUntilAllAreIdle(): Promise<CommitPlan> {
    const { halt } = this;
    const staging = this.#staging;
    for (let allKnowOfHalt = false; ;) {
      await this.#cadence.wait(() => this.#isIdle || staging.needsCommit);
      const hasStopped = this.#isIdle && halt.isRequested;
      if ((hasStopped && !allKnowOfHalt) || staging.needsCommit) await this.committer.team.hurry();
      const plan = await this.#commit();
      if (plan.isIdle) return plan;
      if (plan.isHalted) halt.request();
      allKnowOfHalt = plan.isHalted;
    }
  }

  async #commit(): Promise<CommitPlan> {
    const { committer } = this;
    // The bookmark and the note are taken at one moment, between two outcomes.
    const [bookmark, note] = [this.#completion.bookmark(), this.#takeNote()];
    const plan = await this.#share.during(committer.commit(this.#planner, note, bookmark));
    const { tally } = await note;
    this.#budget.onCommit(plan.job.failed, tally);
    this.#throttle.ranks = Math.max(1, plan.working);
    this.#goodRow.learn(plan.goodRow);
    this.#meter.onCommit(plan.tally, tally);
    // After the last commit, the whole folder goes at once.
    if (plan.hasNews && !plan.isIdle) await this.#log?.discardUpTo(bookmark);
    return plan;
  }

  async #takeNote(): Promise<Note> {
    const { failure, isRequested } = this.halt;
    const status = {
      isIdle: this.#isIdle,
      isFinished: this.#hasReadAll && this.#isIdle && this.#completion.isEmpty,
      isHalted: isRequested,
      fault: failure ? this.committer.team.toFault(failure.error) : null,
      goodRow: this.settings.ordered ? this.#goodRow.pack() : null,
      suspectFile: this.input.suspectFile,
      fingerprint: this.input.fingerprint,
      needsLedger: this.input.needsLedger && !this.#isIdle,
    };
    const cut = await this.#staging.cut();
    return { ...status, ...cut, columns: this.#staging.options.format.columns ?? null };
  }
}

function toResult({ rows, failed, skipped, changes }: JobState, finished: boolean): JobResult {
  return { rows, failed, skipped, finished, ...(changes && { changes }) };
}
