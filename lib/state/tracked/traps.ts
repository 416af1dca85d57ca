/** The proxies through which a caller sees tracked containers. */
import { toIndex, type PlainObject } from '../kind.js';
import { Watch } from './changes.js';
import { WATCHED, type Watched } from './contract.js';
import { REPLACEMENTS, toStored } from './methods.js';
import { watchers, type Watcher } from './watcher.js';

const watcherFor = (raw: object): Watcher => watchers.get(raw) as Watcher;

/** The key of the entry that a property is, or nothing where it is no part of the state. */
function entryKey({ kind }: Watcher, property: string | symbol): string | number | undefined {
  if (typeof property === 'symbol') return undefined;
  if (kind !== 'Array') return kind === 'Object' ? property : undefined;
  return toIndex(property);
}

function refuseIfExclusive(watcher: Watcher): void {
  if (!watcher.owner.exclusive) return;
  const problem = 'cannot be frozen or given special properties, as a resume would undo that.';
  throw watcher.error('UNTRACKED_WRITE', `${problem} Assign to it as usual.`);
}

export const TRAPS: ProxyHandler<object> = {
  get(raw, property, receiver) {
    if (property === WATCHED) return watchOf(watcherFor(raw), receiver);
    const value = (raw as PlainObject)[property as string];
    if (typeof value === 'function') {
      return Object.hasOwn(raw, property) ? value : (REPLACEMENTS.get(value) ?? value);
    }
    if (typeof value !== 'object' || value === null) return value;
    const watcher = watcherFor(raw);
    const key = entryKey(watcher, property);
    return key === undefined ? value : watcher.read(key, value);
  },

  set(raw, property, value, receiver) {
    const watcher = watcherFor(raw);
    const key = entryKey(watcher, property);
    const isPlain = key !== undefined && key !== '__proto__' && !watcher.restricted;
    if (!isPlain || receiver !== watcher.proxy || (key as number) > lengthOf(watcher)) {
      return Reflect.set(raw, property, value, receiver); // It ends in `defineProperty`.
    }
    if (typeof value === 'number' && typeof (raw as PlainObject)[key] === 'number') {
      // A fast path for a counter. No key comes, and no container comes or goes.
      (raw as PlainObject)[key] = value;
      watcher.record(key);
      return true;
    }
    const stored = toStored(value, watcher.owner);
    if (key === lengthOf(watcher)) watcher.splice(key, 0, [stored]);
    else watcher.put(key, stored);
    return true;
  },

  deleteProperty(raw, property) {
    const watcher = watcherFor(raw);
    const key = entryKey(watcher, property);
    if (key === undefined) return Reflect.deleteProperty(raw, property);
    const isHidden = watcher.restricted && !Object.prototype.propertyIsEnumerable.call(raw, key);
    if (!watcher.remove(key)) return !Object.hasOwn(raw, key);
    if (isHidden) watcher.keyCount++; // It was not counted.
    return true;
  },

  getOwnPropertyDescriptor(raw, property) {
    const watcher = watcherFor(raw);
    const descriptor = Reflect.getOwnPropertyDescriptor(raw, property);
    const key = entryKey(watcher, property);
    if (descriptor?.value && key !== undefined) {
      descriptor.value = watcher.read(key, descriptor.value);
    }
    return descriptor;
  },

  defineProperty(raw, property, descriptor) {
    const watcher = watcherFor(raw);
    const key = entryKey(watcher, property);
    if ('get' in descriptor || 'set' in descriptor) {
      const problem = 'cannot be a getter or setter, as its changes could not be seen.';
      throw watcher.error('UNTRACKED_WRITE', `${problem} Store a value.`, key ?? String(property));
    }
    if (key !== undefined) return defineEntry(watcher, key, descriptor);
    const define = (): boolean => Reflect.defineProperty(raw, property, descriptor);
    if (watcher.kind !== 'Array' || property !== 'length') return define();
    if (descriptor.writable === false) watcher.restricted = true;
    return watcher.resize(Number(descriptor.value ?? watcher.size), define);
  },

  preventExtensions(raw) {
    refuseIfExclusive(watcherFor(raw));
    watcherFor(raw).restricted = true;
    return Reflect.preventExtensions(raw);
  },

  setPrototypeOf(raw, prototype) {
    if (prototype === Object.getPrototypeOf(raw)) return true;
    const problem = 'cannot change its prototype, as a state holds only plain data.';
    const advice = 'For keys such as "__proto__", use a Map.';
    throw watcherFor(raw).error('UNTRACKED_WRITE', `${problem} ${advice}`);
  },
};

/** An object that only inherits from the proxy, or wraps it, is not tracked itself. */
function watchOf(watcher: Watcher, receiver: unknown): Watched | undefined {
  return receiver === watcher.proxy ? (watcher.watch ??= new Watch(watcher)) : undefined;
}

function lengthOf(watcher: Watcher): number {
  return watcher.kind === 'Array' ? watcher.size : NaN;
}

/** Any write to a property, in all its generality: `Object.freeze` comes this way, for one. */
function defineEntry(watcher: Watcher, key: string | number, given: PropertyDescriptor): boolean {
  const { raw } = watcher;
  const old = Reflect.getOwnPropertyDescriptor(raw, key);
  const next = { ...old, value: old && watcher.read(key, old.value), ...given };
  if (!next.writable || !next.configurable || !next.enumerable) {
    refuseIfExclusive(watcher);
    watcher.restricted = true;
  }
  // A proxy must give the very value of a property that is fixed. So that holds a proxy, and is scanned.
  if (next.writable || next.configurable) next.value = toStored(next.value, watcher.owner);
  const define = (): boolean => Reflect.defineProperty(raw, key, next);
  if (!(watcher.kind === 'Array' ? watcher.resize(Infinity, define) : define())) return false;
  watcher.replaced(key, old?.value, next.value);
  if (watcher.kind === 'Object' && !old?.enumerable !== !next.enumerable) {
    watcher.keyCount += next.enumerable ? 1 : -1;
    watcher.forget();
  }
  return true;
}
