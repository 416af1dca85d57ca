import type { Partition } from '../position/partition.js';

/** Where a row came from. `place` counts the partition's rows in that epoch, from 0. */
export interface Origin {
  partition: number;
  epoch: number;
  place: number;
}

/** Mixes partitions into a batch: each row from the one that has given the fewest, lowest first. */
export class Batcher {
  #rows: unknown[] = [];
  /** The partition of each row, and its place there. */
  #sources: number[] = [];
  #taken: number[] = [];
  /** A round takes one row from each partition that stands at this count. */
  #level = -1;
  #turn = 0;

  constructor(
    readonly partitions: readonly Partition[],
    readonly batchSize: number,
    readonly epoch: number,
  ) {}

  /** Of the rows that were last taken. */
  get origins(): Origin[] {
    const { epoch } = this;
    const taken = this.#taken;
    return Array.from({ length: taken.length / 2 }, (_, row) => ({
      partition: taken[2 * row],
      epoch,
      place: taken[2 * row + 1],
    }));
  }

  /** Draws rows until the batch is full or none is left. Returns the partition that holds it up. */
  fill(): Partition | undefined {
    const { partitions } = this;
    while (this.#rows.length < this.batchSize) {
      if (this.#turn === partitions.length && !this.#startRound()) break;
      const partition = partitions[this.#turn];
      if (partition.drawn === this.#level) {
        if (partition.hasRow) {
          this.#sources.push(partition.id, partition.drawn);
          this.#rows.push(partition.draw());
        } else if (!partition.exhausted) return partition;
      }
      this.#turn++;
    }
    return undefined;
  }

  take(): unknown[] {
    const rows = this.#rows;
    this.#taken = this.#sources;
    this.#rows = [];
    this.#sources = [];
    return rows;
  }

  /** Puts back the rows drawn. */
  undo(): void {
    for (const partition of this.partitions) partition.undraw();
    this.#rows = [];
    this.#sources = [];
    this.#level = -1;
  }

  #startRound(): boolean {
    let level = Infinity;
    for (const partition of this.partitions) {
      if (partition.drawn < level && !partition.exhausted) level = partition.drawn;
    }
    if (level === Infinity) return false;
    this.#level = level;
    this.#turn = 0;
    return true;
  }
}
