import type { Values } from './binding.js';

/** Past this share of a tensor, moving all of it is quicker than picking out parts. */
const MOST = 1 / 8;

/** Some stretches of a tensor's data, in order. */
export class Ranges {
  readonly list: { start: number; end: number }[] = [];
  #count = 0;

  constructor(readonly length: number) {}

  get coverTooMuch(): boolean {
    return this.#count > this.length * MOST;
  }

  /** Appends a stretch, cut off at the end of the data, and joined to the last if they touch. */
  add(start: number, end: number): void {
    const last = this.list.at(-1);
    start = Math.max(start, last?.end ?? 0);
    end = Math.min(end, this.length);
    if (start >= end) return;
    this.#count += end - start;
    if (last?.end === start) last.end = end;
    else this.list.push({ start, end });
  }

  positions(): Int32Array {
    const positions = new Int32Array(this.#count);
    let index = 0;
    for (const { start, end } of this.list) {
      for (let at = start; at < end; at++) positions[index++] = at;
    }
    return positions;
  }

  /** Copies whole stretches, since a trip through a JS number may alter a NaN. */
  pick(values: Values): Values {
    const picked = values.slice(0, this.#count);
    let index = 0;
    for (const { start, end } of this.list) {
      picked.set(values.subarray(start, end), index);
      index += end - start;
    }
    return picked;
  }
}
