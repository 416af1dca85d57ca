import { equal } from './equal.js';
import { fingerprint } from './fingerprint.js';

/** Trying only this many old items for each new one keeps the time linear. */
const MOST_CANDIDATES = 64;

/** Finds the positions of items by value. It chains them by fingerprint, as a Map is slower. */
export class ItemIndex {
  /** Both hold indexes into `items` and `positions`, or -1 at the end of a chain. */
  readonly #heads: number[];
  readonly #links: number[];

  constructor(
    readonly items: readonly unknown[],
    readonly positions: readonly number[],
  ) {
    this.#heads = new Array(2 ** Math.ceil(Math.log2(4 * positions.length))).fill(-1);
    this.#links = new Array(positions.length).fill(-1);
    for (let i = positions.length - 1; i >= 0; i--) {
      const chain = this.#chainOf(items[i]);
      this.#links[i] = this.#heads[chain];
      this.#heads[chain] = i;
    }
  }

  /** The first position that holds an equal item and is not taken. */
  find(item: unknown, taken: Uint8Array): number | undefined {
    const chain = this.#chainOf(item);
    let i = this.#heads[chain];
    while (i >= 0 && taken[this.positions[i]]) i = this.#heads[chain] = this.#links[i];
    for (let tries = 0; i >= 0 && tries < MOST_CANDIDATES; i = this.#links[i], tries++) {
      const position = this.positions[i];
      if (!taken[position] && equal(this.items[i], item)) return position;
    }
  }

  #chainOf(item: unknown): number {
    return fingerprint(item, this.positions.length <= MOST_CANDIDATES) & (this.#heads.length - 1);
  }
}
