import { describe, DogearError } from '../../errors.js';
import { copy, mapChildren } from '../copy.js';
import { isContainer, kindOf } from '../kind.js';
import { describeHoles, isHugeAndSparse } from '../limits.js';
import { formatPath, Trail, type Key } from '../path.js';
import { TRAPS } from './traps.js';
import { Watcher, watchers, type Owner } from './watcher.js';

/**
 * A tracked state that is changed in steps, between which nobody refers to any part of it. So none
 * of it need be scanned: what a step puts in is copied afterwards, and binary data and Dates are
 * compared only if a step has read them.
 */
export class OwnedState<T> {
  readonly value: T;
  readonly #root: Watcher;
  readonly #name: string;
  /** What was put in since the last `settle`. */
  #puts: [Watcher, unknown, unknown][] = [];
  readonly #withHoles = new Set<Watcher>();

  /** Copies `initial`. Messages call the state by `name`. */
  constructor(initial: T, name = 'state') {
    this.#name = name;
    if (!isContainer(kindOf(initial))) {
      const expected = 'a plain object, an array, a Map or a Set';
      const message = `${name} must be ${expected}, so that it can be changed in place`;
      throw new DogearError('UNSUPPORTED_VALUE', `${message}; found ${describe(initial)}.`);
    }
    const owner: Owner = {
      traps: TRAPS,
      exclusive: true,
      onPut: (watcher, key, value) => void this.#puts.push([watcher, key, value]),
      onHoles: (watcher) => void this.#withHoles.add(watcher),
    };
    this.#root = Watcher.of(this.#copy(initial, () => []) as object, owner);
    this.value = this.#root.proxy as T;
  }

  /**
   * Ends a step. After it no two places share an object and no array has holes, just as after a
   * resume. A part that has only moved is kept. If this throws, the state is of no further use.
   */
  settle(): void {
    if (this.#puts.length > 0) this.#copyPuts();
    if (this.#withHoles.size > 0) this.#fillHoles();
  }

  #fillHoles(): void {
    for (const watcher of this.#withHoles) {
      const list = watcher.raw as unknown[];
      if (isHugeAndSparse(list)) throw watcher.error('TOO_LARGE', describeHoles(list));
      for (let i = 0; i < list.length; i++) if (!(i in list)) list[i] = undefined;
    }
    this.#withHoles.clear();
  }

  #copyPuts(): void {
    const puts = this.#puts.splice(0);
    // Values go first, since they are found by their keys.
    for (const [watcher, key, value] of puts) {
      if (watcher.kind === 'Set' || !this.#needsCopy(watcher, value)) continue;
      const at = find(watcher, key, value);
      if (at !== NOWHERE) watcher.put(at, this.#copyAt(watcher, at, value));
    }
    for (const [watcher, key, value] of puts) {
      if (key !== value || !watcher.entries.has(key) || !this.#needsCopy(watcher, key)) continue;
      replaceKey(watcher, key, this.#copyAt(watcher, key, key));
    }
    this.#puts.length = 0;
  }

  /** A container that has left the state is either garbage, or about to be copied whole. */
  #needsCopy(parent: Watcher, value: unknown): boolean {
    return kindOf(value) !== 'scalar' && !standsAlone(value) && parent.top === this.#root;
  }

  #copyAt(watcher: Watcher, key: unknown, value: unknown): unknown {
    return this.#copy(value, () => [...watcher.path, watcher.stepTo(key)]);
  }

  /** It works out where the value stands only if that must be said. */
  #copy(value: unknown, pathOf: () => Key[]): unknown {
    try {
      return ownCopy(value, new Trail());
    } catch (error) {
      if (!(error instanceof DogearError) || !error.path) throw error;
      const path = [...pathOf(), ...error.path];
      const problem = error.message.slice(formatPath(error.path).length);
      throw new DogearError(error.code, formatPath(path, this.#name) + problem, { path });
    }
  }
}

function ownCopy(value: unknown, trail: Trail): unknown {
  const kind = kindOf(value);
  if (kind === 'tensor') {
    throw trail.error('UNSUPPORTED_VALUE', 'is a tensor. Store its dataSync() and its shape.');
  }
  if (!isContainer(kind)) return copy(value, trail);
  return watchers.claim(mapChildren(value as object, kind, trail, ownChild));
}

function ownChild(value: unknown, key: Key, trail: Trail): unknown {
  return typeof value === 'number' || typeof value === 'string'
    ? value
    : ownCopy(value, trail.at(key));
}

/** Whether it is a container of ours that stands in one place at most. */
function standsAlone(value: unknown): boolean {
  const parents = watchers.get(value)?.parents;
  if (!parents || parents.size > 1) return false;
  return [...parents.values()].every(({ count }) => count === 1);
}

const NOWHERE = Symbol('nowhere');

/** Where a value stands that was put under `key`. In an array it may have shifted since. */
function find(watcher: Watcher, key: unknown, value: unknown): unknown {
  if (watcher.kind !== 'Array') return watcher.entries.get(key) === value ? key : NOWHERE;
  const list = watcher.raw as unknown[];
  const before = list.lastIndexOf(value, key as number);
  const index = before >= 0 ? before : list.indexOf(value, key as number);
  return index >= 0 ? index : NOWHERE;
}

/** An entry cannot be given another key, so all are put in anew. */
function replaceKey(watcher: Watcher, old: unknown, own: unknown): void {
  const entries = [...(watcher.raw as Map<unknown, unknown>).entries()];
  watcher.clear();
  for (const [key, value] of entries) {
    if (key !== old) watcher.put(key, value);
    else watcher.put(own, watcher.kind === 'Set' ? own : value);
  }
}
