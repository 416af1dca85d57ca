import { describe, DogearError } from '../errors.js';
import { check } from './copy.js';
import { kindOf, setOwn, type PlainObject } from './kind.js';
import { PathMap } from './path-map.js';
import { Trail } from './path.js';
import { ABSENT, Branch, type Node } from './trie.js';

/**
 * Lists a state's leaves by path. It descends through non-empty plain objects, and all else is a
 * leaf: an empty object, an array and a Map too. A state that is itself a leaf has the path `[]`.
 * The leaves are the state's own, not copies.
 *
 * @throws `UNSUPPORTED_VALUE`, `CYCLE`, `TOO_DEEP` or `TOO_LARGE` for what a state cannot hold.
 * @example
 * flatten({ reader: { line: 7 } }).get(['reader', 'line']); // 7
 */
export function flatten(state: unknown): PathMap {
  check(state, new Trail());
  return PathMap.of(toTrie(state));
}

/**
 * Builds the state that has the given leaves: the inverse of `flatten`.
 *
 * @throws `INVALID_ARGUMENT` unless it is given a `PathMap` in which no path continues another.
 * @example
 * unflatten(new PathMap([[['reader', 'line'], 7]])); // { reader: { line: 7 } }
 */
export function unflatten<T = unknown>(flat: PathMap): T {
  if (!(flat instanceof PathMap)) {
    const message = `unflatten takes a PathMap; found ${describe(flat)}. Use new PathMap(entries).`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
  return (flat.root === ABSENT ? {} : fromTrie(flat.root, new Trail(), (leaf) => leaf)) as T;
}

/** The keys that `flatten` descends through: none for a leaf. */
export function branchKeys(value: unknown): string[] {
  return kindOf(value) === 'Object' ? Object.keys(value as PlainObject) : [];
}

export function toTrie(value: unknown): Node {
  const keys = branchKeys(value);
  if (keys.length === 0) return value;
  const branch = new Branch();
  for (const key of keys) branch.set(key, toTrie((value as PlainObject)[key]));
  return branch;
}

export function fromTrie(
  node: Node,
  trail: Trail,
  mapLeaf: (leaf: unknown, trail: Trail) => unknown,
): unknown {
  if (!(node instanceof Branch)) return mapLeaf(node, trail);
  if (node.own !== ABSENT) {
    throw trail.error('INVALID_ARGUMENT', 'has both a value and paths below it. Delete either.');
  }
  const object: PlainObject = {};
  trail.enter(node);
  for (const key of node.liveKeys()) {
    setOwn(object, key, fromTrie(node.get(key), trail.at(key), mapLeaf));
  }
  trail.leave();
  return object;
}
