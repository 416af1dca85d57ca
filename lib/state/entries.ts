import { setOwn, type ContainerKind, type PlainObject } from './kind.js';

/** Any container, seen as a Map. A Set's members are their own values, and an array's keys numbers. */
export interface Entries {
  keys(): Iterable<unknown>;
  has(key: unknown): boolean;
  get(key: unknown): unknown;
  set(key: unknown, value: unknown): unknown;
  delete(key: unknown): boolean;
}

export function entriesOf(container: unknown, kind: ContainerKind): Entries {
  if (kind === 'Map') return container as Map<unknown, unknown>;
  if (kind === 'Set') return new Members(container as Set<unknown>);
  return new Properties(container as PlainObject);
}

class Members implements Entries {
  constructor(readonly members: Set<unknown>) {}

  keys(): Iterable<unknown> {
    return this.members;
  }

  has(key: unknown): boolean {
    return this.members.has(key);
  }

  get(key: unknown): unknown {
    return this.members.has(key) ? key : undefined;
  }

  set(key: unknown): unknown {
    return this.members.add(key);
  }

  delete(key: unknown): boolean {
    return this.members.delete(key);
  }
}

class Properties implements Entries {
  constructor(readonly object: PlainObject) {}

  keys(): Iterable<unknown> {
    return Array.isArray(this.object) ? this.object.keys() : Object.keys(this.object);
  }

  has(key: string): boolean {
    return Object.hasOwn(this.object, key);
  }

  get(key: string): unknown {
    return this.object[key];
  }

  set(key: string, value: unknown): void {
    setOwn(this.object, key, value);
  }

  delete(key: string): boolean {
    return Reflect.deleteProperty(this.object, key);
  }
}
