import type { Run } from '../diff/run.js';

/** It moves on at each look, so that a write is either before a look or after it. */
export let clock = 1;

export function tick(): number {
  return clock++;
}

/** An entry is four fields of one flat array, since an object for each write would cost more. */
const FIELDS = 4;
const TIME = 0;
const KEY = 1;
const REMOVED = 2;
const ADDED = 3;
/** A log this short is rid of repeats before it forgets, so a hot key cannot crowd out the rest. */
const SHORT = 256;

/**
 * The latest writes to one container: at which key or index, and how many items went and came
 * there. It keeps about as many as the container has items. Whoever is further behind can afford
 * to look at them all.
 */
export class WriteLog {
  #entries: unknown[] = [];
  /** Where the entries end. The array is written over and not cut, which spares growing it again. */
  #end = 0;
  /** No write after this time has been forgotten. */
  #start = 0;

  /** Whether keys are indexes, which a removal or an addition shifts. */
  readonly #indexed: boolean;
  readonly #fewestKept: number;

  constructor(indexed: boolean, fewestKept: number) {
    this.#indexed = indexed;
    this.#fewestKept = fewestKept;
  }

  /** `size` is the container's. In a list, removing `Infinity` items cuts it off at `key`. */
  record(key: unknown, removed: number, added: number, size: number): void {
    if (this.#extendLast(key, removed, added)) return;
    // A huge Map or Set keeps fewer, or its log would take as much memory as it does.
    const share = this.#indexed ? size : Math.max(Math.min(size, 2 ** 15), size >>> 3);
    const kept = this.#fewestKept + share;
    const entries = this.#entries;
    const at = this.#end;
    entries[at + TIME] = clock;
    entries[at + KEY] = key;
    entries[at + REMOVED] = removed;
    entries[at + ADDED] = added;
    if ((this.#end += FIELDS) >= 2 * kept * FIELDS) this.#trim(kept);
  }

  forget(): void {
    if (!this.#indexed) this.#entries = []; // Lets go of the keys.
    this.#end = 0;
    this.#start = clock;
  }

  /** The keys written after a time, those ever removed, and those at the end, in their order. */
  keysSince(time: number): Record<'keys' | 'removed' | 'appended', Set<unknown>> | undefined {
    if (time < this.#start) return undefined;
    const entries = this.#entries;
    const [keys, removed, appended] = [new Set(), new Set(), new Set()];
    for (let at = this.#firstAfter(time); at < this.#end; at += FIELDS) {
      const key = entries[at + KEY];
      keys.add(key);
      if (entries[at + REMOVED] !== 0) {
        removed.add(key);
        appended.delete(key);
      }
      if (entries[at + ADDED] !== 0) appended.add(key);
    }
    return { keys, removed, appended };
  }

  /**
   * Where the items of that time now stand, and their old indexes that were written, ascending and
   * with repeats. It gives up where working that out would cost more than a scan of `length` items.
   */
  runsSince(time: number, length: number): { runs: Run[]; indexes: Uint32Array } | undefined {
    if (time < this.#start) return undefined;
    const entries = this.#entries as number[];
    let runs: Run[] = [{ from: 0, to: 0, count: Infinity }];
    const indexes: number[] = [];
    let budget = 16 * (length + this.#fewestKept);
    for (let at = this.#firstAfter(time); at < this.#end; at += FIELDS) {
      if ((budget -= runs.length) < 0) return undefined;
      const index = entries[at + KEY];
      if (entries[at + REMOVED] > 0 || entries[at + ADDED] > 0) {
        runs = spliceRuns(runs, index, entries[at + REMOVED], entries[at + ADDED]);
        continue;
      }
      let run = runs.length - 1;
      while (run >= 0 && runs[run].to > index) run--;
      if (run < 0 || index >= runs[run].to + runs[run].count) continue;
      indexes.push(runs[run].from + index - runs[run].to);
    }
    return { runs, indexes: new Uint32Array(indexes).sort() };
  }

  #firstAfter(time: number): number {
    let at = this.#end;
    while (at > 0 && (this.#entries[at - FIELDS + TIME] as number) > time) at -= FIELDS;
    return at;
  }

  /** Repeated writes to one key are one entry, and so is a series of pushes and pops. */
  #extendLast(key: unknown, removed: number, added: number): boolean {
    const entries = this.#entries as number[];
    const last = this.#end - FIELDS;
    if (last < 0 || entries[last + REMOVED] !== removed) return false;
    if (removed === Infinity && entries[last + TIME] === clock) {
      entries[last + KEY] = Math.min(entries[last + KEY], key as number);
      entries[last + ADDED] = (key as number) + added - entries[last + KEY];
      return true;
    }
    if (entries[last + KEY] !== key || removed + added + entries[last + ADDED] > 0) return false;
    entries[last + TIME] = clock;
    return true;
  }

  #trim(kept: number): void {
    if (kept <= SHORT) this.#dropRepeats();
    const excess = this.#end - kept * FIELDS;
    if (excess <= 0) return;
    this.#start = this.#entries[excess - FIELDS + TIME] as number;
    const entries = this.#entries;
    const end = (this.#end -= excess);
    for (let at = 0; at < end; at++) entries[at] = entries[at + excess];
  }

  /** Keeps the last entry of each sort for each key. An index names one item only between shifts. */
  #dropRepeats(): void {
    const entries = this.#entries;
    const [written, removed, added] = [new Set(), new Set(), new Set()];
    const kept: unknown[][] = [];
    for (let at = this.#end - FIELDS; at >= 0; at -= FIELDS) {
      const seen = entries[at + REMOVED] ? removed : entries[at + ADDED] ? added : written;
      if (this.#indexed && seen !== written) written.clear();
      else if (seen.has(entries[at + KEY])) continue;
      else seen.add(entries[at + KEY]);
      kept.push(entries.slice(at, at + FIELDS));
    }
    this.#entries = ([] as unknown[]).concat(...kept.reverse());
    this.#end = this.#entries.length;
  }
}

function spliceRuns(runs: Run[], start: number, removed: number, added: number): Run[] {
  const result: Run[] = [];
  for (const { from, to, count } of runs) {
    if (to < start) result.push({ from, to, count: Math.min(count, start - to) });
    const gone = Math.max(0, start + removed - to);
    if (gone < count) {
      result.push({ from: from + gone, to: to + gone + added - removed, count: count - gone });
    }
  }
  return result;
}
