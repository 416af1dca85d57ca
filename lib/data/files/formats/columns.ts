import type { Rule } from '../../../options.js';
import type { PlainObject } from '../../../state/kind.js';

export const COLUMN_NAMES: Rule = [
  'a list of different column names',
  (names) =>
    Array.isArray(names) &&
    names.length > 0 &&
    names.every((name) => typeof name === 'string') &&
    new Set(names).size === names.length,
];

/**
 * A row to copy and fill in. The copy has its keys already, so that it need not grow key by key,
 * and a column called `__proto__` is written like any other. `fixed` are columns that have one value.
 */
export function blankRow(names: readonly string[], fixed: [string, unknown][] = []): PlainObject {
  return Object.fromEntries([...names.map((name) => [name, null]), ...fixed]);
}
