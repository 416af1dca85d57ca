import { isObject } from '../kind.js';

/** A constructor that returns its argument, so that a subclass adds its fields to that object. */
const Existing = function (object: object) {
  return object;
} as unknown as new (object: object) => object;

class Owned extends Existing {
  #value: unknown;

  static has(object: object): object is Owned {
    return #value in object;
  }

  static get(object: object): unknown {
    return #value in object ? object.#value : undefined;
  }

  static set(object: Owned, value: unknown): void {
    object.#value = value;
  }
}

/**
 * As a WeakMap, but kept in a private field of each object. That is as invisible, is several times
 * as fast, and spares the garbage collector a table of a million entries. There can be only one.
 */
export class Ownership<Value> {
  /** Marks an object as ours, with no value yet. */
  claim<T extends object>(object: T): T {
    return new Owned(object) as T;
  }

  has(value: unknown): value is object {
    return isObject(value) && Owned.has(value);
  }

  get(value: unknown): Value | undefined {
    return isObject(value) ? (Owned.get(value) as Value | undefined) : undefined;
  }

  /** The object must have been claimed. */
  set(object: object, value: Value): Value {
    Owned.set(object as Owned, value);
    return value;
  }
}
