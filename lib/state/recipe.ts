import { enableMapSet, Immer, isDraft } from 'immer';
import { describe, DogearError } from '../errors.js';
import type { Copy } from './copy.js';
import { childOf, frozenCopy, FrozenParts, type Frozen } from './frozen.js';
import { isObject, kindOf, setOwn, type PlainObject } from './kind.js';
import { Trail } from './path.js';
import { Branch, type Node } from './trie.js';

export type Recipe = (draft: never) => unknown;

enableMapSet();
// With autoFreeze, immer would freeze the caller's objects when a recipe puts them in the state.
const immer = new Immer({ autoFreeze: false });

/** Runs a recipe on the current state, and returns the next one, frozen as far as can be. */
export function runRecipe(recipe: Recipe, baseline: Node, frozen: Frozen, copy: Copy): unknown {
  if (typeof recipe !== 'function') refuse(`be a function; found ${describe(recipe)}`);
  const state = lend(baseline, frozen, copy);
  let returned: unknown;
  const next = immer.produce({ state }, (draft) => {
    returned = recipe(keepSignOfZero(draft).state as never);
    if (isDraft(returned)) returned = undefined;
  });
  if (returned instanceof Promise) {
    returned.catch(() => undefined); // It will fail on the revoked draft; the refusal says why.
    refuse('be synchronous. Await what it needs before calling update');
  }
  if (looksLikeNewState(returned, state)) {
    refuse('change its draft, not return a state. Give it braces, or use generateDelta');
  }
  const trail = new Trail();
  try {
    return frozenCopy(next.state, frozen, trail);
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw cause;
    const problem = "is a draft that immer did not finish. Store immer's current(draft) there.";
    throw trail.error('INVALID_ARGUMENT', problem, cause);
  }
}

/** An arrow function returns all sorts of things by accident, and only these may have been meant. */
function looksLikeNewState(returned: unknown, state: unknown): boolean {
  if (returned === undefined || Object.is(returned, state)) return false;
  return !isObject(state) || kindOf(returned) === kindOf(state);
}

/**
 * The state for a recipe to start from: frozen parts as they are, and copies of all else. immer
 * does not guard typed arrays, Dates or tensors, so it must never see the baseline's own.
 */
function lend(node: Node, frozen: Frozen, copy: Copy): unknown {
  if (frozen !== undefined && !(frozen instanceof FrozenParts)) return frozen;
  if (!(node instanceof Branch)) return copy(node, new Trail());
  const object: PlainObject = {};
  for (const key of node.liveKeys())
    setOwn(object, key, lend(node.get(key), childOf(frozen, key), copy));
  return object;
}

function refuse(rule: string): never {
  throw new DogearError('INVALID_ARGUMENT', `A recipe must ${rule}.`);
}

/**
 * immer skips a write that is `===` to what it overwrites, which loses the sign of a zero. This
 * wraps a draft, and each draft reached through it, so that such a write clears its slot first.
 */
function keepSignOfZero<T>(value: T): T {
  if (!isDraft(value)) return value;
  const draft = value as object;
  if (drafts.has(draft)) return value;
  let wrapper = wrappers.get(draft);
  if (!wrapper) {
    wrapper = new Proxy(draft, draft instanceof Map || draft instanceof Set ? methods : properties);
    wrappers.set(draft, wrapper);
    drafts.set(wrapper, draft);
  }
  return wrapper as T;
}

const wrappers = new WeakMap<object, object>();
const drafts = new WeakMap<object, object>();
const unwrap = (value: unknown): unknown => drafts.get(value as object) ?? value;

const properties: ProxyHandler<object> = {
  get: (draft, key) => keepSignOfZero(Reflect.get(draft, key)),
  set(draft, key, value) {
    if (value === 0 && Object.is(Reflect.get(draft, key), -value)) Reflect.set(draft, key, null);
    return Reflect.set(draft, key, unwrap(value));
  },
};

/** The other methods of immer's Maps and Sets go through these. */
const methods: ProxyHandler<object> = {
  get(draft, name, wrapper) {
    const method = Reflect.get(draft, name);
    if (draft instanceof Map) {
      if (name === 'get') return (key: unknown) => keepSignOfZero(draft.get(key));
      if (name !== 'set') return method;
      return (key: unknown, value: unknown) => {
        if (value === 0 && Object.is(draft.get(key), -value)) draft.set(key, null);
        draft.set(key, unwrap(value));
        return wrapper;
      };
    }
    if (name === 'values') return () => mapLive(method.call(draft), keepSignOfZero);
    if (name === 'entries') return () => mapLive(wrapper, (member) => [member, member]);
    if (name !== 'has' && name !== 'add' && name !== 'delete') return method;
    return (member: unknown) => method.call(wrapper, unwrap(member));
  },
};

/** Keeps up with members that are added or deleted during a loop, as a Set's own iterator does. */
function* mapLive(
  members: Iterable<unknown>,
  map: (member: unknown) => unknown,
): Iterable<unknown> {
  for (const member of members) yield map(member);
}
