import type { Caller } from '../calls/caller.js';
import type { Batch, Outcome } from '../input/batch.js';
import type { Budget } from './budget.js';
import type { Counts, Recorder } from './trend.js';
import type { Share, Trial } from './trial.js';

/** In an ordered job, gets a batch through `process` and sets its bad rows aside. */
export class Triage {
  constructor(
    readonly caller: Caller,
    readonly trial: Trial,
    readonly budget: Budget,
  ) {}

  async run(batch: Batch): Promise<Outcome> {
    const { trial, budget } = this;
    const { rows } = batch;
    if (batch.lines) return this.#runAgain(batch);
    using sinceBegun = trial.trend.watch();
    const record = trial.trend.begin();
    const answer = await this.caller.insist(rows);
    if ('results' in answer) {
      trial.goodRow.found = { row: rows[0] };
      record('passed', rows.length);
      return { batch, results: [answer.results], failures: [] };
    }
    if (budget.left <= 0) throw budget.exceeded(answer.error);
    return toOutcome(batch, await this.#bisect({ rows, answer }, record, sinceBegun));
  }

  /** Rows that were set aside before need no trial, since to fail again costs them nothing. */
  async #runAgain(batch: Batch): Promise<Outcome> {
    const { rows } = batch;
    const shares: Share[] = [];
    const whole = { rows, answer: await this.caller.insist(rows) };
    for await (const share of this.#split(whole)) shares.push(share);
    return toOutcome(batch, shares);
  }

  /** Splits the rows into shares that succeed and single rows that are bad, in their order. */
  async #bisect(whole: Share, record: Recorder, sinceBegun: Counts): Promise<Share[]> {
    const { trial, budget } = this;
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
        if ('error' in answer) budget.spend(answer.error);
      }
    };
    for await (const share of this.#split(whole)) {
      shares.push(share);
      if ('results' in share.answer) {
        count('passed', share.rows.length);
        // A row that passes beside failing ones may be one that needs no service.
        trial.goodRow.found ??= { row: share.rows[0] };
      } else {
        count('failed', 1);
        if (suspects.push(share) > budget.left) await tryAll();
      }
    }
    await tryAll();
    return shares;
  }

  /** Halves a share that has failed, until the parts succeed or are single rows. */
  async *#split(share: Share): AsyncGenerator<Share> {
    const { rows, answer } = share;
    if ('results' in answer || rows.length === 1) return yield share;
    const middle = rows.length >> 1;
    for (const half of [rows.slice(0, middle), rows.slice(middle)]) {
      yield* this.#split({ rows: half, answer: await this.caller.call(half) });
    }
  }
}

function toOutcome(batch: Batch, shares: Share[]): Outcome {
  const outcome: Outcome = { batch, results: [], failures: [] };
  for (const { rows, answer } of shares) {
    if ('results' in answer) outcome.results.push(answer.results);
    else outcome.failures.push({ row: rows[0], error: answer.error });
  }
  return outcome;
}
