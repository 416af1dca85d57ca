import { describe, DogearError, type ErrorCode } from '../errors.js';
import {
  builtInKindOf,
  copyBinary,
  formatPath,
  isBinary,
  MAX_DEPTH,
  setOwn,
  SizeGuard,
  untracked,
  type Binary,
  type Key,
  type PlainObject,
} from '../state/values.js';

/** Stands in for the copy of a typed array or ArrayBuffer. A message's also has its `joints`. */
export type CopyBinary = typeof copyBinary & { joints?: object[] };

/** How deep a JSON row may be. It is more than any walk by recursion has the stack for. */
export const MAX_JSON_DEPTH = 10_000;

/**
 * Copies a row, and refuses one that would not reach another thread whole. It is several times as
 * fast as the copy of a state, since it works out a path only when it fails.
 *
 * With `joints`, plain objects and arrays may go on past `MAX_DEPTH`. Some of their copies are added
 * to it, deepest first. A structured clone that meets those first needs little stack for the row.
 */
export function copyRow<Row>(
  row: Row,
  binary: CopyBinary = copyBinary,
  name = 'row',
  joints = binary.joints,
): Row {
  if (typeof row === 'number' || typeof row === 'string') return row;
  try {
    return new RowCopier(row, binary, joints).copy(row, 0) as Row;
  } catch (error) {
    throw error instanceof Refusal ? error.explain(name) : error;
  }
}

class RowCopier {
  readonly #guard: SizeGuard;
  /** The containers that lie past `MAX_DEPTH`. */
  #deep: Set<unknown> | undefined;

  constructor(
    row: unknown,
    private readonly binary: CopyBinary,
    private readonly joints?: object[],
  ) {
    this.#guard = new SizeGuard(row);
  }

  copy(value: unknown, depth: number): unknown {
    const kind = builtInKindOf(value);
    if (kind === 'scalar') return value;
    if (depth > MAX_DEPTH) return this.#copyDeep(value);
    if (kind === 'Object') return this.#copyObject(untracked(value as PlainObject), depth);
    if (kind === 'Array') return this.#copyArray(untracked(value as unknown[]), depth);
    if (kind === 'Set' || kind === 'Map') {
      const collection = untracked(value as Set<unknown>);
      this.#count(collection, collection.size);
      const items = this.#copyItems([...collection], depth);
      return kind === 'Set' ? new Set(items) : new Map(items as [unknown, unknown][]);
    }
    if (kind === 'Date') return new Date((value as Date).getTime());
    if (isBinary(kind)) return this.binary(value as Binary, kind);
    throw unsupported(describe(value), kind === 'tensor');
  }

  #copyObject(given: PlainObject, depth: number): PlainObject {
    const keys = Object.keys(given);
    this.#count(given, keys.length);
    const object: PlainObject = {};
    for (const key of keys) setOwn(object, key, this.#copyChild(given[key], key, depth));
    return object;
  }

  #copyArray(given: unknown[], depth: number): unknown[] {
    return this.#copyItems(this.#spread(given), depth);
  }

  #copyItems(items: unknown[], depth: number): unknown[] {
    for (let i = 0; i < items.length; i++) items[i] = this.#copyChild(items[i], i, depth);
    return items;
  }

  #copyChild(value: unknown, key: Key, depth: number): unknown {
    if (typeof value === 'number' || typeof value === 'string') return value;
    try {
      return this.copy(value, depth + 1);
    } catch (error) {
      if (error instanceof Refusal) error.path.unshift(key);
      throw error;
    }
  }

  /** Goes level by level, since the stack would not last. It takes only what JSON can hold. */
  #copyDeep(top: unknown): unknown {
    const seen = (this.#deep ??= new Set());
    const copyLevel = (value: unknown, depth: number): PlainObject => {
      const kind = builtInKindOf(value);
      const isTree = (kind === 'Object' || kind === 'Array') && !seen.has(value);
      // A stage may have put a row of the greatest depth in another.
      const fits = depth <= MAX_JSON_DEPTH + MAX_DEPTH;
      if (!this.joints || !isTree || !fits) throw new Refusal('TOO_DEEP', TOO_DEEP);
      seen.add(value);
      const given = untracked(value as PlainObject);
      if (!Array.isArray(given)) return Object.fromEntries(Object.entries(given));
      return this.#spread(given) as unknown as PlainObject;
    };
    const root = copyLevel(top, MAX_DEPTH + 1);
    const joints: object[][] = [];
    for (let level = [root], depth = MAX_DEPTH + 1; level.length > 0; depth++) {
      if (depth % MAX_DEPTH === 1) joints.unshift(level);
      level = level.flatMap((parent) =>
        Object.keys(parent)
          .filter((key) => builtInKindOf(parent[key]) !== 'scalar')
          .map((key) => {
            const child = copyLevel(parent[key], depth + 1);
            setOwn(parent, key, child);
            return child;
          }),
      );
    }
    for (const joint of joints.flat()) this.joints?.push(joint);
    return root;
  }

  #spread(given: unknown[]): unknown[] {
    this.#count(given, given.length);
    if (hasNamedKeys(given)) throw unsupported('an array with named keys');
    return [...given];
  }

  #count(container: object, size: number): void {
    const problem = this.#guard.check(container, size);
    if (problem) throw new Refusal('TOO_LARGE', problem);
  }
}

/** As a match of a regular expression has. Counting values is far cheaper than listing keys. */
function hasNamedKeys(array: unknown[]): boolean {
  if (Object.values(array).length === array.length) return false;
  return Object.keys(array).some((key) => !/^\d+$/.test(key));
}

const TOO_DEEP = `contains itself, or is nested past ${MAX_DEPTH} levels. Store a key or an index.`;

function unsupported(what: string, isTensor = false): Refusal {
  const advice = isTensor
    ? 'Give its dataSync() and shape, and make tensors from the batch.'
    : 'Convert it to scalars, plain objects, arrays, Maps, Sets, Dates or typed arrays.';
  const problem = `is ${what}, which cannot cross to another thread whole.`;
  return new Refusal('UNSUPPORTED_VALUE', `${problem} ${advice}`);
}

/** Collects the path to a bad value on its way up. */
class Refusal {
  readonly path: Key[] = [];

  constructor(
    readonly code: ErrorCode,
    readonly problem: string,
  ) {}

  explain(name: string): DogearError {
    const { code, problem, path } = this;
    return new DogearError(code, `${formatPath(path, name)} ${problem}`, { path });
  }
}
