/** Finds the objects in a saved state that stand for other data: loaders, trackers and their like. */
import { OUTLINE, Revision, watcherOf, type Outlined } from '../state/snapshots.js';
import { isObject, kindOf, setOwn, Trail, type Key, type PlainObject } from '../state/values.js';

export interface PlacedRevision {
  path: Key[];
  revision: Revision;
}

export interface Resolved {
  /** With `null` in the place of each revision. What had no stand-in is the caller's own. */
  plain: unknown;
  revisions: PlacedRevision[];
  /** The places that the next search may pass over. */
  cleared: Cleared;
  /** Whether it passed over places that were cleared before. */
  hasSkipped: boolean;
}

/** The paths of large parts that had no stand-in. A part may be a new object at each save. */
export type Cleared = ReadonlySet<string>;

/** To search a part with more keys than this in all would add much to the time of comparing it. */
const LARGE = 256;

/**
 * Puts what they stand for in the place of the stand-ins at the top and in plain objects. It does
 * not search the places in `cleared`. A stand-in that has come into one stays in the result, where
 * it is a value that no state can hold.
 */
export function resolveStandIns(state: unknown, cleared: Cleared = new Set()): Resolved {
  const walk = new Walk(cleared);
  const plain = walk.state(state);
  return { plain, revisions: walk.revisions, cleared: walk.cleared, hasSkipped: walk.hasSkipped };
}

class Walk {
  readonly revisions: PlacedRevision[] = [];
  readonly cleared = new Set<string>();
  hasSkipped = false;
  /** The keys that it has passed, but for those in cleared places. */
  #searched = 0;
  readonly #trail = new Trail();

  constructor(readonly clearedBefore: Cleared) {}

  state(value: unknown): unknown {
    // A tracked value holds only data, and would be slow to walk.
    if (!isObject(value) || watcherOf(value)) return value;
    if (OUTLINE in value && !overridesStateDict(value)) {
      return this.#outline((value as Outlined)[OUTLINE]());
    }
    const isPlain = kindOf(value) === 'Object';
    if (hasStateDict(value, isPlain)) return this.#stateDictOf(value);
    return isPlain ? this.#children(value, this.state) : value;
  }

  #stateDictOf(source: object): unknown {
    const result = (source as { stateDict(): unknown }).stateDict();
    const promise = result as PromiseLike<unknown> | undefined;
    if (typeof promise?.then !== 'function') return result === source ? result : this.state(result);
    promise.then(undefined, () => {}); // Nobody else will hear of its failure.
    const problem = 'has an async stateDict(), but a save captures its state in the call.';
    throw this.#trail.error('UNSUPPORTED_VALUE', `${problem} Await it, and save the result.`);
  }

  #outline(value: unknown): unknown {
    if (value instanceof Revision) {
      this.revisions.push({ path: this.#trail.path as Key[], revision: value });
      return null;
    }
    const kind = kindOf(value);
    const mayHoldOne = kind === 'Object' || kind === 'Array';
    return mayHoldOne ? this.#children(value as object, this.#outline) : value;
  }

  /** Copies the container only if a child is replaced. */
  #children(container: object, visit: (this: Walk, child: unknown) => unknown): object {
    if (this.clearedBefore.size > 0 && this.clearedBefore.has(this.#place)) {
      this.cleared.add(this.#place);
      this.hasSkipped = true;
      return container;
    }
    const before = this.#searched;
    const isArray = Array.isArray(container);
    let result = container;
    const keys = Object.keys(container);
    this.#trail.count(container, keys.length);
    this.#trail.enter(container);
    for (const key of keys) {
      const child = (container as PlainObject)[key];
      if (!isObject(child)) continue;
      this.#trail.at(isArray ? Number(key) : key);
      const resolved = visit.call(this, child);
      if (resolved === child) continue;
      if (result === container) result = isArray ? [...container] : { ...container };
      setOwn(result as PlainObject, key, resolved);
    }
    this.#trail.leave();
    this.#searched += keys.length;
    if (result === container && this.#searched - before > LARGE) {
      this.cleared.add(this.#place);
      this.#searched = before; // What holds it is still searched, as that is now cheap.
    }
    return result;
  }

  get #place(): string {
    return JSON.stringify(this.#trail.path);
  }
}

/** What is hidden in a plain object is no part of a state, a method included. */
function hasStateDict(value: object, isPlain: boolean): boolean {
  if (typeof (value as PlainObject).stateDict !== 'function') return false;
  return !isPlain || Object.prototype.propertyIsEnumerable.call(value, 'stateDict');
}

/** A subclass with a `stateDict()` of its own may give more than the outline that it inherits. */
function overridesStateDict(value: object): boolean {
  if (Object.hasOwn(value, OUTLINE)) return false;
  return Object.hasOwn(value, 'stateDict') || overridesStateDict(Object.getPrototypeOf(value));
}
