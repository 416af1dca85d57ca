import { enableMapSet, Immer, isDraft } from 'immer';
import { describe, DogearError } from '../errors.js';
import type { Copy } from './copy.js';
import { childOf, frozenCopy, FrozenParts, type Frozen } from './frozen.js';
import { isObject, kindOf, setOwn, type PlainObject } from './kind.js';
import { Trail } from './path.js';
import { keepSignOfZero } from './signed-zero.js';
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
