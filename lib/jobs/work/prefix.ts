import type { LoaderState } from '../../loader/index.js';
import type { Bookmark, FileKind } from '../commit/job-state.js';
import type { Staging } from '../commit/staging.js';
import type { Piece } from '../formats/format.js';

/** A rank's input rows in this run. */
export interface Tally {
  rows: number;
  failed: number;
  /** Those that the ledger had already. */
  known: number;
  /** The broken ones that its sources left out. This count includes earlier runs. */
  skipped: number;
  /** About how many are still to come, or `NaN` if its sources cannot tell. */
  remaining: number;
}

export const NO_ROWS: Tally = { rows: 0, failed: 0, known: 0, skipped: 0, remaining: 0 };

export function add(a: Tally, b: Tally, sign: 1 | -1 = 1): Tally {
  return {
    rows: a.rows + sign * b.rows,
    failed: a.failed + sign * b.failed,
    known: a.known + sign * b.known,
    skipped: a.skipped + sign * b.skipped,
    remaining: a.remaining + sign * b.remaining,
  };
}

/** A batch's place in the line. */
export interface Ticket {
  rows: number;
  skipped: number;
  remaining: number;
  /** The loader's state after this batch. Few have it, since it costs far more than a batch. */
  state?: LoaderState;
  done?: { failed: number; pieces: [FileKind, Piece][] };
}

/** Batches finish in any order. Only those with no unfinished one before them count, and are staged. */
export class Prefix {
  readonly tally: Tally;
  /** The memory of the batches that wait for an earlier one. */
  heldBytes = 0;
  readonly #line: Ticket[] = [];

  constructor(
    public bookmark: Bookmark | null,
    skipped: number,
    readonly staging: Staging,
  ) {
    this.tally = { ...NO_ROWS, skipped, remaining: NaN };
  }

  /** How many batches lie beyond the prefix. */
  get beyond(): number {
    return this.#line.length;
  }

  get awaitsState(): boolean {
    return this.#line.some(({ state }) => state);
  }

  enter(ticket: Ticket): void {
    this.#line.push(ticket);
  }

  /** Returns whether the prefix grew. */
  finish(ticket: Ticket, done: Required<Ticket>['done']): boolean {
    ticket.done = done;
    for (const [, { bytes }] of done.pieces) this.heldBytes += bytes;
    const grows = ticket === this.#line[0];
    while (this.#line[0]?.done) this.#take(this.#line.shift() as Required<Ticket>);
    return grows;
  }

  #take({ rows, skipped, remaining, state, done }: Required<Ticket>): void {
    for (const [kind, piece] of done.pieces) {
      this.heldBytes -= piece.bytes;
      this.staging.add(kind, piece);
    }
    this.tally.rows += rows - done.failed;
    this.tally.failed += done.failed;
    this.tally.skipped = skipped;
    // A loader that has been closed can no longer tell.
    if (!Number.isNaN(remaining)) this.tally.remaining = remaining;
    const { bookmark } = this;
    if (!bookmark) return;
    this.bookmark = state
      ? { loader: state, rowsAfter: 0 }
      : { loader: bookmark.loader, rowsAfter: bookmark.rowsAfter + rows };
  }
}
