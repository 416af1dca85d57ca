/**
 * The parts that one rank's state needs. Small deltas are folded as the digits of a counter carry:
 * every eighth repeats the steps of the seven before it, which a load can then leave out, and every
 * eighth of those does the same. So a load reads few files, however many saves lead to it.
 */
import { PART_COST } from './load-cost.js';

const FOLDED_AT_ONCE = 8;
/** Larger deltas soon weigh enough for a new base, and are not worth holding in memory till then. */
const LARGEST_FOLDED = { share: 1 / 16, least: 64 * 1024, most: 16 * 1024 * 1024 };
/** A chain may add this share to the time that its base takes to load. */
const MOST_ADDED = 0.55;

interface Link {
  sequence: number;
  /** How often its steps have been folded. */
  level: number;
  /** Encoded, for as long as they may be folded again. */
  steps: Uint8Array | undefined;
}

export interface Base {
  sequence: number;
  bytes: number;
  /** What it takes to load. */
  cost: number;
}

export class Links {
  readonly #deltas: Link[] = [];
  #costOfSteps = 0;

  constructor(readonly base: Base) {}

  /** The sequences of the parts that the last builds on. */
  get needs(): number[] {
    return [this.base, ...this.#deltas].slice(0, -1).map(({ sequence }) => sequence);
  }

  /** Whether the deltas add no more to a load than they may, or than `leastCost`. */
  isQuickToLoad(leastCost: number): boolean {
    const cost = this.#costOfSteps + this.#deltas.length * PART_COST;
    return cost <= Math.max(MOST_ADDED * this.base.cost, leastCost);
  }

  mayFold(bytes: number): boolean {
    const { share, least, most } = LARGEST_FOLDED;
    return bytes <= Math.min(Math.max(share * this.base.bytes, least), most);
  }

  /** Adds a delta. If it is to be a fold, this returns all the steps that it must hold. */
  add(sequence: number, cost: number, steps: Uint8Array | undefined): Uint8Array | undefined {
    const deltas = this.#deltas;
    let folded: Uint8Array | undefined;
    this.#costOfSteps += cost;
    deltas.push({ sequence, level: 0, steps });
    for (let level = 0; this.#endsInRunOf(level); level++) {
      folded = Buffer.concat(
        deltas.splice(-FOLDED_AT_ONCE).map(({ steps }) => steps as Uint8Array),
      );
      deltas.push({
        sequence,
        level: level + 1,
        steps: this.mayFold(folded.length) ? folded : undefined,
      });
    }
    // No fold reaches across a link whose steps are not held.
    if (!deltas[deltas.length - 1].steps) for (const link of deltas) link.steps = undefined;
    return folded;
  }

  #endsInRunOf(level: number): boolean {
    const run = this.#deltas.slice(-FOLDED_AT_ONCE);
    return run.length === FOLDED_AT_ONCE && run.every((link) => link.level === level && link.steps);
  }
}
