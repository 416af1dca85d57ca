import { DogearError } from '../../errors.js';
import { formatPath, type Key } from '../../state/path.js';
import type { Fields } from './schema.js';

/** Some rows on their way into a file. It shares nothing with them. */
export interface Piece<Data = unknown> {
  data: Data;
  /** About how much memory it takes. */
  bytes: number;
}

export interface Format<Data = unknown> {
  /** Those that all its files have, if it has columns and they are settled. */
  readonly columns?: Fields;
  /** Throws for a value that a file could not hold. */
  encode(rows: readonly unknown[]): Piece<Data>;
  toFile(pieces: Data[]): Uint8Array | Promise<Uint8Array>;
}

/** `path` starts at the array that `process` returned. */
export function invalidResult(path: readonly Key[], problem: string): DogearError {
  const message = `In what process returned, ${formatPath(path, 'results')} ${problem}`;
  return new DogearError('INVALID_RESULT', message, { path: [...path] });
}
