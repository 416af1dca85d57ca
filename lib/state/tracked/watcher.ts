import { DogearError, type ErrorCode } from '../../errors.js';
import { entriesOf, type Entries } from '../entries.js';
import { isObject, kindOf, type ContainerKind } from '../kind.js';
import { isHugeAndSparse } from '../limits.js';
import { formatPath, type Key } from '../path.js';
import type { Watched } from './contract.js';
import { Ownership } from './ownership.js';
import { clock, WriteLog } from './write-log.js';

/** What the containers of one tracked state have in common. */
export interface Owner {
  readonly traps: ProxyHandler<object>;
  /** Nobody else refers to what it holds, so a Date or binary data changes only after a read. */
  readonly exclusive: boolean;
  /** Hears of each value but a scalar that is put in. */
  onPut?(watcher: Watcher, key: unknown, value: unknown): void;
  /** Hears of each array that may have got holes. */
  onHoles?(watcher: Watcher): void;
}

/** Says that a container is in a parent: how often, since when, and under which key, last we knew. */
export interface ParentLink {
  count: number;
  since: number;
  key: unknown;
}

const FEWEST_KEPT = 16;
const MOST_SPREAD = 4096;

/**
 * Makes all writes to one container, logs them, and tells its parents. The container holds plain
 * data: its own children as they are, which get a watcher when first read, and the caller's objects.
 */
export class Watcher {
  readonly kind: ContainerKind;
  readonly entries: Entries;
  readonly log: WriteLog;
  readonly parents = new Map<Watcher, ParentLink>();
  /** The time of the last write to it, or to anything in it. */
  writtenAt = 0;
  surveyedAt = 0;
  /** It is frozen, or has a property that is not ordinary, so a write may fail. */
  restricted = false;
  /** For a plain object, which cannot count its keys quickly. */
  keyCount = 0;
  watch: Watched | undefined;
  #proxy: object | undefined;

  constructor(
    readonly raw: object,
    readonly owner: Owner,
    fewestKept = FEWEST_KEPT,
  ) {
    this.kind = kindOf(raw) as ContainerKind;
    this.entries = entriesOf(raw, this.kind);
    this.log = new WriteLog(this.kind === 'Array', fewestKept);
    if (this.kind === 'Object') this.keyCount = Object.keys(raw).length;
  }

  /** The watcher of a container that is marked as ours. */
  static of(raw: object, owner: Owner): Watcher {
    return watchers.get(raw) ?? watchers.set(raw, new Watcher(raw, owner));
  }

