import type { Change, Delta } from '../delta.js';
import { branchKeys } from '../flatten.js';
import { childOf, FrozenParts, isDeeplyFrozen, type Frozen } from '../frozen.js';
import { isObject, kindOf, toIndex, type PlainObject } from '../kind.js';
import { Trail } from '../path.js';
import { addTombstones } from '../tombstone.js';
import { WATCHED, watcherOf } from '../tracked/contract.js';
import type { Changes, KeyChanges, Watched } from '../tracked/contract.js';
import { ABSENT, Branch, NARROW, type Node } from '../trie.js';
import { isSame } from './scan.js';
import { diffLeaf } from './leaf.js';
import { addRun, toPieces, type Run } from './run.js';
import { diffWritten } from './written.js';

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

/**
 * Says that a part of the baseline is what a tracked value was at one time. It is kept among the
 * frozen parts, as one with nothing frozen in it, because a tracker takes those on only when a delta
 * has succeeded, and drops them when its baseline changes in any other way.
 */
class LastLook extends FrozenParts {
  constructor(
    readonly watched: Watched,
    readonly time: number,
  ) {
    super();
  }
}

class Walk {
  readonly changes: Delta['changes'] = [];
  readonly #trail = new Trail();

  visit(node: Node, value: unknown, frozen: Frozen): Frozen {
    if (frozen !== undefined && value === frozen) return frozen;
    const watched = watcherOf(value);
    if (watched) {
      const isKnown = frozen instanceof LastLook && frozen.watched === watched;
      const { time, changes } = watched.look(isKnown ? frozen.time : undefined);
      this.#visitWritten(node, watched.raw, changes);
      return new LastLook(watched, time);
    }
    const suspects = findSuspects(node, value);
    if (suspects === 0) return undefined;
    const parts =
      suspects > 0
        ? this.#visitSuspects(node as Branch, value as PlainObject, suspects, frozen)
        : this.#visitAny(node, value, frozen);
    return isObject(value) && isDeeplyFrozen(value) ? value : parts;
  }

  #visitAny(node: Node, value: unknown, frozen: Frozen): Frozen {
    const keys = branchKeys(value);
    const isLeaf = keys.length === 0;
    const wasLeaf = !(node instanceof Branch);
    if (isLeaf !== wasLeaf) {
      if (node !== ABSENT) addTombstones(this.changes, node, this.#trail.path);
      node = isLeaf ? ABSENT : NO_KEYS;
      frozen = undefined;
    }
    if (!isLeaf) this.#trail.count(value as object, keys.length);
    if (!isLeaf) return this.#visitKeys(node as Branch, value as PlainObject, keys, frozen);
    // The frozen twin of a leaf is equal to it, and shares its unchanged items with `value`.
    const held = frozen === undefined || frozen instanceof LastLook ? node : frozen;
    this.#add(diffLeaf(held, value, this.#trail));
  }

