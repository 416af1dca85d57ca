import { equal, equalRun } from './equal.js';
import { fingerprint } from './fingerprint.js';
import { addRun, type Run } from './run.js';

/** The likeliest edits, as the numbers of old and new items to step over. */
const GUESSES = [[1, 1], [1, 0], [0, 1], [2, 2], [2, 0], [0, 2]]; // prettier-ignore
/** This many equal items confirm a guess. */
const CONFIRMING = 4;
/** In data that is mostly alike every guess is confirmed, so this often we search regardless. */
const MOST_GUESSES = 64;
/** A search needs a match this long. Shorter ones occur by chance in tokens and flags. */
const ANCHOR = 32;

/** The items of both lists that are yet to be aligned. */
interface Span {
  before: readonly unknown[];
  after: readonly unknown[];
  from: number;
  to: number;
  fromEnd: number;
  toEnd: number;
}

/** Finds runs of items that two lists have in the same order, in linear time. */
export function align(before: readonly unknown[], after: readonly unknown[]): Run[] {
  const runs: Run[] = [];
  walk({ before, after, from: 0, to: 0, fromEnd: before.length, toEnd: after.length }, runs, true);
  return runs;
}

function walk(span: Span, runs: Run[], searching: boolean): void {
  keep(span, runs, runAt(span, 0, 0));
  for (let gaps = 1; itemsLeft(span) > 0; gaps++) {
    searching &&= itemsLeft(span) > ANCHOR;
    let run = searching && gaps % MOST_GUESSES === 0 ? undefined : guess(span);
    if (!run && searching) {
      run = search(span);
      if (run) walk({ ...span, fromEnd: run.from, toEnd: run.to }, runs, false);
      else searching = false;
    }
    keep(span, runs, run ?? runAt(span, 1, 1));
  }
}

function itemsLeft(span: Span): number {
  return Math.min(span.fromEnd - span.from, span.toEnd - span.to);
}

function keep(span: Span, runs: Run[], { from, to, count }: Run): void {
  addRun(runs, from, to, count);
  span.from = from + count;
  span.to = to + count;
}

function runAt(span: Span, skipOld: number, skipNew: number): Run {
  const from = span.from + skipOld;
  const to = span.to + skipNew;
  const limit = Math.min(span.fromEnd - from, span.toEnd - to);
  return { from, to, count: limit > 0 ? equalRun(span.before, from, span.after, to, limit) : 0 };
}

function guess(span: Span): Run | undefined {
  for (const skip of GUESSES) {
    const run = runAt(span, skip[0], skip[1]);
    const endsBoth = run.from + run.count === span.fromEnd && run.to + run.count === span.toEnd;
    if (run.count >= CONFIRMING || endsBoth) return run;
    // Where a search is dear, a short run also counts if the same edit ends it.
    const isDear = run.count > 0 && typeof span.before[run.from] !== 'number';
    const next = isDear && runAt(span, 2 * skip[0] + run.count, 2 * skip[1] + run.count);
    if (next && next.count >= CONFIRMING) return run;
  }
}

/**
 * Reads ahead in both lists at once until one reaches a stretch that the other has passed. That
 * costs as much as the gap is long, whatever mix of removals and insertions made it.
 */
function search(span: Span): Run | undefined {
  // Strides with no common factor meet within 42 items, however the lists are shifted.
  const old = new Scanner(span.before, span.from, span.fromEnd, 6);
  const fresh = new Scanner(span.after, span.to, span.toEnd, 7);
  let run: Run | undefined;
  while (!run && !(old.ended && fresh.ended)) {
    if (old.step()) run = runAround(span, old.position, fresh.seen.get(old.hash));
    if (!run && fresh.step()) run = runAround(span, old.seen.get(fresh.hash), fresh.position);
  }
  return run;
}

/** The run through two positions, if enough of it lies behind them. */
function runAround(span: Span, from: number | undefined, to: number | undefined): Run | undefined {
  if (from === undefined || to === undefined) return undefined;
  const most = Math.min(from - span.from, to - span.to);
  let back = 0;
  while (back < most && equal(span.before[from - back - 1], span.after[to - back - 1])) back++;
  if (back < ANCHOR / 2) return undefined;
  const { count } = runAt(span, from - span.from, to - span.to);
  return { from: from - back, to: to - back, count: back + count };
}

/** Rolls a hash over a list, and remembers its value after each stride. */
class Scanner {
  /** Each item is shifted out after 32 more. Repeats do not shift, since they say little. */
  hash = 0;
  readonly seen = new Map<number, number>();
  #last = 0;

  constructor(
    readonly items: readonly unknown[],
    public position: number,
    readonly end: number,
    readonly stride: number,
  ) {}

  get ended(): boolean {
    return this.position >= this.end;
  }

  step(): boolean {
    if (this.ended) return false;
    const end = Math.min(this.position + this.stride, this.end);
    for (let at = this.position; at < end; at++) {
      const item = fingerprint(this.items[at]);
      this.hash = ((item === this.#last ? this.hash : this.hash << 1) + item) | 0;
      this.#last = item;
    }
    this.position = end;
    this.seen.set(this.hash, end);
    return true;
  }
}
