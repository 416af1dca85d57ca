import { DogearError, quoteWhole } from '../../../errors.js';

const MOST_BYTES = 2 ** 30;

/** Refuses a file that is too large to be given as the bytes of a row. */
export function checkSize(location: string, size: number): void {
  if (size <= MOST_BYTES) return;
  const problem = `${quoteWhole(location)} has ${size} bytes, and a row takes a file of up to 1 GiB.`;
  throw new DogearError(
    'ROW_TOO_LARGE',
    `${problem} Split it, or read it in parts with sharded().`,
  );
}
