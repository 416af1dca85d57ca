import { describe, DogearError, quote } from '../../errors.js';
import type { Rule } from '../../options.js';
import { isObject, type PlainObject } from '../../state/values.js';

/**
 * What tells a row from the others: a string or a 64-bit integer. A job's or a ledger's ids are all
 * strings, or all integers. `7` and `7n` are one id. An integer comes back as a number, or as a
 * bigint if a number would round it.
 *
 * @example
 * const ids: Id[] = [7, 2n ** 60n];
 */
export type Id = string | number | bigint;

export const A_COLUMN: Rule = [
  'the name of a column',
  (value) => typeof value === 'string' && value !== '',
];

/** Gives `undefined` for what is no id. */
export function toId(value: unknown): Id | undefined {
  if (typeof value === 'string') return value.isWellFormed() ? value : undefined;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? value : undefined;
  if (typeof value !== 'bigint') return undefined;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

/** `like` is any id that came before. Strings after integers would pass for new rows. */
export function idOf(row: unknown, column: string, like: Id | undefined): Id {
  const value = isObject(row) ? (row as PlainObject)[column] : undefined;
  const id = toId(value);
  if (id === undefined || id === '') {
    const columns = isObject(row) ? Object.keys(row).slice(0, 20).map(quote).join(', ') : '';
    const where = columns ? `a row with the columns ${columns}` : `a row that is ${describe(row)}`;
    const problem = `Expected a string or a 64-bit integer in ${quote(column)}`;
    const message = `${problem}; found ${describe(value)} in ${where}. Give every row an id.`;
    throw new DogearError('MISSING_ID', message);
  }
  if (like !== undefined && !isAlike(id, like)) {
    const problem = `Expected ids such as ${describe(like)} in ${quote(column)}`;
    const advice = 'Make them all strings, or all integers.';
    throw new DogearError('MISSING_ID', `${problem}; found ${describe(id)}. ${advice}`);
  }
  return id;
}

export function isAlike(a: Id, b: Id): boolean {
  return (typeof a === 'string') === (typeof b === 'string');
}

export function duplicateId(id: Id, column: string): DogearError {
  const problem = `Expected each ${quote(column)} once in the input; found ${describe(id)} twice.`;
  const advice = 'Remove one of the rows, or choose another idColumn.';
  return new DogearError('DUPLICATE_ID', `${problem} ${advice}`);
}
