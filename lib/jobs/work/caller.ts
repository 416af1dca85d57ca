import { isMap, isSet } from 'node:util/types';
import { copyRow } from '../../data/row.js';
import { describe, DogearError } from '../../errors.js';
import type { Bell } from '../bell.js';
import type { Format, Piece } from '../formats/format.js';
import type { Settings } from '../options.js';

const LONGEST_PAUSE_MS = 60_000;
const NOTHING: Piece = { data: undefined, bytes: 0 };

/** How a call of `process` ended. */
export type Answer = { results: Piece } | { error: unknown };

/** Calls `process`, always with fresh copies of the rows. */
export class Caller {
  constructor(
    readonly settings: Settings,
    /** A job without output has none. */
    readonly format: Format | undefined,
    readonly halt: AbortSignal,
    readonly bell: Bell,
  ) {}

  /** Throws once the job halts, and for results that cannot be written. */
  async call(rows: unknown[]): Promise<Answer> {
    this.halt.throwIfAborted();
    const { process } = this.settings;
    const copies = rows.map((row) => copyRow(row));
    let results: unknown;
    try {
      results = await process(copies);
    } catch (error) {
      this.halt.throwIfAborted(); // The signal that stops the job may have ended the call too.
      return { error };
    }
    return { results: this.#encode(results) };
  }

  /** Calls until a call succeeds or a row is at fault, with ever longer pauses, up to `retries`. */
  async insist(rows: unknown[]): Promise<Answer & { calls: number }> {
    const { retries, retryDelayMs } = this.settings;
    for (let calls = 1, ms = retryDelayMs; ; calls++, ms *= 2) {
      const answer = await this.call(rows);
      const isSettled = 'results' in answer || this.isRowError(answer.error);
      if (isSettled || calls > retries) return { ...answer, calls };
      ms = Math.min(ms, Math.max(retryDelayMs, LONGEST_PAUSE_MS));
      // Batches that failed together should not all come back at once.
      await this.bell.until(() => this.halt.aborted, ms * (1 + Math.random() / 4));
    }
  }

  /** Whether the user says so. */
  isRowError(error: unknown): boolean {
    return this.settings.isRowError?.(error) === true;
  }

  #encode(results: unknown): Piece {
    if (!this.format) return checkIsDone(results);
    if (Array.isArray(results)) return this.format.encode(results);
    const problem = `Expected an array of results from process; found ${describe(results)}.`;
    throw new DogearError('INVALID_RESULT', `${problem} Return [] for none, or leave output out.`);
  }
}

/** Without an output the value is of no use, but it may show that the work is still to be done. */
function checkIsDone(value: unknown): Piece {
  const isLazy = hasMethod(value, 'next');
  const items = Array.isArray(value) || isSet(value) || isMap(value) ? [...value.values()] : [];
  // A query builder is no promise, but it has `then`, and does nothing until that is called.
  if (!isLazy && !items.some((item) => hasMethod(item, 'then'))) return NOTHING;
  const problem = `process returned ${isLazy ? 'an iterator' : 'promises'}, so its work is not done.`;
  const advice = isLazy ? 'Make it a plain async function.' : 'Await them, as with Promise.all.';
  throw new DogearError('INVALID_RESULT', `${problem} ${advice}`);
}

function hasMethod(value: unknown, name: string): boolean {
  return typeof (value as Record<string, unknown> | undefined)?.[name] === 'function';
}
