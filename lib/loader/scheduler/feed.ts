import type { Chunk, PlacedDelta, Request, Skip } from '../messages.js';

interface Queued {
  rows: unknown[];
  /** The partition's count of rows after this chunk. */
  end: number;
}

/** How many rows a feed asks for at a time. */
export interface PortionLimits {
  least: number;
  /** It grows to this while rows are cheap, since a message costs as much as dozens of them. */
  most: number;
}

/** One run of a partition on a worker: the rows that were asked for, and those that have come. */
export class Feed {
  /** The partition's count of rows after the last one that has come. */
  received: number;
  endsAt: number | undefined;
  /** They lead to the state after the end, if a resume may bring more rows. */
  lastChanges: PlacedDelta['changes'] | undefined;
  /** Why no row comes after those received: an error in the dataset, or the loss of its worker. */
  fault: { error: unknown } | 'lost' | undefined;
  opened = false;
  /** The last that a chunk has brought. */
  estimate: number | undefined;
  readonly #chunks: Queued[] = [];
  readonly #deltas: PlacedDelta[] = [];
  readonly #skips: Skip[] = [];
  #current = 0;
  #asked: number;
  #portion: number;

  constructor(
    readonly id: number,
    given: number,
    readonly limits: PortionLimits,
    readonly post: (request: Request) => void,
  ) {
    this.received = this.#asked = given;
    this.#portion = limits.least;
  }

  get isRunning(): boolean {
    return this.endsAt === undefined && this.fault === undefined;
  }

  /** Keeps up to `portions` of rows on order beyond those that were drawn. */
  ask(drawn: number, portions: number): void {
    while (this.#asked - drawn <= (portions - 1) * this.#portion && this.isRunning) {
      this.#asked += this.#portion;
      this.post({ type: 'read', feed: this.id, rows: this.#portion });
    }
  }

  add({ rows, deltas, skips, isFull, declined, estimate }: Chunk): void {
    this.estimate = estimate ?? this.estimate;
    this.#asked -= declined;
    this.#skips.push(...skips);
    this.#deltas.push(...deltas);
    if (rows.length === 0) return;
    this.received += rows.length;
    this.#chunks.push({ rows, end: this.received });
    // A worker cuts a chunk short when its rows are slow or large.
    const { least, most } = this.limits;
    this.#portion = Math.max(least, Math.min(most, (isFull ? 1 : 2) * rows.length));
  }

  rowAt(place: number): unknown {
    const { rows, end } = this.#chunkAt(place);
    return rows[place - end + rows.length];
  }

  /** Up to `most` rows, as far as their chunk goes. */
  rowsFrom(place: number, most: number): unknown[] {
    const { rows, end } = this.#chunkAt(place);
    const first = place - end + rows.length;
    return rows.slice(first, first + most);
  }

  /** Removes the chunks that end by this count of rows. */
  dropRows(given: number): void {
    this.#current = 0;
    while (this.#chunks[0]?.end <= given) this.#chunks.shift();
  }

  takeDeltas(given: number): PlacedDelta[] {
    return takeWhile(this.#deltas, ({ stateAt }) => stateAt <= given);
  }

  takeSkips(given: number): Skip[] {
    return takeWhile(this.#skips, ({ place }) => place < given);
  }

  close(): void {
    this.post({ type: 'close', feed: this.id });
  }

  #chunkAt(place: number): Queued {
    let chunk = this.#chunks[this.#current];
    while (place < chunk.end - chunk.rows.length) chunk = this.#chunks[--this.#current];
    while (place >= chunk.end) chunk = this.#chunks[++this.#current];
    return chunk;
  }
}

function takeWhile<Item>(queue: Item[], test: (item: Item) => boolean): Item[] {
  let count = 0;
  while (count < queue.length && test(queue[count])) count++;
  return count === 0 ? [] : queue.splice(0, count);
}
