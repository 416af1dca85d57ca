import {
  applyChanges,
  fromTrie,
  History,
  toTrie,
  type Delta,
  type Node,
  type Revision,
} from '../../state/snapshots.js';
import { copy, copyIntoDelta, Trail, type Copy } from '../../state/values.js';
import { countBeyondJson, growthBeyondJson } from './beyond-json.js';
import type { DatasetState } from './loader-state.js';

/** A dataset's state as a position holds it. */
export interface Held<State> {
  state: State;
  beyondJson: number;
}

/**
 * The consumer's copy of a dataset's state. Its changes come from the loader's own worker, each
 * once and in order, so it has no use for the hashes by which a tracker checks them.
 */
export class Replica {
  #root: Node;
  /** Is kept only from the first `revision()` on, and until it outweighs the state. */
  #log: { history: History; beyondJson: number } | undefined;

  constructor(saved?: DatasetState | null) {
    const { datasetState = null, fetcherState = null } = saved ?? {};
    this.#root = toTrie(copy({ datasetState, fetcherState }, new Trail()));
  }

  apply(changes: Delta['changes']): void {
    if (this.#log) this.#log.beyondJson += growthBeyondJson(this.#root, changes);
    this.#root = applyChanges(this.#root, changes);
    if (!this.#log?.history.record(changes)) this.#log = undefined;
  }

  /** A copy, which costs the whole state. */
  read(): Held<DatasetState> {
    const state = this.#copy(copy);
    return { state, beyondJson: this.#log?.beyondJson ?? countBeyondJson(state) };
  }

  /** Stands for what `read` gives now, and on average costs only the changes. */
  revision(): Held<Revision> {
    if (!this.#log) {
      const { state, beyondJson } = this.read();
      this.#log = { history: new History(state), beyondJson };
    }
    return { state: this.#log.history.revision(), beyondJson: this.#log.beyondJson };
  }

  /** A copy that reaches a worker whole, as the values in a delta do. */
  forWorker(): DatasetState {
    return this.#copy(copyIntoDelta);
  }

  #copy(copyLeaf: Copy): DatasetState {
    return fromTrie(this.#root, new Trail(), copyLeaf) as DatasetState;
  }
}
