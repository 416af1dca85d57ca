import type { Bookmark } from '../commit/job-state.js';
import type { Staging } from '../commit/staging.js';
import type { Outcome, Reading } from '../input/batch.js';

/** A batch's place in the line. */
export interface Ticket {
  reading: Reading;
  outcome?: Outcome;
}

/** Batches finish in any order. Only those with no unfinished one before them count, and are staged. */
export class Prefix {
  /** The memory of the batches that wait for an earlier one. */
  heldBytes = 0;
  readonly #line: Ticket[] = [];
  #loader: Bookmark['loader'];
  /** The rows that an unordered run has left open. They come first. */
  readonly #open: Bookmark['open'];

  constructor(
    start: Bookmark,
    readonly staging: Staging,
  ) {
    this.#loader = start.loader;
    this.#open = new Map(start.open);
  }

  /** How many batches lie beyond the prefix. */
  get beyond(): number {
    return this.#line.length;
  }

  get bookmark(): Bookmark {
    return { loader: this.#loader, open: new Map(this.#open), logged: 0 };
  }

  enter(reading: Reading): Ticket {
    const ticket = { reading };
    this.#line.push(ticket);
    return ticket;
  }

  /** Returns whether the prefix grew. */
  finish(ticket: Ticket, outcome: Outcome): boolean {
    ticket.outcome = outcome;
    this.heldBytes += bytesOf(outcome);
    const grows = ticket === this.#line[0];
    while (this.#line[0]?.outcome) this.#take(this.#line.shift() as Required<Ticket>);
    return grows;
  }

  #take({ reading, outcome }: Required<Ticket>): void {
    const { rows, first } = outcome.batch;
    this.heldBytes -= bytesOf(outcome);
    this.staging.addOutcome(outcome);
    this.staging.count(reading);
    this.#loader = reading.loader;
    if (first === undefined || this.#open.size === 0) return;
    for (let i = 0; i < rows.length; i++) this.#open.delete(first + i);
  }
}

function bytesOf({ results }: Outcome): number {
  return results.reduce((sum, { bytes }) => sum + bytes, 0);
}
