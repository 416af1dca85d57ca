import { constants } from 'node:buffer';
import { DogearError, quoteWhole } from '../errors.js';

/** Room for a value that is being read. */
export function allocate(key: string, length: number): Uint8Array {
  if (length <= constants.MAX_LENGTH) return new Uint8Array(length);
  throw new DogearError(
    'STORAGE_UNSUPPORTED',
    `An array holds at most ${constants.MAX_LENGTH} bytes, and ${length} were asked of ` +
      `${quoteWhole(key)}. Read it in ranges.`,
  );
}
