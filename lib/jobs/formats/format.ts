import { describe, DogearError } from '../../errors.js';
import {
  builtInKindOf,
  childrenOf,
  formatPath,
  isContainer,
  isObject,
  MAX_DEPTH,
  SizeGuard,
  type Key,
  type PlainObject,
} from '../../state/values.js';
import type { Fields } from './schema.js';

/** Some rows on their way into a file. It shares nothing with them. */
export interface RowChunk<Data = unknown> {
  data: Data;
  /** About how much memory it takes. */
  bytes: number;
}

export interface OutputFormat<Data = unknown> {
  /** Those that all its files have, if it has columns and they are settled. */
  readonly columns?: Fields;
  /** Throws for a value that a file could not hold. */
  encode(rows: readonly unknown[]): RowChunk<Data>;
  toFile(pieces: Data[]): Uint8Array | Promise<Uint8Array>;
}

/** `path` starts at the array that `process` returned. */
export function invalidResult(path: readonly Key[], problem: string): DogearError {
  const message = `In what process returned, ${formatPath(path, 'results')} ${problem}`;
  return new DogearError('INVALID_RESULT', message, { path: [...path] });
}

/** Refuses what is no list of results, and one that would take gigabytes once it is written out. */
export function asList(results: unknown): unknown[] {
  if (!Array.isArray(results)) {
    const problem = `Expected an array of results from process; found ${describe(results)}.`;
    throw new DogearError('INVALID_RESULT', `${problem} Return [] for none, or leave output out.`);
  }
  const guard = new SizeGuard(results);
  // It gives up at a cycle, which the format reports with its path.
  const visit = (value: object, depth: number, path: Key[]): boolean => {
    const kind = builtInKindOf(value);
    if (!isContainer(kind)) return true;
    const children = childrenOf(value, kind);
    const problem = guard.check(value, children.length);
    if (problem) throw invalidResult(path, depth > 1 ? `holds a value that ${problem}` : problem);
    if (depth > 2 * MAX_DEPTH) return false;
    for (let i = 0; i < children.length; i++) {
      const child = children[i];
      if (isObject(child) && !isFlat(child) && !visit(child, depth + 1, depth === 0 ? [i] : path))
        return false;
    }
    return true;
  };
  visit(results, 0, []);
  return results;
}

/** Whether it is the usual row or result, a plain object with no object in it, which has fast paths. */
export function isFlat(value: object): boolean {
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) if (isObject((value as PlainObject)[key])) return false;
  return true;
}
