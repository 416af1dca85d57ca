import { inspect } from 'node:util';
import { describe, DogearError } from '../errors.js';
import { MAX_DEPTH, type Path } from './path.js';
import { ABSENT, Branch, leaves, type Node } from './trie.js';

/**
 * A Map whose keys are arrays of strings, which it compares by value. Its methods are those of a
 * Map. It lists paths that start alike together, and otherwise in the order in which they were
 * added. It starts empty by default.
 *
 * @throws `INVALID_ARGUMENT` for a path that is not an array of at most 256 strings.
 * @example
 * new PathMap().set(['reader', 'line'], 7).get(['reader', 'line']); // 7
 */
export class PathMap<V = unknown> implements Iterable<[Path, V]> {
  /** @internal */
  root: Node = ABSENT;
  #size: number | undefined;

  constructor(entries: Iterable<readonly [Path, V]> = []) {
    const pairs = typeof entries?.[Symbol.iterator] === 'function' ? [...entries] : undefined;
    if (!pairs?.every(Array.isArray)) {
      const message = `A PathMap is made from [path, value] pairs; found ${describe(entries)}.`;
      throw new DogearError('INVALID_ARGUMENT', message);
    }
    for (const [path, value] of pairs) this.set(path, value);
  }

  /** @internal */
  static of(root: Node): PathMap {
    const map = new PathMap();
    map.root = root;
    return map;
  }

  get size(): number {
    return (this.#size ??= [...this].length);
  }

  has(path: Path): boolean {
    return this.#find(path) !== ABSENT;
  }

  get(path: Path): V | undefined {
    const value = this.#find(path);
    return value === ABSENT ? undefined : (value as V);
  }

  set(path: Path, value: V): this {
    if (!this.has(path) && this.#size !== undefined) this.#size++;
    this.root = put(this.root, path, 0, value);
    return this;
  }

  delete(path: Path): boolean {
    if (!this.has(path)) return false;
    if (this.#size !== undefined) this.#size--;
    this.root = put(this.root, path, 0, ABSENT);
    return true;
  }

  clear(): void {
    this.root = ABSENT;
    this.#size = 0;
  }

  entries(): IterableIterator<[Path, V]> {
    return leaves(this.root) as IterableIterator<[Path, V]>;
  }

  *keys(): IterableIterator<Path> {
    for (const [path] of this) yield path;
  }

  *values(): IterableIterator<V> {
    for (const [, value] of this) yield value;
  }

  forEach(visit: (value: V, path: Path, map: this) => void): void {
    for (const [path, value] of this) visit(value, path, this);
  }

  [Symbol.iterator](): IterableIterator<[Path, V]> {
    return this.entries();
  }

  /** @internal */
  [inspect.custom](): Map<Path, V> {
    return new Map(this);
  }

  #find(path: Path): Node {
    checkPath(path);
    let node = this.root;
    for (const key of path) node = node instanceof Branch ? node.get(key) : ABSENT;
    return node instanceof Branch ? node.own : node;
  }
}

function checkPath(path: unknown): void {
  const refuse = (found: string): never => {
    const expected = `an array of at most ${MAX_DEPTH} strings, such as ['a', 'b']`;
    throw new DogearError('INVALID_ARGUMENT', `A path must be ${expected}; found ${found}.`);
  };
  if (!Array.isArray(path)) return refuse(describe(path));
  if (path.length > MAX_DEPTH) refuse(`${path.length} keys`);
  for (const key of path) if (typeof key !== 'string') refuse(`${describe(key)} in it`);
}

/** Returns what stands in place of `node` once `path` has the given value. */
function put(node: Node, path: Path, depth: number, value: Node): Node {
  const branch = node instanceof Branch ? node : Object.assign(new Branch(), { own: node });
  if (depth === path.length) branch.own = value;
  else branch.set(path[depth], put(branch.get(path[depth]), path, depth + 1, value));
  return branch.size > 0 ? branch : branch.own;
}
