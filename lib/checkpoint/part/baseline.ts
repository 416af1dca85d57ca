import { withDevice } from '../../state/device.js';
import {
  adopt,
  applyChanges,
  diffState,
  fromTrie,
  toTrie,
  type Delta,
  type Frozen,
  type Node,
} from '../../state/snapshots.js';
import { Trail, type Key } from '../../state/values.js';
import { findArrays, type FoundArray } from './arrays.js';
import { overwrite, SMALLEST_OVERWRITTEN, type Overwritten } from './overwrites.js';

/** What turns one state into the next: first the arrays are overwritten, then the changes made. */
export interface Difference extends Omit<Overwritten, 'rest'> {
  changes: Delta['changes'];
}

/** A state in a baseline's own memory, which holds until that next changes. */
export interface Lent {
  state: unknown;
  arrays: FoundArray[];
}

/**
 * A private copy of the state that was saved last. Unlike a tracker it hashes nothing, since files
 * have checksums, and it lends its memory out, so that writing a base takes no further copy.
 */
export class Baseline {
  /** Plain data until the first diff needs a trie. */
  #root: Node;
  #frozen: Frozen;
  #largeArrays: Key[][] = [];

  /** Takes over a copy that nothing else refers to. */
  constructor(copy: unknown) {
    this.#root = copy;
  }

  /** A trie or plain data, only to be read. */
  get root(): Node {
    return this.#root;
  }

  /** Makes the baseline equal to `state`. If this throws, the baseline is of no further use. */
  advance(state: unknown): Difference {
    // With no device, this only sees to it that each tensor is downloaded once.
    return withDevice(undefined, () => {
      const root = toTrie(this.#root);
      const { rest, ...overwritten } = overwrite(root, state, this.#largeArrays);
      return { ...overwritten, changes: this.#follow(root, rest) };
    });
  }

  /** As `advance`, but it writes nothing until the diff has ended, as a `CaptureReader` needs. */
  advanceByDiff(state: unknown): Difference {
    return { overwrites: [], rewritten: [], changes: this.#follow(toTrie(this.#root), state) };
  }

  /** Follows changes that were made elsewhere, and takes over their values. */
  apply(changes: Delta['changes']): void {
    this.#root = applyChanges(toTrie(this.#root), changes, adopt);
    this.#frozen = undefined;
  }

  /** `start` is where the state stands in a larger one, and begins the paths of its arrays. */
  lend(start: Key[] = []): Lent {
    const state = fromTrie(this.#root, new Trail(), (leaf) => leaf);
    const arrays = findArrays(state, start);
    this.#largeArrays = arrays
      .filter(({ data }) => data.length >= SMALLEST_OVERWRITTEN)
      .map(({ path }) => path.slice(start.length));
    return { state, arrays };
  }

  #follow(root: Node, state: unknown): Delta['changes'] {
    const { changes, frozen } = diffState(root, state, this.#frozen);
    this.#root = applyChanges(root, changes);
    this.#frozen = frozen;
    return changes;
  }
}
