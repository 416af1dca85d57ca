import type { Partition } from '../position/partition.js';

/** Mixes partitions into a batch: each row from the one that has given the fewest, lowest first. */
export class Batcher {
  #rows: unknown[] = [];
  /** A round takes one row from each partition that stands at this count. */
  #level = -1;
  #turn = 0;

  constructor(
    readonly partitions: readonly Partition[],
    readonly batchSize: number,
  ) {}

  /** Draws rows until the batch is full or none is left. Returns the partition that holds it up. */
  fill(): Partition | undefined {
    const { partitions } = this;
    if (partitions.length === 1) return this.#fillFrom(partitions[0]);
    while (this.#rows.length < this.batchSize) {
      if (this.#turn === partitions.length && !this.#startRound()) break;
      const partition = partitions[this.#turn];
      if (partition.drawn === this.#level) {
        if (partition.hasRow) this.#rows.push(partition.draw());
        else if (!partition.exhausted) return partition;
      }
      this.#turn++;
    }
    return undefined;
  }

  take(): unknown[] {
    const rows = this.#rows;
    this.#rows = [];
    return rows;
  }

  /** Puts back the rows drawn. */
  undo(): void {
    for (const partition of this.partitions) partition.undraw();
    this.#rows = [];
    this.#level = -1;
  }

  /** A fast path, which takes the rows of a chunk at once. */
  #fillFrom(only: Partition): Partition | undefined {
    while (this.#rows.length < this.batchSize) {
      if (!only.hasRow) return only.exhausted ? undefined : only;
      const rows = only.drawUpTo(this.batchSize - this.#rows.length);
      if (this.#rows.length === 0) this.#rows = rows;
      else for (const row of rows) this.#rows.push(row);
    }
    return undefined;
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
