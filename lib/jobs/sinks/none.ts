import { isMap, isSet } from 'node:util/types';
import { DogearError } from '../../errors.js';
import type { RowChunk } from '../formats/format.js';
import type { ResultFormat } from './output.js';

const NOTHING: RowChunk = { data: undefined, bytes: 0 };
const NO_BYTES = new Uint8Array();

/** The format of a job whose calls do the writing. Its pieces are empty, so no file is staged. */
export const NO_RESULTS: ResultFormat = {
  isStored: false,
  encode: checkIsDone,
  toFile: () => NO_BYTES,
  toLog: () => NO_BYTES,
  fromLog: () => NOTHING,
};

/** The value is of no use, but it may show that the work is still to be done. */
function checkIsDone(value: unknown): RowChunk {
  const isLazy = hasMethod(value, 'next');
  const items = Array.isArray(value) || isSet(value) || isMap(value) ? [...value.values()] : [];
  // A query builder is no promise, but it has `then`, and does nothing until that is called.
  if (!isLazy && !items.some((item) => hasMethod(item, 'then'))) return NOTHING;
  const problem = `A call returned ${isLazy ? 'an iterator' : 'promises'}, so its work is not done.`;
  const advice = isLazy ? 'Make it a plain async function.' : 'Await them, as with Promise.all.';
  throw new DogearError('INVALID_RESULT', `${problem} ${advice}`);
}

function hasMethod(value: unknown, name: string): boolean {
  return typeof (value as Record<string, unknown> | undefined)?.[name] === 'function';
}
