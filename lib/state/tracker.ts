import { DogearError } from '../errors.js';
import { applyChanges } from './apply/state.js';
import { AsyncDeltas, type Diff } from './async/deltas.js';
import { checkDelta, hashDelta } from './codec/encode.js';
import { copierForCaller, copy, copyIntoDelta, type Copy } from './copy.js';
import type { Delta, WorkerId } from './delta.js';
import { library, withDevice, type Device } from './device.js';
import { diffState } from './diff/state.js';
import { fromTrie, toTrie } from './flatten.js';
import type { Frozen } from './frozen.js';
import { PathMap } from './path-map.js';
import { Trail } from './path.js';
import { runRecipe, type Recipe } from './recipe.js';
import { History, type Revision } from './revision.js';
import type { LiveTensor } from './tensor.js';
import { ABSENT } from './trie.js';

/** A private flat copy of a state, and its place in a history of deltas. */
export class Tracker {
  #baseline: PathMap;
  /** The parts of the last state that are frozen, and so still equal the baseline. */
  #frozen: Frozen;
  #device: Device | undefined;
  /** The hash of the first state, and from then on of the last delta. */
  #base = 0;
  #sequence = 0;
  /** Kept only while somebody asks for revisions. */
  #history: History | undefined;
  #async: AsyncDeltas | undefined;
  readonly #isHashed: boolean;

  /** Without `hashed`, each delta's hash is 0: for deltas that no other tracker is to check. */
  constructor(initial: unknown, { hashed = true } = {}) {
    this.#isHashed = hashed;
    this.#baseline = PathMap.of(toTrie(copy(initial, new Trail())));
    const changes = this.#setEachLeaf((leaf) => leaf);
    this.#base = this.#seal(changes, true, null).hash;
  }

  generateDelta(next: unknown, workerId: WorkerId | null): Delta {
    this.#async?.checkIdle('generateDelta');
    this.#async?.clear();
    return withDevice(this.#getDevice(), () => this.#commit(this.#diff(next), workerId));
  }

  /** `atTurn` runs when the delta is due, and may refuse it by throwing before it calls `commit`. */
  generateDeltaAsync(
    next: unknown,
    workerId: WorkerId | null,
    atTurn = (commit: () => Delta): Delta => commit(),
  ): Promise<Delta> {
    this.#async ??= new AsyncDeltas({
      baseline: () => this.#baseline.root,
      device: () => this.#getDevice(),
      diff: (state) => this.#diff(state),
    });
    return this.#async.generate(next, (diff) => atTurn(() => this.#commit(diff, workerId)));
  }

  update(recipe: Recipe): Delta {
    this.#async?.checkIdle('update');
    const lent: LiveTensor[] = [];
    try {
      const next = runRecipe(recipe, this.#baseline.root, this.#frozen, copierForCaller(lent));
      return this.generateDelta(next, null);
    } finally {
      for (const tensor of lent) tensor.dispose();
    }
  }

  snapshot(workerId: WorkerId | null): Delta {
    this.#async?.checkIdle('snapshot');
    return this.#seal(this.#setEachLeaf(copyIntoDelta), true, workerId);
  }

  /** `accept` may refuse a delta that is sound in itself, by throwing. */
  applyDelta(delta: Delta, accept?: (delta: Delta) => void): void {
    this.#async?.checkIdle('applyDelta');
    checkDelta(delta);
    accept?.(delta);
    if (!delta.snapshot) this.#checkBase(delta);
    this.dispose(); // What it knew of the last state will no longer hold.
    this.#follow(delta);
  }

  getState(): unknown {
    this.#async?.checkIdle('getState');
    const made: LiveTensor[] = [];
    try {
      return fromTrie(this.#baseline.root, new Trail(), copierForCaller(made));
    } catch (error) {
      for (const tensor of made) tensor.dispose();
      throw error;
    }
  }

  /** As `getState`, with tensors as host records whether or not tfjs is in use. */
  getPlainState(): unknown {
    this.#async?.checkIdle('getState');
    return fromTrie(this.#baseline.root, new Trail(), copy);
  }

  /** The state as it is now, for a store. `front` holds constant keys to put before its own. */
  revision(front?: object): Revision {
    this.#async?.checkIdle('save');
    if (!this.#history) {
      const state = this.getPlainState();
      this.#history = new History(front ? { ...front, ...(state as object) } : state);
    }
    return this.#history.revision();
  }

  dispose(): void {
    this.#frozen = undefined;
    this.#device?.sweep(); // Outside a delta nothing has been compared, so this frees all.
    this.#async?.clear();
  }

  #getDevice(): Device | undefined {
    return (this.#device ??= library?.createDevice());
  }

  #diff(next: unknown): Diff {
    return diffState(this.#baseline.root, next, this.#frozen);
  }

  #commit({ changes, frozen }: Diff, workerId: WorkerId | null): Delta {
    const delta = this.#seal(changes, false, workerId);
    // The sender follows its own deltas as a receiver does, so the two cannot drift apart.
    this.#follow(delta);
    this.#frozen = frozen;
    return delta;
  }

  #follow({ changes, snapshot, base, hash, sequence }: Delta): void {
    this.#baseline.root = applyChanges(snapshot ? ABSENT : this.#baseline.root, changes);
    this.#base = snapshot ? base : hash;
    this.#sequence = snapshot ? sequence : sequence + 1;
    if (snapshot || !this.#history?.record(changes)) this.#history = undefined;
  }

  #setEachLeaf(copyLeaf: Copy): Delta['changes'] {
    const trail = new Trail();
    return Array.from(this.#baseline, ([path, leaf]) => [
      path,
      { op: 'set', value: copyLeaf(leaf, trail) },
    ]);
  }

  #seal(changes: Delta['changes'], snapshot: boolean, workerId: WorkerId | null): Delta {
    const delta = {
      changes,
      base: this.#base,
      sequence: this.#sequence,
      snapshot,
      workerId,
      hash: 0,
    };
    if (this.#isHashed) delta.hash = hashDelta(delta);
    return delta;
  }

  #checkBase({ base, sequence }: Delta): void {
    if (base === this.#base && sequence === this.#sequence) return;
    const found =
      sequence === this.#sequence
        ? 'one from another history: the two trackers started from different states, or diverged'
        : `delta ${sequence + 1}: ` +
          (sequence > this.#sequence ? 'one was lost or is late' : 'it is repeated or late');
    const advice = "Apply each delta once and in order, or catch up with the sender's snapshot().";
    const message = `Expected delta ${this.#sequence + 1}, found ${found}. ${advice}`;
    throw new DogearError('WRONG_BASE', message);
  }
}
