import type { Path } from './path.js';

/** Stands where a trie has nothing, since `undefined` is a value. */
export const ABSENT = Symbol('absent');

/** A `Branch`, the value of a leaf, or `ABSENT`. */
export type Node = unknown;

/** The most keys that a branch searches one by one, and shares with its like. */
export const NARROW = 16;

/**
 * An ordered map from keys to nodes. It is two arrays, because a state is compared with those
 * faster than with a `Map`, and ten thousand small ones take half the memory.
 */
export class Branch {
  /** Shared between narrow branches, so those never write to it. */
  keys: string[] = [];
  /** In a wide branch, a deleted key leaves `ABSENT` here until half of the keys are gone. */
  nodes: Node[] = [];
  /** The value at the branch's own path. A state has none, but a `PathMap` may. */
  own: Node = ABSENT;
  /** Only a wide branch has one. */
  #positions: Map<string, number> | undefined;

  get size(): number {
    return this.#positions?.size ?? this.keys.length;
  }

  indexOf(key: string): number {
    return this.#positions ? (this.#positions.get(key) ?? -1) : this.keys.indexOf(key);
  }

  get(key: string): Node {
    const index = this.indexOf(key);
    return index < 0 ? ABSENT : this.nodes[index];
  }

  /** A new key goes last, and `ABSENT` deletes one. */
  set(key: string, node: Node): void {
    const index = this.indexOf(key);
    if (index < 0) {
      if (node !== ABSENT) this.#append(key, node);
      return;
    }
    this.nodes[index] = node;
    if (node !== ABSENT) return;
    this.#positions?.delete(key);
    if (!this.#positions || this.size * 2 < this.keys.length) this.reorder(this.liveKeys());
  }

  liveKeys(): string[] {
    return this.keys.filter((_, index) => this.nodes[index] !== ABSENT);
  }

  /** Keeps the given keys alone, in the given order. */
  reorder(keys: string[]): void {
    this.#fill(
      keys,
      keys.map((key) => this.get(key)),
    );
  }

  #append(key: string, node: Node): void {
    if (!this.#positions) return this.#fill(this.keys.concat(key), this.nodes.concat([node]));
    this.#positions.set(key, this.keys.length);
    this.keys.push(key);
    this.nodes.push(node);
  }

  #fill(keys: string[], nodes: Node[]): void {
    const wide = keys.length > NARROW;
    this.keys = wide ? keys : share(keys);
    this.nodes = nodes;
    this.#positions = wide ? new Map(keys.map((key, index) => [key, index])) : undefined;
  }
}

const recentKeys = new Map<string | undefined, string[]>();

/** Returns an equal list that was seen lately, so that like objects keep one list between them. */
function share(keys: string[]): string[] {
  const recent = recentKeys.get(keys.at(-1));
  if (recent?.length === keys.length && recent.every((key, i) => key === keys[i])) return recent;
  if (recentKeys.size >= 256) recentKeys.clear();
  recentKeys.set(keys.at(-1), keys);
  return keys;
}

/** Lists the paths and values at and below a node, depth first. */
export function* leaves(node: Node, path: Path = []): Generator<[Path, unknown], undefined> {
  const own = node instanceof Branch ? node.own : node;
  if (own !== ABSENT) yield [path, own];
  if (!(node instanceof Branch)) return;
  for (const key of node.liveKeys()) yield* leaves(node.get(key), path.concat(key));
}
