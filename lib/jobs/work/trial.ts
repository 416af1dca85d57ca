import type { DogearError } from '../../errors.js';
import type { Answer, Caller } from './caller.js';
import { isRateLimit, tooManyFailures } from './failure.js';
import { rulesOutOutage, suggestsOutage, Trend, type Counts } from './trend.js';
import type { Witness } from './witness.js';

/**
 * A row is bad if it fails this many times in a row, each run between two successes of a good row.
 * The runs differ, so that a service which fails at a steady beat cannot match them. They are long,
 * so that one which fails a third of its calls at random does so for under one row in a million.
 */
const RUNS = [4, 8];
/** How often a row's trial may be spoilt by a failure that is not its own, before the job stops. */
const MOST_SPOILT = 10;

/** Lets later batches run, until the condition holds or no more can. */
export type StepAside = (until: () => boolean) => Promise<void>;

/** Tells whether a row that failed alone is bad, or met an outage. In doubt, it stops the job. */
export class Trial {
  witness: Witness | undefined;
  readonly trend = new Trend();

  constructor(
    readonly caller: Caller,
    readonly stepAside: StepAside,
  ) {}

  /** Waits to see how later rows fare, and gives the reason to blame none of a batch, if any. */
  async findDoubt(error: unknown, sinceBegun: Counts): Promise<string | undefined> {
    if (this.caller.settings.isRowError) return undefined;
    if (this.witness) await this.#isSteady(error);
    using later = this.trend.watch();
    await this.stepAside(() => rulesOutOutage(later));
    if (rulesOutOutage(later)) return undefined;
    const counts = [sinceBegun, later].find(suggestsOutage);
    return (
      counts && `${counts.failed} of the last ${counts.failed + counts.passed} rows have failed`
    );
  }

  /** Gives the results of a row that was not at fault, or the error of one that is. */
  async decide(rows: unknown[], error: unknown, doubt: string | undefined): Promise<Answer> {
    let answer: Answer = { error };
    if (this.caller.settings.isRowError) return this.#outlast(rows, answer);
    await this.#isSteady(error);
    for (let run = 0, spoilt = 0; run < RUNS.length;) {
      for (let calls = 0; calls < RUNS[run]; calls++) {
        answer = await this.#outlast(rows, await this.caller.call(rows));
        if ('results' in answer) return answer;
        error = answer.error;
      }
      if (await this.#isSteady(error)) run++;
      else if (++spoilt > MOST_SPOILT) throw outage('Good rows fail too often', error);
    }
    if (doubt) throw outage(doubt, error);
    return answer;
  }

  /** Tries again, with pauses, for as long as the error is known not to be the row's. */
  async #outlast(rows: unknown[], answer: Answer): Promise<Answer> {
    const { caller } = this;
    const { isRowError } = caller.settings;
    const isPassing = (error: unknown): boolean =>
      isRowError ? !caller.isRowError(error) : isRateLimit(error);
    for (let spoilt = 0; 'error' in answer && isPassing(answer.error); spoilt++) {
      const sign = isRowError ? 'isRowError does not return true for it' : 'That is a rate limit';
      if (spoilt === MOST_SPOILT) throw outage(sign, answer.error);
      answer = await caller.insist(rows);
    }
    return answer;
  }

  /** Whether a good row succeeds at once. It throws unless it succeeds at all. */
  async #isSteady(error: unknown): Promise<boolean> {
    const { witness, caller } = this;
    caller.halt.throwIfAborted();
    if (!witness) throw outage('No row has succeeded yet', error);
    const first = await caller.insist([witness.row]);
    if ('results' in first) return first.calls === 1;
    // This is asked for every bad row, so chance alone would often use up one round of retries.
    const second = await caller.insist([witness.row]);
    if ('error' in second) throw outage('A row that succeeded before fails now', second.error);
    return false;
  }
}

function outage(sign: string, cause: unknown): DogearError {
  const advice =
    'Run the job again once the cause is gone, or raise retries to wait longer. ' +
    'If the rows are at fault, have the option isRowError return true for this error.';
  return tooManyFailures(cause, `${sign}, so the rows are not blamed. ${advice}`);
}
