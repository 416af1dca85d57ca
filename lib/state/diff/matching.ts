import { isObject } from '../kind.js';
import { align } from './align.js';
import { equal } from './equal.js';
import { ItemIndex } from './item-index.js';
import { addRun, type Run } from './run.js';
import { weigh } from './weigh.js';

const NOTHING = new Uint8Array();

/** Says which old item each new item comes from. Each old item is used once at most. */
export class Matching {
  /** Sorted by `to`. */
  runs: Run[];
  #filled: Run[] = [];
  /** A flag for each old item, made when it is first needed. */
  #taken = NOTHING;

  constructor(
    readonly before: readonly unknown[],
    readonly after: readonly unknown[],
  ) {
    this.runs = align(before, after);
  }

  /** Matches leftover items by content, where that saves at least `worth` bytes. */
  findMoves(worth: number): this {
    let index: ItemIndex | undefined;
    return this.#fillGaps((start, end) => {
      index ??= new ItemIndex(this.before, uncovered(this.runs, this.before.length));
      for (let to = start, misses = 0; to < end;) {
        const from = index.find(this.after[to], this.#taken);
        const count = from === undefined ? 0 : this.#moveLength(from, to, end, worth);
        if (count > 0) this.#take(from as number, to, count);
        // Small items are worth moving only in runs, so a long stretch of new ones is sampled.
        misses = count > 0 || weigh(this.after[to], worth) >= worth ? 0 : misses + 1;
        to += count || 1 + (misses >> 3);
      }
    });
  }

  /** Offers each leftover object the old item that stood in its place, for `accept` to edit. */
  pair(accept: (from: number, to: number) => boolean): this {
    return this.#fillGaps((start, end, left, right) => {
      const leftShift = left ? left.from - left.to : 0;
      const rightShift = right ? right.from - right.to : leftShift;
      // A queue loses its head, so the items before the first run count back from that run.
      const [shift, otherShift] = left ? [leftShift, rightShift] : [rightShift, leftShift];
      for (let to = start; to < end; to++) {
        if (!isObject(this.after[to])) continue;
        const from = to + (this.#isFree(to + shift) ? shift : otherShift);
        if (this.#isFree(from) && accept(from, to)) this.#take(from, to, 1);
      }
    });
  }

  /** Calls `fill` for each stretch of new items that no run covers, with the runs around it. */
  #fillGaps(fill: (start: number, end: number, left?: Run, right?: Run) => void): this {
    const { runs, before, after } = this;
    const covered = runs.reduce((sum, run) => sum + run.count, 0);
    if (covered === before.length || covered === after.length) return this;
    if (this.#taken === NOTHING) {
      this.#taken = new Uint8Array(before.length);
      for (const { from, count } of runs) this.#taken.fill(1, from, from + count);
    }
    this.#filled = [];
    let left: Run | undefined;
    for (const right of [...runs, undefined]) {
      const start = left ? left.to + left.count : 0;
      const end = right ? right.to : after.length;
      if (start < end) fill(start, end, left, right);
      if (right) addRun(this.#filled, right.from, right.to, right.count);
      left = right;
    }
    this.runs = this.#filled;
    return this;
  }

  /** How many items move along with one that matched: none, if they save too little. */
  #moveLength(from: number, to: number, end: number, worth: number): number {
    let count = 0;
    let saved = 0;
    do {
      if (saved < worth) saved += weigh(this.after[to + count], worth);
      count++;
    } while (
      to + count < end &&
      this.#isFree(from + count) &&
      equal(this.before[from + count], this.after[to + count])
    );
    return saved < worth ? 0 : count;
  }

  #take(from: number, to: number, count: number): void {
    addRun(this.#filled, from, to, count);
    this.#taken.fill(1, from, from + count);
  }

  #isFree(from: number): boolean {
    return this.#taken[from] === 0;
  }
}

/** The old positions that lie between runs, which must be in order. */
function uncovered(runs: readonly Run[], length: number): number[] {
  const positions: number[] = [];
  let at = 0;
  for (const { from, count } of [...runs, { from: length, count: 0 }]) {
    while (at < from) positions.push(at++);
    at += count;
  }
  return positions;
}
