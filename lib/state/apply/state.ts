import { copyFromDelta, type Copy } from '../copy.js';
import { malformed, type Change, type Delta, type Piece } from '../delta.js';
import { branchKeys } from '../flatten.js';
import { isObject, kindOf, MARK } from '../kind.js';
import { sharedLength, Trail, type Path } from '../path.js';
import { ABSENT, Branch, type Node } from '../trie.js';
import { editLeaf } from './leaf.js';
import { countKept, rearrange, type Writes } from './pieces.js';

/** Takes the values of changes that were decoded from Dogear's own bytes, and are nobody else's. */
export const adopt: Copy = (value) => value;

/** Applies changes to a trie, all or none, and returns its root. By default it copies their values. */
export function applyChanges(root: Node, changes: Delta['changes'], take = copyFromDelta): Node {
  const plan = new Plan(changes, take);
  const next = changes.length > 0 ? plan.visit(root, 0) : root;
  if (plan.path) throw malformed('it changes this path twice', plan.path);
  if (next === ABSENT) throw malformed('it leaves no state');
  for (const write of plan.writes) write();
  return next;
}

/** Reads changes in the depth-first order that they were made in, and follows them in the trie. */
class Plan {
  readonly writes: Writes = [];
  /** The path of the next change, and how much of it leads to the node being visited. */
  path: Path | undefined;
  #shared = 0;
  #index = 0;

  constructor(
    readonly changes: Delta['changes'],
    readonly take: Copy,
  ) {
    this.path = changes[0]?.[0];
  }

  /** Takes the changes at and below a node, and returns the node that will stand in its place. */
  visit(node: Node, depth: number): Node {
    const path = this.path as Path;
    this.#shared = depth;
    if (node instanceof Branch) return this.#visitBranch(node, depth);
    if (path.length === depth) {
      node = this.#changeLeaf(node, path, this.#next());
      if (node !== ABSENT || this.#shared < depth) return node;
    }
    if (node !== ABSENT) throw malformed('it changes a path below a leaf', path);
    return this.#visitBranch(new Branch(), depth);
  }

  #visitBranch(branch: Branch, depth: number): Node {
    let first: string | undefined;
    let others: Set<string> | undefined;
    let size = branch.size;
    while (this.path && this.#shared >= depth && this.path.length > depth) {
      const key = this.path[depth];
      if (key === MARK) throw malformed('it uses a reserved key', this.path);
      if (key === first || others?.has(key))
        throw malformed('it changes this path twice', this.path);
      if (first === undefined) first = key;
      else (others ??= new Set()).add(key);
      const child = branch.get(key);
      const next = this.visit(child, depth + 1);
      if (!Object.is(next, child)) this.writes.push(() => branch.set(key, next));
      size += Number(next !== ABSENT) - Number(child !== ABSENT);
    }
    const path = this.#shared >= depth ? this.path : undefined;
    if (!path) return size > 0 ? branch : ABSENT;
    if (size === 0) return this.#changeLeaf(ABSENT, path, this.#next());
    this.#reorder(branch, size, path, this.#next());
    return branch;
  }

  #changeLeaf(leaf: Node, path: Path, change: Change): Node {
    if (change.op === 'set' && !isObject(change.value)) return change.value;
    if (change.op !== 'set' && leaf === ABSENT) throw malformed('the state has no such leaf', path);
    if (change.op === 'tombstone') return ABSENT;
    const fits =
      change.op === 'set' ? branchKeys(change.value).length === 0 : kindOf(leaf) !== 'Object';
    if (change.op === 'order' || !fits) throw malformed('it treats a leaf as a branch', path);
    return editLeaf(leaf, change, new Trail(path), this.writes, this.take);
  }

  #reorder(branch: Branch, size: number, path: Path, change: Change): void {
    if (change.op !== 'order') throw malformed('it treats a branch as a leaf', path);
    const adds = change.pieces.some(({ added }) => added.length > 0);
    if (adds || countKept(change.pieces, size, new Trail(path)) !== size) {
      throw malformed('its order does not list each key once', path);
    }
    this.writes.push(() => {
      const keys = branch.liveKeys();
      rearrange(keys, change.pieces as Piece<unknown[]>[]);
      branch.reorder(keys);
    });
  }

  #next(): Change {
    const [path, change] = this.changes[this.#index++];
    this.path = this.#index < this.changes.length ? this.changes[this.#index][0] : undefined;
    this.#shared = this.path ? sharedLength(path, this.path) : -1;
    return change;
  }
}