  get proxy(): object {
    return (this.#proxy ??= new Proxy(this.raw, this.owner.traps));
  }

  get size(): number {
    if (this.kind === 'Object') return this.keyCount;
    return this.kind === 'Array' ? (this.raw as unknown[]).length : (this.raw as Set<unknown>).size;
  }

  /** The watcher of one of our own containers, which stands under `key`. */
  child(key: unknown, raw: object): Watcher {
    const known = watchers.get(raw);
    const link = known?.parents.get(this);
    if (link) link.key = key;
    if (known) return known;
    const child = Watcher.of(raw, this.owner);
    child.parents.set(this, { count: 1, since: 0, key });
    return child;
  }

  /** What the caller gets for the value under `key`. */
  read(key: unknown, value: unknown): unknown {
    if (!isObject(value)) return value;
    if (watchers.has(value)) return this.child(key, value).proxy;
    if (this.owner.exclusive) this.record(key);
    return value;
  }

  /** What the caller gets for a value that was taken out. */
  handOut(value: unknown): unknown {
    return watchers.has(value) ? Watcher.of(value, this.owner).proxy : value;
  }

  /** Sets an entry of an object or Map, a member of a Set, or an item within an array's length. */
  put(key: unknown, value: unknown): void {
    const isNew = !this.entries.has(key);
    const old = isNew ? undefined : this.entries.get(key);
    if (!isNew && Object.is(old, value)) return;
    this.entries.set(key, value);
    if (isNew && this.kind !== 'Array') this.added(key, value);
    else this.replaced(key, old, value);
  }

  remove(key: unknown): boolean {
    const old = this.entries.get(key);
    if (!this.entries.has(key) || !this.entries.delete(key)) return false;
    this.unlink(old);
    if (this.kind === 'Map') this.unlink(key);
    if (this.kind === 'Object') this.keyCount--;
    if (this.kind === 'Array') this.owner.onHoles?.(this);
    this.record(key, this.kind === 'Array' ? 0 : 1);
    return true;
  }

  clear(): void {
    const collection = this.raw as Map<unknown, unknown>;
    for (const [key, value] of collection.entries()) {
      this.unlink(value);
      if (this.kind === 'Map') this.unlink(key);
    }
    collection.clear();
    this.forget();
  }

  /** As an array's own, where `start` and `count` are within bounds. */
  splice(start: number, count: number, items: readonly unknown[]): unknown[] {
    const list = this.raw as unknown[];
    const isTail = start + count === list.length;
    let removed: unknown[] = [];
    if (isTail && count === 0) for (const item of items) list.push(item);
    else if (items.length > 0 || count !== 1) removed = spliceIn(list, start, count, items);
    else removed = isTail ? [list.pop()] : start === 0 ? [list.shift()] : list.splice(start, 1);
    for (let i = 0; i < removed.length; i++) this.unlink(removed[i]);
    for (let i = 0; i < items.length; i++) this.link(start + i, items[i]);
    if (count + items.length > 0) this.record(start, isTail ? Infinity : count, items.length);
    return removed;
  }

  /** Runs a write that may change an array's length to `length`, and logs that part of it. */
  resize(length: number, write: () => boolean): boolean {
    const list = this.raw as unknown[];
    const before = list.length;
    const tail = isHugeAndSparse(list) ? Object.entries(list) : undefined;
    const leaving = tail ? [] : list.slice(length);
    const done = write();
    const start = Math.min(before, list.length);
    for (const [index, item] of tail ?? []) if (Number(index) >= start) this.unlink(item);
    for (let i = Math.max(start - length, 0); i < leaving.length; i++) this.unlink(leaving[i]);
    if (list.length !== before) this.record(start, Infinity, list.length - start);
    if (list.length > before) this.owner.onHoles?.(this);
    return done;
  }

  /** Notes a key that has been put at the end. */
  added(key: unknown, value: unknown): void {
    if (this.kind === 'Object') this.keyCount++;
    if (this.kind === 'Map') this.link(key, key);
    this.link(key, value);
    this.record(key, 0, 1);
  }

  /** Notes a value that has been put in place of another. */
  replaced(key: unknown, old: unknown, value: unknown): void {
    this.unlink(old);
    this.link(key, value);
    this.record(key);
  }

  record(key: unknown, removed = 0, added = 0): void {
    this.log.record(key, removed, added, this.size);
    if (this.writtenAt !== clock) this.#tellParents();
  }

  /** Notes a write that the log cannot describe. */
  forget(): void {
    this.log.forget();
    if (this.writtenAt !== clock) this.#tellParents();
  }

  link(key: unknown, value: unknown): void {
    if (typeof value === 'number' || typeof value === 'string') return;
    this.owner.onPut?.(this, key, value);
    if (!watchers.has(value)) return;
    const { parents } = Watcher.of(value, this.owner);
    parents.set(this, { count: (parents.get(this)?.count ?? 0) + 1, since: clock, key });
  }

  unlink(value: unknown): void {
    const parents = watchers.get(value)?.parents;
    const link = parents?.get(this);
    if (link && --link.count === 0) parents?.delete(this);
  }

  /** The keys under which a child stands. Reading it notes its key, so a search is seldom needed. */
  keysOf(child: Watcher, link: ParentLink): unknown[] {
    if (link.count === 1 && this.entries.get(link.key) === child.raw) return [link.key];
    const keys = [...this.entries.keys()].filter(
      (key) => key === child.raw || this.entries.get(key) === child.raw,
    );
    link.key = keys[0];
    return keys;
  }

  /** The container at the end of the way up through first parents. */
  get top(): Watcher {
    return this.#lineage().at(-1) as Watcher;
  }

  /** The way down from there, for messages. */
  get path(): Key[] {
    const [, ...ancestors] = this.#lineage();
    const steps = ancestors.map((parent, i) => {
      const child = i > 0 ? ancestors[i - 1] : this;
      return parent.stepTo(parent.keysOf(child, child.parents.get(parent) as ParentLink)[0]);
    });
    return steps.reverse();
  }

  /** A key as paths have it: in a Map or Set, that is its position. */
  stepTo(key: unknown): Key {
    if (this.kind === 'Object' || this.kind === 'Array') return key as Key;
    return [...this.entries.keys()].indexOf(key);
  }

  error(code: ErrorCode, problem: string, ...keys: Key[]): DogearError {
    const path = [...this.path, ...keys];
    return new DogearError(code, `${formatPath(path)} ${problem}`, { path });
  }

  #lineage(): Watcher[] {
    const lineage: Watcher[] = [this];
    for (;;) {
      const [parent] = lineage[lineage.length - 1].parents.keys();
      if (!parent || lineage.includes(parent)) return lineage;
      lineage.push(parent);
    }
  }

  /** Once is enough between two looks. It is a loop, since the caller may build a chain of any depth. */
  #tellParents(): void {
    this.writtenAt = clock;
    const pending: Watcher[] = [this];
    for (let child; (child = pending.pop());) {
      for (const [parent, link] of child.parents) {
        for (const key of parent.keysOf(child, link)) parent.log.record(key, 0, 0, parent.size);
        if (parent.writtenAt !== clock) pending.push(parent);
        parent.writtenAt = clock;
      }
    }
  }
}

/** The caller's own arguments are still on the stack, which may have no room for them twice. */
function spliceIn(
  list: unknown[],
  start: number,
  count: number,
  items: readonly unknown[],
): unknown[] {
  const removed = list.splice(start, count, ...items.slice(0, MOST_SPREAD));
  for (let at = MOST_SPREAD; at < items.length; at += MOST_SPREAD) {
    list.splice(start + at, 0, ...items.slice(at, at + MOST_SPREAD));
  }
  return removed;
}

/** Marks the containers that are ours, and holds their watchers. */
export const watchers = new Ownership<Watcher>();
