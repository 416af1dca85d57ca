/** Finds the objects in a saved state that stand for other data: loaders, trackers and their like. */
import { isDeeplyFrozen } from '../state/frozen.js';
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
}

/** Puts what they stand for in the place of the stand-ins at the top and in plain objects. */
export function resolveStandIns(state: unknown): Resolved {
  const walk = new Walk();
  return { plain: walk.state(state), revisions: walk.revisions };
}

/** Frozen data in which no stand-in was found. */
const cleared = new WeakSet<object>();

class Walk {
  readonly revisions: PlacedRevision[] = [];
  readonly #trail = new Trail();

  state(value: unknown): unknown {
    // A tracked value holds only data, and would be slow to walk.
    if (!isObject(value) || watcherOf(value)) return value;
    if (OUTLINE in value && !overridesStateDict(value)) {
      return this.#outline((value as Outlined)[OUTLINE]());
    }
    if (typeof (value as PlainObject).stateDict === 'function') return this.#stateDictOf(value);
    return kindOf(value) === 'Object' ? this.#children(value, this.state) : value;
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
    const isFrozen = !Object.isExtensible(container);
    if (isFrozen && cleared.has(container)) return container;
    const isArray = Array.isArray(container);
    let result = container;
    let isEntered = false;
    for (const key in container) {
      const child = (container as PlainObject)[key];
      if (!isObject(child) || !Object.hasOwn(container, key)) continue;
      if (!isEntered) this.#trail.enter(container);
      isEntered = true;
      this.#trail.at(isArray ? Number(key) : key);
      const resolved = visit.call(this, child);
      if (resolved === child) continue;
      if (result === container) result = isArray ? [...container] : { ...container };
      setOwn(result as PlainObject, key, resolved);
    }
    if (isEntered) this.#trail.leave();
    if (isFrozen && result === container && isDeeplyFrozen(container)) cleared.add(container);
    return result;
  }
}

/** A subclass with a `stateDict()` of its own may give more than the outline that it inherits. */
function overridesStateDict(value: object): boolean {
  if (Object.hasOwn(value, OUTLINE)) return false;
  return Object.hasOwn(value, 'stateDict') || overridesStateDict(Object.getPrototypeOf(value));
}
