import type { Change, Delta } from '../delta.js';
import { branchKeys } from '../flatten.js';
import { childOf, FrozenParts, isDeeplyFrozen, type Frozen } from '../frozen.js';
import { isObject, type PlainObject } from '../kind.js';
import { Trail } from '../path.js';
import { addTombstones } from '../tombstone.js';
import { ABSENT, Branch, NARROW, type Node } from '../trie.js';
import { diffLeaf } from './leaf.js';
import { addRun, toPieces, type Run } from './run.js';

/**
 * Walks a state against the baseline's trie, and writes to neither. `frozen` is what the last walk
 * returned: the parts of the state that cannot have changed since.
 */
export function diffState(
  baseline: Node,
  state: unknown,
  frozen: Frozen,
): { changes: Delta['changes']; frozen: Frozen } {
  const walk = new Walk();
  return { frozen: walk.visit(baseline, state, frozen), changes: walk.changes };
}

class Walk {
  readonly changes: Delta['changes'] = [];
  readonly #trail = new Trail();

  visit(node: Node, value: unknown, frozen: Frozen): Frozen {
    if (frozen !== undefined && value === frozen) return frozen;
    const keys = branchKeys(value);
    let parts: Frozen;
    if (keys.length > 0) {
      if (!(node instanceof Branch)) addTombstones(this.changes, node, this.#trail.path);
      const branch = node instanceof Branch ? node : NO_KEYS;
      parts = this.#visitBranch(
        branch,
        value as PlainObject,
        keys,
        branch === node ? frozen : undefined,
      );
    } else if (node instanceof Branch) {
      addTombstones(this.changes, node, this.#trail.path);
      this.#add(diffLeaf(ABSENT, value, this.#trail));
    } else {
      // The frozen twin of a leaf is equal to it, and shares its unchanged items with `value`.
      this.#add(diffLeaf(frozen ?? node, value, this.#trail));
    }
    return isObject(value) && isDeeplyFrozen(value) ? value : parts;
  }

  #visitBranch(branch: Branch, object: PlainObject, keys: string[], frozen: Frozen): Frozen {
    let parts: FrozenParts | undefined;
    let kept = 0;
    let last = -1;
    let inOrder = true;
    this.#trail.enter(object);
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i];
      const value = object[key];
      const isNext = branch.keys[last + 1] === key && branch.nodes[last + 1] !== ABSENT;
      const index = isNext ? last + 1 : branch.indexOf(key);
      const node = index < 0 ? ABSENT : branch.nodes[index];
      if (index >= 0) {
        // Applying a delta leaves the old keys in their order, and puts the new ones last.
        inOrder &&= index > last && kept === i;
        last = index;
        kept++;
        if (isObject(value) ? holdsSameScalars(node, value) : Object.is(node, value)) continue;
      }
      this.#trail.at(key);
      const part = this.visit(node, value, index < 0 ? undefined : childOf(frozen, key));
      if (part) (parts ??= new FrozenParts()).set(key, part);
    }
    const survivors = kept < branch.size ? this.#bury(branch, object) : undefined;
    this.#trail.leave();
    if (!inOrder) this.#add(reorder(survivors ?? branch.liveKeys(), keys));
    return parts;
  }

  /** Adds tombstones for the keys that `object` has lost, and returns the others. */
  #bury(branch: Branch, object: PlainObject): string[] {
    return branch.liveKeys().filter((key) => {
      if (Object.prototype.propertyIsEnumerable.call(object, key)) return true;
      addTombstones(this.changes, branch.get(key), this.#trail.at(key).path);
      return false;
    });
  }

  #add(change: Change | undefined): void {
    if (change) this.changes.push([this.#trail.path, change]);
  }
}

const NO_KEYS = new Branch();

/** The change that sorts the surviving keys, followed by the new ones, into the order of `keys`. */
function reorder(survivors: string[], keys: string[]): Change {
  const positions = new Map(survivors.map((key, index) => [key, index]));
  const runs: Run[] = [];
  let added = survivors.length;
  keys.forEach((key, to) => addRun(runs, positions.get(key) ?? added++, to, 1));
  return { op: 'order', pieces: toPieces(runs, keys.length, () => []) };
}

/** A fast path for the commonest node, a small unchanged object of scalars. It allocates nothing. */
function holdsSameScalars(node: Node, value: object): boolean {
  if (!(node instanceof Branch) || node.keys.length > NARROW) return false;
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  const { keys, nodes } = node;
  let index = 0;
  for (const key in value) {
    const child = (value as PlainObject)[key];
    if (key !== keys[index] || !Object.is(child, nodes[index++])) return false;
  }
  return index === keys.length;
}
