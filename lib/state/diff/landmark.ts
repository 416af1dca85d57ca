import { isObject, type PlainObject } from '../kind.js';
import { weigh } from './weigh.js';

/** A part of an item that is likely to outlast an edit, by which it can be found after a move. */
export type Landmark = (item: unknown) => unknown;

const END = 16;

/** A row's heaviest value, or the tail of a list, which is what is left when it is read from. */
const bulkOrTail: Landmark = (item) => {
  if (isLongList(item)) return item.slice(-END);
  if (!isObject(item) || item.constructor !== Object) return undefined;
  let bulk: unknown;
  let most = 64;
  for (const key in item) {
    const weight = weigh((item as PlainObject)[key], 1024);
    if (weight > most) [bulk, most] = [(item as PlainObject)[key], weight];
  }
  return bulk;
};

/** The head of a list, which is what is left when it is appended to. */
const head: Landmark = (item) => (isLongList(item) ? item.slice(0, END) : undefined);

export const LANDMARKS = [bulkOrTail, head];

function isLongList(item: unknown): item is unknown[] {
  return (Array.isArray(item) || ArrayBuffer.isView(item)) && (item as unknown[]).length > 2 * END;
}
