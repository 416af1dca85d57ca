/**
 * Fast paths for the scans that take most of a diff's time. Each may give up early, and the plain
 * comparison goes on from there. V8 compiles a loop for the arrays that it alone sees, and checks
 * their types once per turn, so numbers have their own loop and both take four items a turn.
 */
import type { PlainObject } from '../kind.js';

export type List = readonly unknown[];

/** How many items, up to `limit`, are surely identical. */
export function skipItems(a: List, from: number, b: List, to: number, limit: number): number {
  let i = from;
  for (let j = to; i + 4 <= from + limit; i += 4, j += 4) {
    if (!Object.is(a[i], b[j]) || !Object.is(a[i + 1], b[j + 1])) break;
    if (!Object.is(a[i + 2], b[j + 2]) || !Object.is(a[i + 3], b[j + 3])) break;
  }
  return i - from;
}

export function skipNumbers(a: List, from: number, b: List, to: number, limit: number): number {
  let i = from;
  for (let j = to; i + 4 <= from + limit; i += 4, j += 4) {
    if (!isSameNumber(a[i], b[j]) || !isSameNumber(a[i + 1], b[j + 1])) break;
    if (!isSameNumber(a[i + 2], b[j + 2]) || !isSameNumber(a[i + 3], b[j + 3])) break;
  }
  return i - from;
}

const isSameNumber = (a: unknown, b: unknown): boolean =>
  typeof a === 'number' && a === b && (a !== 0 || 1 / a === 1 / b);

/** `Object.is` for all but NaN, spelt out so that numbers and booleans need no call. */
export const isSame = (a: unknown, b: unknown): boolean => {
  if (typeof a === 'number') {
    return typeof b === 'number' && a === b && (a !== 0 || 1 / a === 1 / b);
  }
  return a === true ? b === true : a === false ? b === false : Object.is(a, b);
};

/** Whether two values are surely equal plain objects of scalars. It saves finding their kinds. */
export function isSameRow(held: object, value: object): boolean {
  if (Array.isArray(held) || ArrayBuffer.isView(held) || value.constructor !== Object) return false;
  const keys = Object.keys(held);
  let index = 0;
  for (const key in value) {
    if (key !== keys[index++] || !Object.prototype.hasOwnProperty.call(value, key)) return false;
    if (!Object.is((value as PlainObject)[key], (held as PlainObject)[key])) return false;
  }
  return index > 0 && index === keys.length;
}