  /** Follows what a log says. What that leaves open is scanned, on the plain data. */
  #visitWritten(node: Node, value: unknown, changes: Changes | undefined): void {
    if (!changes && findSuspects(node, value) === 0) return;
    const isBranch = changes && kindOf(value) === 'Object' && (changes as KeyChanges).size > 0;
    if (!changes || isBranch !== node instanceof Branch) this.#visitAny(node, value, undefined);
    else if (!isBranch) this.#add(diffWritten(node, value, changes, this.#trail));
    else this.#visitWrittenKeys(node as Branch, value as PlainObject, changes as KeyChanges);
  }

  #visitWrittenKeys(branch: Branch, object: PlainObject, changes: KeyChanges): void {
    const written = changes.written as Map<string, Changes | undefined>;
    const appended = changes.appended as Set<string> | undefined;
    if (!appended || !followInOrder(branch, appended)) {
      // Keys may have moved, and it takes a list of all to say where to.
      this.#visitKeys(branch, object, Object.keys(object), undefined, written);
      return;
    }
    this.#trail.enter(object);
    for (const key of [...[...written.keys()].filter((key) => !appended.has(key)), ...appended]) {
      const node = branch.get(key);
      this.#trail.at(key);
      if (hasKey(object, key)) this.#visitWritten(node, object[key], written.get(key));
      else addTombstones(this.changes, node, this.#trail.path);
    }
    this.#trail.leave();
  }

  #visitSuspects(branch: Branch, object: PlainObject, suspects: number, frozen: Frozen): Frozen {
    let parts: FrozenParts | undefined;
    this.#trail.enter(object);
    for (let i = 0; suspects >> i > 0; i++) {
      if (((suspects >> i) & 1) === 0) continue;
      const key = branch.keys[i];
      parts = this.#visitChild(branch.nodes[i], object[key], key, frozen, parts);
    }
    this.#trail.leave();
    return parts;
  }

  #visitKeys(
    branch: Branch,
    object: PlainObject,
    keys: string[],
    frozen: Frozen,
    written?: Map<string, Changes | undefined>,
  ): Frozen {
    let parts: FrozenParts | undefined;
    let kept = 0;
    let last = -1;
    let inOrder = true;
    // In a loop of their own, the lookups in a large object wait for memory side by side.
    const values = keys.map((key) => object[key]);

    this.#trail.enter(object);
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i];
      const isNext =
        last + 1 < branch.keys.length &&
        branch.keys[last + 1] === key &&
        branch.nodes[last + 1] !== ABSENT;
      const index = isNext ? last + 1 : branch.indexOf(key);
      if (index >= 0) {
        // Applying a delta leaves the old keys in their order, and puts the new ones last.
        inOrder &&= index > last && kept === i;
        last = index;
        kept++;
      }
      const node = index < 0 ? ABSENT : branch.nodes[index];
      if (written) {
        this.#trail.at(key);
        if (written.has(key)) this.#visitWritten(node, values[i], written.get(key));
      } else if (findSuspects(node, values[i]) !== 0) {
        parts = this.#visitChild(node, values[i], key, frozen, parts);
      }
    }
    const survivors = kept < branch.size ? this.#bury(branch, object) : undefined;
    this.#trail.leave();
    if (!inOrder) this.#add(reorder(survivors ?? branch.liveKeys(), keys));
    return parts;
  }

  #visitChild(
    node: Node,
    value: unknown,
    key: string,
    frozen: Frozen,
    parts: FrozenParts | undefined,
  ): FrozenParts | undefined {
    this.#trail.at(key);
    const part = this.visit(node, value, childOf(frozen, key));
    return part ? (parts ?? new FrozenParts()).set(key, part) : parts;
  }

  /** Adds tombstones for the keys that `object` has lost, and returns the others. */
  #bury(branch: Branch, object: PlainObject): string[] {
    return branch.liveKeys().filter((key) => {
      if (hasKey(object, key)) return true;
      addTombstones(this.changes, branch.get(key), this.#trail.at(key).path);
      return false;
    });
  }

  #add(change: Change | undefined): void {
    if (change) this.changes.push([this.#trail.path, change]);
  }
}

const NO_KEYS = new Branch();

function hasKey(object: object, key: string): boolean {
  return Object.prototype.propertyIsEnumerable.call(object, key);
}

/** Whether the keys are new, and an object would list them after those of the branch, as given. */
function followInOrder(branch: Branch, keys: Iterable<string>): boolean {
  let last = branch.keys.at(-1);
  for (const key of keys) {
    if (branch.indexOf(key) >= 0) return false;
    if (last !== undefined && (toIndex(key) ?? Infinity) < (toIndex(last) ?? Infinity))
      return false;
    last = key;
  }
  return true;
}

/** The change that sorts the surviving keys, followed by the new ones, into the order of `keys`. */
function reorder(survivors: string[], keys: string[]): Change {
  const positions = new Map(survivors.map((key, index) => [key, index]));
  const runs: Run[] = [];
  let added = survivors.length;
  keys.forEach((key, to) => addRun(runs, positions.get(key) ?? added++, to, 1));
  return { op: 'order', pieces: toPieces(runs, keys.length, () => []) };
}

/**
 * A fast path for scalars, and for small objects that have kept their keys, which allocates nothing.
 * It sets a bit for each key whose value needs a closer look, and gives -1 where it does not apply.
 */
function findSuspects(node: Node, value: unknown): number {
  if (!isObject(value)) return Object.is(node, value) ? 0 : -1;
  if (!(node instanceof Branch) || node.keys.length > NARROW) return -1;
  if (value.constructor !== Object || (value as { [WATCHED]?: unknown })[WATCHED]) return -1;
  const { keys, nodes } = node;
  let suspects = 0;
  let index = 0;
  for (const key in value) {
    if (key !== keys[index] || !Object.prototype.hasOwnProperty.call(value, key)) return -1;
    if (!isSame((value as PlainObject)[key], nodes[index])) suspects |= 1 << index;
    index++;
  }
  return index === keys.length ? suspects : -1;
}
