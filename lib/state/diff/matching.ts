import { isObject } from '../kind.js';
import { align } from './align.js';
import { equal } from './equal.js';
import { ItemIndex } from './item-index.js';
import type { Landmark } from './landmark.js';
import { addRun, type Run } from './run.js';
import { weigh } from './weigh.js';

/** Says whether the old item can be edited into the new one, and notes how. */
type Accept = (from: number, to: number) => boolean;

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
    runs = align(before, after),
  ) {
    this.runs = runs;
  }

  get hasLeftoverObjects(): boolean {
    let to = 0;
    for (const run of [...this.runs, { to: this.after.length, count: 0 }]) {
      while (to < run.to) if (isObject(this.after[to++])) return true;
      to += run.count;
    }
    return false;
  }

  /** Matches leftover items by content, where that saves at least `worth` bytes. */
  findMoves(worth: number): this {
    let index: ItemIndex | undefined;
    return this.#fillGaps((start, end) => {
      if (!index && worth > 0 && this.#isQueueOfNumbers(start)) return;
      index ??= this.#indexOfFree((item) => item);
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

  /** Offers each leftover item the old one that has the same landmark. */
  pairByLandmark(landmarkOf: Landmark, accept: Accept): this {
    let index: ItemIndex | undefined;
    return this.#fillGaps((start, end) => {
      for (let to = start; to < end; to++) {
        const landmark = isObject(this.after[to]) ? landmarkOf(this.after[to]) : undefined;
        if (landmark === undefined) continue;
        index ??= this.#indexOfFree(landmarkOf);
        const from = index.find(landmark, this.#taken);
        if (from !== undefined && accept(from, to)) this.#take(from, to, 1);
      }
    });
  }

  /** Offers each leftover object the old item that stood in its place. */
  pairByPlace(accept: Accept): this {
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

  /** A fast path: the list lost its head and gained a tail of numbers that do not come from it. */
  #isQueueOfNumbers(tail: number): boolean {
    const { runs, before, after } = this;
    if (runs.length !== 1 || runs[0].to !== 0) return false;
    if (runs[0].from + runs[0].count !== before.length) return false;
    for (let to = tail; to < after.length; to++) if (typeof after[to] !== 'number') return false;
    return !before.slice(0, runs[0].from).includes(after[tail]);
  }

  /** Indexes some part of each old item that no run covers. */
  #indexOfFree(partOf: (item: unknown) => unknown): ItemIndex {
    const positions: number[] = [];
    const runs = this.runs.toSorted((a, b) => a.from - b.from);
    let at = 0;
    for (const { from, count } of [...runs, { from: this.before.length, count: 0 }]) {
      while (at < from) positions.push(at++);
      at += count;
    }
    return new ItemIndex(
      positions.map((position) => partOf(this.before[position])),
      positions,
    );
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
