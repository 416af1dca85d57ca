/** Finds the objects in a saved state that stand for other data: loaders, trackers and their like. */
import { isObject, kindOf, setOwn, type PlainObject } from '../state/kind.js';
import { Trail, type Key } from '../state/path.js';
import { OUTLINE, Revision, type Outlined } from '../state/revision.js';
import { watcherOf } from '../state/tracked/contract.js';

export interface PlacedRevision {
  path: Key[];
  revision: Revision;
}

export interface Resolved {
  /** With `null` in the place of each revision. What had no stand-in is the caller's own. */
  plain: unknown;
  revisions: PlacedRevision[];
  /** Whether it passed over objects that were cleared before. */
  hasSkipped: boolean;
}

/** To search an object with more keys costs about half as much as to compare it. */
const WIDE = 256;

/**
 * Puts what they stand for in the place of the stand-ins at the top and in plain objects. Wide and
 * frozen objects that have none are added to `cleared`, and those are not searched. A stand-in that
 * comes into one later stays in the result, where it is a value that no state can hold.
 */
export function resolveStandIns(state: unknown, cleared: WeakSet<object>): Resolved {
  const walk = new Walk(cleared);
  return { plain: walk.state(state), revisions: walk.revisions, hasSkipped: walk.hasSkipped };
}

class Walk {
  readonly revisions: PlacedRevision[] = [];
  hasSkipped = false;
  readonly #trail = new Trail();

  constructor(readonly cleared: WeakSet<object>) {}

  state(value: unknown): unknown {
    // A tracked value holds only data, and would be slow to walk.
    if (!isObject(value) || watcherOf(value)) return value;
    if (OUTLINE in value && !overridesStateDict(value)) {
      return this.#outline((value as Outlined)[OUTLINE]());
    }
    const isPlain = kindOf(value) === 'Object';
    if (hasStateDict(value, isPlain)) return this.#stateDictOf(value);
    return isPlain && !isFlat(value) ? this.#children(value, this.state) : value;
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
    if (this.cleared.has(container)) {
      this.hasSkipped = true;
      return container;
    }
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
    const isWorthIt = keys.length > WIDE || !Object.isExtensible(container);
    if (isWorthIt && result === container) this.cleared.add(container);
    return result;
  }
}

/** What is hidden in a plain object is no part of a state, a method included. */
function hasStateDict(value: object, isPlain: boolean): boolean {
  if (typeof (value as PlainObject).stateDict !== 'function') return false;
  return !isPlain || Object.prototype.propertyIsEnumerable.call(value, 'stateDict');
}

/** A fast path for the many small objects that hold only scalars. */
function isFlat(object: object): boolean {
  let size = 0;
  for (const key in object)
    if (++size > WIDE || isObject((object as PlainObject)[key])) return false;
  return true;
}

/** A subclass with a `stateDict()` of its own may give more than the outline that it inherits. */
function overridesStateDict(value: object): boolean {
  if (Object.hasOwn(value, OUTLINE)) return false;
  return Object.hasOwn(value, 'stateDict') || overridesStateDict(Object.getPrototypeOf(value));
}
