import type { DogearError } from '../../errors.js';
import type { Answer, Caller } from '../calls/caller.js';
import { mayBeRateLimit, tooManyFailures } from './errors.js';
import { rulesOutOutage, suggestsOutage, Trend, type Counts } from './trend.js';
import type { GoodRow } from './good-row.js';

/**
 * A row is bad if it fails this many times in a row, each run between two successes of a good row.
 * The runs differ, so that a service which fails at a steady beat cannot match them. They are long,
 * so that one which fails a third of its calls at random does so for under one row in a million.
 */
const RUNS = [4, 8];
/** How often a row's trial may be spoilt by a failure that is not its own, before the job stops. */
const MOST_SPOILT = 10;
const NO_ROWS: Counts = { passed: 0, failed: 0 };

/** Lets later batches run, until the condition holds or no more can. */
export type StepAside = (until: () => boolean) => Promise<void>;

/** Some rows of a batch, and the last answer for them. */
export interface Share {
  rows: unknown[];
  answer: Answer;
}

/** In an ordered job, tells whether a row that failed alone is bad, or met an outage. In doubt, it stops the job. */
export class Trial {
  readonly trend = new Trend();

  constructor(
    readonly caller: Caller,
    readonly goodRow: GoodRow,
    readonly stepAside: StepAside,
  ) {}

  /**
   * Gives each suspect its results, or leaves it an error if it is bad. `batch` counts the rows of
   * their batch so far, and `sinceBegun` those of all batches from that one on.
   */
  async decide(suspects: Share[], batch: Counts, sinceBegun: Counts): Promise<void> {
    if (this.caller.settings.isRowError) {
      await retry(suspects, undefined, ({ rows, answer }) => this.#outlast(rows, answer));
      return;
    }
    for (let left = suspects; left.length > 0;) {
      if (this.goodRow.found) await this.#isSteady(errorOf(left[0]));
      const doubt = await this.#findDoubt(batch, sinceBegun);
      const failing = await retry(left, doubt, (suspect) => this.#tryRuns(suspect));
      if (failing.length === 0) return;
      // An outage may have begun during the runs, and may even have ended since.
      left = await retry(failing, await this.#findDoubt(), ({ rows }) => this.#tryOnce(rows));
      if (left.length === failing.length) return;
    }
  }

  /** Waits to see how later rows fare, and gives the reason to blame none of a batch, if any. */
  async #findDoubt(batch = NO_ROWS, sinceBegun = NO_ROWS): Promise<string | undefined> {
    using later = this.trend.watch();
    // Where a whole batch has failed, the next few may pass only because they need no service.
    await this.stepAside(() => !suggestsOutage(batch) && rulesOutOutage(later));
    if (rulesOutOutage(later)) return undefined;
    const both = { passed: batch.passed + later.passed, failed: batch.failed + later.failed };
    const counts = [sinceBegun, both, later].find(suggestsOutage);
    return (
      counts && `${counts.failed} of the last ${counts.failed + counts.passed} rows have failed`
    );
  }

  /** Ends at the first success. */
  async #tryRuns(suspect: Share): Promise<Answer> {
    let error = errorOf(suspect);
    await this.#isSteady(error);
    for (let run = 0, spoilt = 0; run < RUNS.length;) {
      for (let calls = 0; calls < RUNS[run]; calls++) {
        const answer = await this.#tryOnce(suspect.rows);
        if ('results' in answer) return answer;
        error = answer.error;
      }
      if (await this.#isSteady(error)) run++;
      else if (++spoilt > MOST_SPOILT) throw outage('Good rows fail too often', error);
    }
    return { error };
  }

  async #tryOnce(rows: unknown[]): Promise<Answer> {
    return this.#outlast(rows, await this.caller.call(rows));
  }

  /** Tries again, with pauses, for as long as the error is known not to be the row's. */
  async #outlast(rows: unknown[], answer: Answer): Promise<Answer> {
    const { caller } = this;
    const { isRowError } = caller.settings;
    const isPassing = (error: unknown): boolean =>
      isRowError ? !caller.isRowError(error) : mayBeRateLimit(error);
    for (let spoilt = 0; 'error' in answer && isPassing(answer.error); spoilt++) {
      const sign = isRowError ? 'isRowError does not return true for it' : 'That is a rate limit';
      if (spoilt === MOST_SPOILT) throw outage(sign, answer.error);
      answer = await caller.insist(rows);
    }
    return answer;
  }

  /** Whether a good row succeeds at once. It throws unless it succeeds at all. */
  async #isSteady(error: unknown): Promise<boolean> {
    const { caller } = this;
    const goodRow = this.goodRow.found;
    caller.halt.signal.throwIfAborted();
    if (!goodRow) throw outage('No row has succeeded yet', error);
    const first = await caller.insist([goodRow.row]);
    if ('results' in first) return first.calls === 1;
    // This is asked for every bad row, so chance alone would often use up one round of retries.
    const second = await caller.insist([goodRow.row]);
    if ('error' in second) throw outage('A row that succeeded before fails now', second.error);
    return false;
  }
}

/** Gives the suspects that still fail after an attempt. While there is doubt, none may. */
async function retry(
  suspects: Share[],
  doubt: string | undefined,
  attempt: (suspect: Share) => Promise<Answer>,
): Promise<Share[]> {
  for (const suspect of suspects) {
    suspect.answer = await attempt(suspect);
    if (doubt && 'error' in suspect.answer) throw outage(doubt, suspect.answer.error);
  }
  return suspects.filter(({ answer }) => 'error' in answer);
}

function errorOf({ answer }: Share): unknown {
  return 'error' in answer ? answer.error : undefined;
}

function outage(sign: string, cause: unknown): DogearError {
  const advice =
    'Run the job again once the cause is gone, or raise retries to wait longer. ' +
    'If the rows are at fault, have the option isRowError return true for this error.';
  return tooManyFailures(cause, `${sign}, so the rows are not blamed. ${advice}`);
}
