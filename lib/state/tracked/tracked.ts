import { describe, DogearError } from '../../errors.js';
import { copy, mapChildren } from '../copy.js';
import { isContainer, isObject, kindOf } from '../kind.js';
import { Trail } from '../path.js';
import { isLive, type Tensor } from '../tensor.js';
import { untracked } from './contract.js';
import { TRAPS } from './traps.js';
import { Watcher, watchers, type Owner } from './watcher.js';

const CALLER: Owner = { traps: TRAPS, exclusive: false };

/**
 * Makes a deep copy of a plain object, array, Map or Set that notes what is written to it, so that
 * a delta reads only that. Change it as usual. It may be the state or sit in the state's plain
 * objects. Any number of trackers may follow it, and each reads all of it the first time. An object
 * that stands in two places is one object in the copy, the copy is not frozen, and live tensors are
 * not copied.
 *
 * Binary data, Dates, tensors and objects that you put in later are still scanned at each delta,
 * unless those objects are deeply frozen or tracked themselves. One container is scanned once:
 * - after an array is sorted or reversed;
 * - after an object gets back a deleted key, or gets a key such as `7` that it lists before others,
 *   which costs a Map nothing;
 * - after any write to an object inside an array, Map or Set;
 * - after an object that is a Map's key or a Set's member is deleted or changed;
 * - by a tracker that is behind by about as many writes as the container has items.
 *
 * The result is a proxy, which `structuredClone`, `postMessage` and `v8.serialize` refuse. Code
 * that needs a Map's or Set's inner slots, such as `util.types.isMap`, `assert.deepStrictEqual` and
 * `Map.prototype.set.call`, needs a copy: give it `new Map(map)`.
 *
 * @throws `INVALID_ARGUMENT` for any other value, and `UNSUPPORTED_VALUE`, `CYCLE`, `TOO_DEEP` or
 * `TOO_LARGE` for one that a state cannot hold. Later, defining a getter or setter in it or
 * changing a prototype throws `UNTRACKED_WRITE` with the path, and changes nothing.
 * @example
 * const state = tracked({ offsets: { a: 0, b: 0 }, seen: new Set<string>() });
 * state.offsets.a += 512;
 * state.seen.add('doc-7');
 * const delta = tracker.generateDelta(state);
 */
export function tracked<T extends object>(value: T): T {
  if (!isContainer(kindOf(value))) {
    const expected = 'tracked takes a plain object, an array, a Map or a Set';
    const message = `${expected}; found ${describe(value)}. Put it in one, as in tracked({ value }).`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
  const { raw, hasShared } = ownCopy(value);
  const root = Watcher.of(raw, CALLER);
  if (hasShared) linkAll(root);
  return root.proxy as T;
}

/** An object that stands in two places does so in the copy too, since programs count on that. */
function ownCopy(root: object): { raw: object; hasShared: boolean } {
  const copies = new Map<object, unknown>();
  let hasShared = false;
  const copyValue = (given: unknown, trail: Trail): unknown => {
    if (!isObject(given)) return copy(given, trail);
    const value = untracked(given);
    let own = copies.get(value);
    hasShared ||= watchers.has(own);
    if (own) return own;
    const kind = kindOf(value);
    if (isContainer(kind)) {
      own = watchers.claim(
        mapChildren(value, kind, trail, (v, key) => copyValue(v, trail.at(key))),
      );
      if (Object.getPrototypeOf(value) === null) Object.setPrototypeOf(own, null);
    } else {
      own = kind === 'tensor' && isLive(value as Tensor) ? value : copy(value, trail);
    }
    copies.set(value, own);
    return own;
  };
  const raw = copyValue(root, new Trail()) as object;
  return { raw, hasShared };
}

/** A container that is first met by a read is taken to have one parent. These must know all. */
function linkAll(parent: Watcher): void {
  const link = (key: unknown, value: unknown): void => {
    if (!watchers.has(value)) return;
    const isNew = !watchers.get(value);
    parent.link(key, value);
    if (isNew) linkAll(Watcher.of(value, CALLER));
  };
  for (const key of parent.entries.keys()) {
    if (parent.kind === 'Map') link(key, key);
    link(key, parent.entries.get(key));
  }
}
