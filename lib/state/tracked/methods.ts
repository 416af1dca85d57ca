/**
 * The methods that tracked containers have in place of the built-in ones. Those of Maps and Sets do
 * not work through a proxy at all, and an array's would move its items one trap at a time.
 */
import { Watch } from './changes.js';
import { watcherOf } from './contract.js';
import type { Owner, Watcher } from './watcher.js';

type Native = (this: unknown, ...args: unknown[]) => unknown;
type Method = (watcher: Watcher, args: unknown[]) => unknown;

/** The watcher behind one of our own proxies. */
export function watcherBehind(value: unknown): Watcher | undefined {
  const watch = watcherOf(value);
  return watch instanceof Watch && watch.watcher.raw !== value ? watch.watcher : undefined;
}

/** What a container holds for a value of the caller's. */
export function toStored(value: unknown, owner: Owner): unknown {
  const watcher = watcherBehind(value);
  return watcher?.owner === owner ? watcher.raw : value;
}

function insert(watcher: Watcher, start: number, count: number, items: unknown[]): unknown[] {
  for (let i = 0; i < items.length; i++) items[i] = toStored(items[i], watcher.owner);
  const removed = watcher.splice(start, count, items);
  for (let i = 0; i < removed.length; i++) {
    if (typeof removed[i] === 'object') removed[i] = watcher.handOut(removed[i]);
  }
  return removed;
}

function toInteger(value: unknown): number {
  return Math.trunc(value as number) || 0;
}

const ARRAY: Record<string, Method> = {
  push: (list, items) => insert(list, list.size, 0, items) && list.size,
  unshift: (list, items) => insert(list, 0, 0, items) && list.size,
  pop: (list) => (list.size > 0 ? insert(list, list.size - 1, 1, [])[0] : undefined),
  shift: (list) => (list.size > 0 ? insert(list, 0, 1, [])[0] : undefined),
  splice(list, args) {
    const given = toInteger(args[0]);
    const wanted = args.length === 1 ? Infinity : toInteger(args[1]);
    const start = given < 0 ? Math.max(list.size + given, 0) : Math.min(given, list.size);
    return insert(list, start, Math.max(Math.min(wanted, list.size - start), 0), args.slice(2));
  },
};

for (const name of ['sort', 'reverse'] as const) {
  ARRAY[name] = (list, args) => {
    Reflect.apply(Array.prototype[name], list.proxy, args);
    list.forget(); // The log has each item as replaced, where a scan finds that it moved.
    return list.proxy;
  };
}

const ITERATOR = Object.getPrototypeOf(Object.getPrototypeOf([].values()));

/** Like the collection's own, it sees entries come and go, and can go on after a `break`. */
function iterate(watcher: Watcher, pick: (key: unknown, value: unknown) => unknown): unknown {
  const entries = (watcher.raw as Map<unknown, unknown>).entries();
  const iterator = Object.create(ITERATOR);
  iterator.next = (): IteratorResult<unknown> => {
    const step = entries.next();
    return step.done ? step : { value: pick(step.value[0], step.value[1]), done: false };
  };
  return iterator;
}

/** A Map or Set holds 0 for -0, and so must its log. */
function toKey(key: unknown, { owner }: Watcher): unknown {
  return key === 0 ? 0 : toStored(key, owner);
}

const COLLECTION: Record<string, Method> = {
  has: (watcher, [key]) => watcher.entries.has(toKey(key, watcher)),
  delete: (watcher, [key]) => watcher.remove(toKey(key, watcher)),
  clear: (watcher) => watcher.clear(),
  keys: (watcher) => iterate(watcher, (key) => watcher.read(key, key)),
  values: (watcher) => iterate(watcher, (key, value) => watcher.read(key, value)),
  entries: (watcher) =>
    iterate(watcher, (key, value) => [watcher.read(key, key), watcher.read(key, value)]),
  forEach(watcher, [visit, self]) {
    (watcher.raw as Map<unknown, unknown>).forEach((value, key) => {
      const args = [watcher.read(key, value), watcher.read(key, key), watcher.proxy];
      Reflect.apply(visit as Native, self, args);
    });
  },
};

const MAP: Record<string, Method> = {
  ...COLLECTION,
  get(map, args) {
    const key = toKey(args[0], map);
    return map.read(key, map.entries.get(key));
  },
  set(map, [key, value]) {
    map.put(toKey(key, map), toStored(value, map.owner));
    return map.proxy;
  },
};

const SET: Record<string, Method> = {
  ...COLLECTION,
  add(set, args) {
    const member = toKey(args[0], set);
    set.put(member, member);
    return set.proxy;
  },
};

/** From Node 22 on. They only read, so they can run on a plain copy. */
const SET_OPERATIONS = ['union', 'intersection', 'difference', 'symmetricDifference'];
for (const name of [...SET_OPERATIONS, 'isSubsetOf', 'isSupersetOf', 'isDisjointFrom']) {
  SET[name] = ({ proxy }, args) => {
    const copy = new Set(proxy as Set<unknown>);
    return Reflect.apply(Reflect.get(copy, name), copy, args);
  };
}

/** By the built-in method that each stands for. */
export const REPLACEMENTS = new Map<unknown, Native>();

for (const [kind, methods] of [
  ['Array', ARRAY],
  ['Map', MAP],
  ['Set', SET],
] as const) {
  for (const [name, method] of Object.entries(methods)) {
    const native: Native | undefined = Reflect.get(globalThis[kind].prototype, name);
    if (!native) continue;
    REPLACEMENTS.set(native, function (...args) {
      const watcher = watcherBehind(this);
      const applies = watcher?.kind === kind && !(kind === 'Array' && watcher.restricted);
      return applies ? method(watcher, args) : native.apply(this, args);
    });
  }
}
