import { isDeepStrictEqual } from 'node:util';
import { faultOfList, withParts } from '../../../options.js';
import type { PlainObject } from '../../../state/values.js';

export const COLUMN_NAMES = withParts('a list of different column names', (names) => {
  const seen = new Set<string>();
  return faultOfList(
    names,
    (name) => typeof name === 'string' && !seen.has(name) && !!seen.add(name),
  );
});

/**
 * A row to copy and fill in. The copy has its keys already, so that it need not grow key by key,
 * and a column called `__proto__` is written like any other. `fixed` are columns that have one value.
 */
export function blankRow(names: readonly string[], fixed: [string, unknown][] = []): PlainObject {
  return Object.fromEntries([...names.map((name) => [name, null]), ...fixed]);
}

/**
 * Makes the function that gives a copy of `blank` with a value for each of `names`. A store that
 * always meets one name is four times as fast as one in a loop, so the first columns have their own.
 */
export function rowMaker(
  names: readonly string[],
  blank: PlainObject,
): (values: readonly unknown[]) => PlainObject {
  const { length } = names;
  const keys = Object.keys(blank);
  // A store knows its name only as the very string that is the key, not as one cut from a header.
  const [a, b, c, d, e, f, g, h] = names.slice(0, 8).map((name) => keys[keys.indexOf(name)]);
  // With such stores, growing a row is faster still than copying one.
  const grows = length <= 8 && !names.includes('__proto__') && isDeepStrictEqual(keys, names);
  return (values) => {
    const row: PlainObject = grows ? {} : { ...blank };
    if (length > 0) row[a] = values[0];
    if (length > 1) row[b] = values[1];
    if (length > 2) row[c] = values[2];
    if (length > 3) row[d] = values[3];
    if (length > 4) row[e] = values[4];
    if (length > 5) row[f] = values[5];
    if (length > 6) row[g] = values[6];
    if (length > 7) row[h] = values[7];
    for (let i = 8; i < length; i++) row[names[i]] = values[i];
    return row;
  };
}
