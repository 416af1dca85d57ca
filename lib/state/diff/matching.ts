import { align } from './align.js';
import { equal } from './equal.js';
import { fingerprint } from './fingerprint.js';
import { addRun, type Run } from './run.js';
import { weigh } from './weigh.js';

/** Trying only this many old items for each new one keeps the time linear. */
const MOST_CANDIDATES = 16;

/** A stretch of new items that no run covers, between the runs on either side of it. */
interface Gap {
  start: number;
  end: number;
  left: Run | undefined;
  right: Run | undefined;
}

/** Says which old item each new item comes from. Each old item is used once at most. */
export class Matching {
  /** Sorted by `to`. */
  runs: Run[];
  #taken: Uint8Array | undefined;

  constructor(
    readonly before: readonly unknown[],
    readonly after: readonly unknown[],
  ) {
    this.runs = align(before, after);
  }

  /** Matches leftover items by content, where that saves at least `worth` bytes. */
  findMoves(worth: number): this {
    let free: FreeItems | undefined;
    return this.#fillGaps(({ end }, to) => {
      free ??= new FreeItems(this.before, this.#takenItems());
      for (const from of free.like(this.after[to])) {
        let count = 0;
        let saved = 0;
        while (to + count < end && this.#canMove(from + count, to + count)) {
          if (saved < worth) saved += weigh(this.after[to + count], worth);
          count++;
        }
        if (count > 0) return saved < worth ? undefined : { from, to, count };
      }
    });
  }

  /** Offers each leftover item the old one that stood in its place, for `accept` to edit. */
  pair(accept: (from: number, to: number) => boolean): this {
    return this.#fillGaps(({ start, end, left, right }, to) => {
      const fromLeft = (left ? left.from + left.count : 0) + to - start;
      const fromRight = right ? right.from - (end - to) : -1;
      // A queue loses its head, so items before the first run count back from that run.
      const [first, second] = left ? [fromLeft, fromRight] : [fromRight, fromLeft];
      const from = this.#isFree(first) ? first : second;
      return this.#isFree(from) && accept(from, to) ? { from, to, count: 1 } : undefined;
    });
  }

  #fillGaps(match: (gap: Gap, to: number) => Run | undefined): this {
    if (this.runs.reduce((sum, run) => sum + run.count, 0) === this.before.length) return this;
    const runs: Run[] = [];
    let left: Run | undefined;
    for (const right of [...this.runs, undefined]) {
      const start = left ? left.to + left.count : 0;
      const gap = { start, end: right ? right.to : this.after.length, left, right };
      for (let to = start; to < gap.end;) {
        const run = match(gap, to);
        if (run) {
          addRun(runs, run.from, to, run.count);
          this.#takenItems().fill(1, run.from, run.from + run.count);
        }
        to += run ? run.count : 1;
      }
      if (right) addRun(runs, right.from, right.to, right.count);
      left = right;
    }
    this.runs = runs;
    return this;
  }

  #takenItems(): Uint8Array {
    if (!this.#taken) {
      this.#taken = new Uint8Array(this.before.length);
      for (const { from, count } of this.runs) this.#taken.fill(1, from, from + count);
    }
    return this.#taken;
  }

  #isFree(from: number): boolean {
    return this.#takenItems()[from] === 0;
  }

  #canMove(from: number, to: number): boolean {
    return this.#isFree(from) && equal(this.before[from], this.after[to]);
  }
}

/** The old items that are not taken, by fingerprint. */
class FreeItems {
  /** Each list is in descending order, so that the first free item is popped off its end. */
  readonly #positions = new Map<number, number[]>();

  constructor(
    items: readonly unknown[],
    readonly taken: Uint8Array,
  ) {
    const flags = Buffer.from(taken.buffer); // Searches natively.
    for (let at = flags.lastIndexOf(0); at >= 0; at = at > 0 ? flags.lastIndexOf(0, at - 1) : -1) {
      const key = fingerprint(items[at]);
      const positions = this.#positions.get(key);
      if (positions) positions.push(at);
      else this.#positions.set(key, [at]);
    }
  }

  like(item: unknown): number[] {
    const positions = this.#positions.get(fingerprint(item)) ?? [];
    while (this.taken[positions[positions.length - 1]] === 1) positions.pop();
    return positions.slice(-MOST_CANDIDATES).reverse();
  }
}
