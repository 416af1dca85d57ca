import { DogearError, quote, type ErrorCode } from '../errors.js';
import { describeHoles, isHugeAndSparse, SizeGuard } from './limits.js';

/**
 * The keys that lead from the top of a state to one of its leaves.
 *
 * @example
 * const path: Path = ['shards', 'train-007']; // state.shards['train-007']
 */
export type Path = readonly string[];

/** One step into a container: an object's key, or a position in an array, Map or Set. */
export type Key = string | number;

export const MAX_DEPTH = 256;

export function sharedLength(a: Path, b: Path): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Writes a path as code would, such as `state.buffer[3]["file name"]`. */
export function formatPath(keys: readonly Key[], root = 'state'): string {
  const steps = keys.map((key) => {
    if (typeof key === 'number') return `[${key}]`;
    return /^[a-z_$][\w$]{0,79}$/i.test(key) ? `.${key}` : `[${quote(key)}]`;
  });
  if (steps.length > 16) steps.splice(8, steps.length - 16, '…');
  return root + steps.join('');
}

/** Where a walk through a state stands. It stops cycles, runaway nesting and runaway size. */
export class Trail {
  readonly #keys: Key[];
  readonly #containers: object[] = [];
  readonly #guard = new SizeGuard();

  constructor(start: Path = []) {
    this.#keys = start.slice();
  }

  /** The keys so far. They are a `Path` until the walk enters a leaf. */
  get path(): Path {
    return this.#keys.slice() as Path;
  }

  enter(container: object): void {
    if (this.#containers.includes(container)) {
      throw this.error('CYCLE', 'refers to a value that contains it. Store a key or an index.');
    }
    if (this.#keys.length >= MAX_DEPTH) {
      throw this.error('TOO_DEEP', `is nested past ${MAX_DEPTH} levels. Keep it in a list.`);
    }
    if (isHugeAndSparse(container)) throw this.error('TOO_LARGE', describeHoles(container));
    this.#containers.push(container);
    this.#keys.push(0);
  }

  /** Notes a container that is about to be entered and copied, with the number of its children. */
  count(container: object, size: number): void {
    const problem = this.#guard.check(container, size, this.#containers[0] ?? container);
    if (problem) throw this.error('TOO_LARGE', problem);
  }

  /** Moves to a child of the container last entered. */
  at(key: Key): this {
    this.#keys[this.#keys.length - 1] = key;
    return this;
  }

  leave(): void {
    this.#containers.pop();
    this.#keys.pop();
  }

  error(code: ErrorCode, problem: string, cause?: unknown): DogearError {
    const details = cause === undefined ? { path: this.path } : { path: this.path, cause };
    return new DogearError(code, `${formatPath(this.#keys)} ${problem}`, details);
  }
}
