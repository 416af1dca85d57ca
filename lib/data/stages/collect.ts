import { isObject } from '../../state/values.js';
import type { Awaitable } from '../plan.js';

/** Any finite iterable but a string. */
export type Many<Row> = (Iterable<Row> | AsyncIterable<Row>) & object;

export function isMany(value: unknown): value is Many<unknown> {
  return isSyncMany(value) || (isObject(value) && Symbol.asyncIterator in value);
}

export function isSyncMany<Row>(value: unknown): value is Iterable<Row> & object {
  return isObject(value) && Symbol.iterator in value;
}

/** Each row is copied as it comes, since a generator may yield one object again and again. */
export function collect<Row>(many: Many<Row>, copy: (row: Row) => Row): Awaitable<Row[]> {
  if (!isSyncMany<Row>(many)) return collectAsync(many, copy);
  const rows = [];
  for (const row of many) rows.push(copy(row));
  return rows;
}

async function collectAsync<Row>(
  many: AsyncIterable<Row>,
  copy: (row: Row) => Row,
): Promise<Row[]> {
  const rows = [];
  for await (const row of many) rows.push(copy(row));
  return rows;
}
