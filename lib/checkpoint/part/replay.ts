/**
 * Applies changes to a state that is being loaded. To turn all of it into a trie and back would cost
 * several times the load, so only the objects that changes lead through become branches.
 */
import { adopt, applyChanges } from '../../state/apply/state.js';
import type { Change, Delta } from '../../state/delta.js';
import { branchKeys } from '../../state/flatten.js';
import { isObject, kindOf, setOwn, type PlainObject } from '../../state/kind.js';
import type { Path } from '../../state/path.js';
import { ABSENT, Branch, type Node } from '../../state/trie.js';

/** Uses up `before`, which is plain data or an earlier result, and the changes. */
export function replay(before: Node, changes: Delta['changes']): Node {
  const others = changes.filter(([path, change]) => !assign(before, path, change));
  const root = others.reduce((node: Node, [path]) => branchAlong(node, path, 0), before);
  return applyChanges(root, others, adopt);
}

/** A fast path for a scalar that replaces a scalar, which needs no branch. Says whether it applied. */
function assign(root: Node, path: Path, change: Change): boolean {
  if (change.op !== 'set' || isObject(change.value) || path.length === 0) return false;
  const parent = path.slice(0, -1).reduce(childOf, root) as PlainObject;
  const key = path[path.length - 1];
  const held = parent instanceof Branch ? ABSENT : childOf(parent, key);
  if (held === ABSENT || isObject(held)) return false;
  setOwn(parent, key, change.value);
  return true;
}

/** It does not go into a leaf, where the paths of a delta never lead. */
function childOf(node: Node, key: string): Node {
  if (node instanceof Branch) return node.get(key);
  const has = kindOf(node) === 'Object' && Object.hasOwn(node as object, key);
  return has ? (node as PlainObject)[key] : ABSENT;
}

function branchAlong(node: Node, path: Path, depth: number): Node {
  const branch = node instanceof Branch ? node : toBranch(node);
  if (!branch) return node;
  if (depth < path.length) {
    branch.set(path[depth], branchAlong(branch.get(path[depth]), path, depth + 1));
  }
  return branch;
}

/** Its children stay plain data. A leaf gives none. */
function toBranch(value: unknown): Branch | undefined {
  const keys = branchKeys(value);
  if (keys.length === 0) return undefined;
  const branch = new Branch();
  for (const key of keys) branch.set(key, (value as PlainObject)[key]);
  return branch;
}
