import type { DogearError } from '../../errors.js';
import type { Piece } from '../formats/format.js';
import type { Caller } from './caller.js';
import { summarize, tooManyFailures, type Failure } from './failure.js';
import type { Counts, Recorder } from './trend.js';
import type { Share, Trial } from './trial.js';

export interface Outcome {
  results: Piece[];
  failures: Failure[];
}

/** Gets a batch through `process`, and sets its bad rows aside for as long as the budget lasts. */
export class Triage {
  /** The rows that earlier runs and other ranks have committed as failed. */
  failedElsewhere = 0;
  #failed = 0;

  constructor(
    readonly caller: Caller,
    readonly trial: Trial,
  ) {}

  async run(rows: unknown[]): Promise<Outcome> {
    const { trial } = this;
    using sinceBegun = trial.trend.watch();
    const record = trial.trend.begin();
    const answer = await this.caller.insist(rows);
    if ('results' in answer) {
      trial.witness = { row: rows[0] };
      record('passed', rows.length);
      return { results: [answer.results], failures: [] };
    }
    if (this.#allowance <= 0) throw this.#overBudget(answer.error);

    const outcome: Outcome = { results: [], failures: [] };
    for (const share of await this.#bisect({ rows, answer }, record, sinceBegun)) {
      if ('results' in share.answer) outcome.results.push(share.answer.results);
      else outcome.failures.push({ row: share.rows[0], error: summarize(share.answer.error) });
    }
    return outcome;
  }

  get #allowance(): number {
    return this.caller.settings.maxFailedRows - this.failedElsewhere - this.#failed;
  }

  /** Splits the rows into shares that succeed and single rows that are bad, in their order. */
  async #bisect(whole: Share, record: Recorder, sinceBegun: Counts): Promise<Share[]> {
    const { trial } = this;
    const shares: Share[] = [];
    const suspects: Share[] = [];
    const batch: Counts = { passed: 0, failed: 0 };
    const count: Recorder = (outcome, rows) => {
      batch[outcome] += rows;
      record(outcome, rows);
    };
    const tryAll = async (): Promise<void> => {
      await trial.decide(suspects, batch, sinceBegun);
      for (const { answer } of suspects.splice(0)) {
        if ('error' in answer) this.#spend(answer.error);
      }
    };
    const split = async (share: Share): Promise<void> => {
      const { rows, answer } = share;
      if ('results' in answer) {
        shares.push(share);
        count('passed', rows.length);
        // A row that passes beside failing ones may be one that needs no service.
        trial.witness ??= { row: rows[0] };
      } else if (rows.length === 1) {
        shares.push(share);
        count('failed', 1);
        if (suspects.push(share) > this.#allowance) await tryAll();
      } else {
        const middle = rows.length >> 1;
        for (const half of [rows.slice(0, middle), rows.slice(middle)]) {
          await split({ rows: half, answer: await this.caller.call(half) });
        }
      }
    };
    await split(whole);
    await tryAll();
    return shares;
  }

  #spend(error: unknown): void {
    if (this.#allowance <= 0) throw this.#overBudget(error);
    this.#failed++;
  }

  #overBudget(cause: unknown): DogearError {
    const { maxFailedRows } = this.caller.settings;
    const before = maxFailedRows - this.#allowance;
    const budget = `maxFailedRows is ${maxFailedRows}, and ${before} row(s) failed before.`;
    const advice =
      'Raise maxFailedRows to find the bad rows and set them aside. If calls fail by chance, ' +
      'raise retries or lower batchSize. Then run the job again.';
    return tooManyFailures(cause, `${budget} ${advice}`);
  }
}
