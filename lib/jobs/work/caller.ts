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
  /** The last row for which `process` gave results that could be written. */
  witness: { row: unknown } | undefined;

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
    const piece = this.#encode(results);
    this.witness = { row: rows[0] };
    return { results: piece };
  }

  /** Calls until one call succeeds or the retries are used up, with ever longer pauses. */
  async insist(rows: unknown[]): Promise<Answer & { calls: number }> {
    const { retries, retryDelayMs } = this.settings;
    for (let calls = 1, ms = retryDelayMs; ; calls++, ms *= 2) {
      const answer = await this.call(rows);
      if ('results' in answer || calls > retries) return { ...answer, calls };
      ms = Math.min(ms, Math.max(retryDelayMs, LONGEST_PAUSE_MS));
      // Batches that failed together should not all come back at once.
      await this.bell.until(() => this.halt.aborted, ms * (1 + Math.random() / 4));
    }
  }

  #encode(results: unknown): Piece {
    if (!this.format) return NOTHING;
    if (Array.isArray(results)) return this.format.encode(results);
    const problem = `Expected an array of results from process; found ${describe(results)}.`;
    throw new DogearError('INVALID_RESULT', `${problem} Return [] for none, or leave output out.`);
  }
}
