import { describe, DogearError, quoteWhole } from '../../errors.js';
import { isError } from '../../loader/packed-error.js';
import type { Piece } from '../formats/format.js';
import type { Answer, Caller } from './caller.js';

export interface Failure {
  row: unknown;
  error: { name?: string; message: string; code?: string | number };
}

export interface Outcome {
  results: Piece[];
  failures: Failure[];
}

/** Some rows of a batch, and the last answer for them. */
interface Share {
  rows: unknown[];
  answer: Answer;
}

/**
 * A row is bad if it fails this many times in a row, each run between two successes of a good row.
 * The runs differ, so that a service which fails at a steady beat cannot match them. They are long,
 * so that one which fails a third of its calls at random does so for under one row in a million.
 */
const RUNS = [4, 8];
/** How many runs the good row may spoil by failing too, before the job gives up. */
const MOST_SPOILT_RUNS = 10;

/** Gets a batch through `process`, and tells its bad rows from an outage. */
export class Triage {
  /** The rows that earlier runs and other ranks have committed as failed. */
  failedElsewhere = 0;
  #failed = 0;

  constructor(
    readonly caller: Caller,
    /** Lets later batches run, until one has a good row or none can. */
    readonly awaitWitness: () => Promise<void>,
  ) {}

  async run(rows: unknown[]): Promise<Outcome> {
    const answer = await this.caller.insist(rows);
    if ('results' in answer) return { results: [answer.results], failures: [] };
    if (this.#allowance <= 0) throw this.#overBudget(answer.error);

    const outcome: Outcome = { results: [], failures: [] };
    for (const {
      rows: [row],
      answer: last,
    } of await this.#bisect({ rows, answer })) {
      if ('results' in last) outcome.results.push(last.results);
      else outcome.failures.push({ row, error: summarize(last.error) });
    }
    return outcome;
  }

  get #allowance(): number {
    return this.caller.settings.maxFailedRows - this.failedElsewhere - this.#failed;
  }

  /** Splits the rows into shares that succeed and single rows that are bad, in their order. */
  async #bisect(whole: Share): Promise<Share[]> {
    const shares: Share[] = [];
    const suspects: Share[] = [];
    const tryAll = async (): Promise<void> => {
      for (const suspect of suspects.splice(0)) suspect.answer = await this.#try(suspect);
    };
    const split = async (share: Share): Promise<void> => {
      const { rows, answer } = share;
      if ('results' in answer) return void shares.push(share);
      if (rows.length === 1) {
        shares.push(share);
        // Suspects wait for the rest of their batch, which may bring the first good row.
        if (suspects.push(share) > this.#allowance) await tryAll();
        return;
      }
      const middle = rows.length >> 1;
      for (const half of [rows.slice(0, middle), rows.slice(middle)]) {
        await split({ rows: half, answer: await this.caller.call(half) });
      }
    };
    await split(whole);
    if (!this.caller.witness) await this.awaitWitness();
    await tryAll();
    return shares;
  }

  /** Gives the results of a row that was not at fault, or the error of one that is. */
  async #try({ rows, answer }: Share): Promise<Answer> {
    let last = answer as { error: unknown };
    await this.#isSteady(last.error);
    for (let run = 0, spoilt = 0; run < RUNS.length;) {
      for (let calls = 0; calls < RUNS[run]; calls++) {
        const answer = await this.caller.call(rows);
        if ('results' in answer) return answer;
        last = answer;
      }
      if (await this.#isSteady(last.error)) run++;
      else if (++spoilt > MOST_SPOILT_RUNS) throw outage('Good rows fail too often', last.error);
    }
    if (this.#allowance <= 0) throw this.#overBudget(last.error);
    this.#failed++;
    return last;
  }

  /** Whether a good row succeeds at once. It throws unless it succeeds at all. */
  async #isSteady(error: unknown): Promise<boolean> {
    const { witness, halt } = this.caller;
    halt.throwIfAborted();
    if (!witness) throw outage('No row has succeeded yet', error);
    const first = await this.caller.insist([witness.row]);
    if ('results' in first) return first.calls === 1;
    // This is asked for every bad row, so chance alone would often use up one round of retries.
    const second = await this.caller.insist([witness.row]);
    if ('error' in second) throw outage('A row that succeeded before fails now', second.error);
    return false;
  }

  #overBudget(cause: unknown): DogearError {
    const { retries, maxFailedRows } = this.caller.settings;
    const problem = `process failed ${retries + 1} time(s), with ${show(cause)}`;
    const budget = `maxFailedRows is ${maxFailedRows}, and ${maxFailedRows - this.#allowance} row(s) failed before`;
    const advice =
      'Raise maxFailedRows to find the bad rows and set them aside. If calls fail by chance, ' +
      'raise retries or lower batchSize. Then run the job again.';
    return new DogearError('TOO_MANY_FAILURES', `${problem}. ${budget}. ${advice}`, { cause });
  }
}

function outage(sign: string, cause: unknown): DogearError {
  const problem = `process failed with ${show(cause)}. ${sign}, so the rows are not blamed.`;
  const advice = 'Run the job again once the cause is gone, or raise retries to wait longer.';
  return new DogearError('TOO_MANY_FAILURES', `${problem} ${advice}`, { cause });
}

function summarize(error: unknown): Failure['error'] {
  if (typeof error === 'string') return { message: error };
  const { name, message, code } = Object(error) as Record<string, unknown>;
  return {
    name: isError(error) ? String(name) : undefined,
    message: typeof message === 'string' ? message : describe(error),
    code: typeof code === 'string' || typeof code === 'number' ? code : undefined,
  };
}

function show(error: unknown): string {
  return quoteWhole(summarize(error).message.slice(0, 300));
}
