import { describe, DogearError } from '../errors.js';
import { copyBinary, type Binary } from '../state/bytes.js';
import { builtInKindOf, isBinary, setOwn, type PlainObject } from '../state/kind.js';
import { formatPath, MAX_DEPTH, type Key } from '../state/path.js';

/** Stands in for the copy of a typed array or ArrayBuffer. */
export type CopyBinary = typeof copyBinary;

/**
 * Copies a row, and refuses one that would not reach another thread whole. It is several times as
 * fast as the copy of a state, since it works out a path only when it fails.
 */
export function copyRow<Row>(row: Row, binary: CopyBinary = copyBinary, name = 'row'): Row {
  try {
    return copy(row, binary, 0) as Row;
  } catch (error) {
    throw error instanceof Refusal ? error.explain(name) : error;
  }
}

function copy(value: unknown, binary: CopyBinary, depth: number): unknown {
  const kind = builtInKindOf(value);
  if (kind === 'scalar') return value;
  if (depth > MAX_DEPTH) throw new Refusal(value, true);
  if (kind === 'Object') {
    const object: PlainObject = {};
    for (const key of Object.keys(value as PlainObject)) {
      setOwn(object, key, copyChild((value as PlainObject)[key], key, binary, depth));
    }
    return object;
  }
  if (kind === 'Array' || kind === 'Set') {
    if (kind === 'Array' && hasNamedKeys(value as unknown[])) throw new Refusal(value, false);
    const items = [...(value as unknown[])];
    for (let i = 0; i < items.length; i++) items[i] = copyChild(items[i], i, binary, depth);
    return kind === 'Set' ? new Set(items) : items;
  }
  if (kind === 'Map') {
    const entries = [...(value as Map<unknown, unknown>)];
    return new Map(copy(entries, binary, depth) as typeof entries);
  }
  if (kind === 'Date') return new Date((value as Date).getTime());
  if (isBinary(kind)) return binary(value as Binary, kind);
  throw new Refusal(value, false);
}

/** As a match of a regular expression has. Counting values is far cheaper than listing keys. */
function hasNamedKeys(array: unknown[]): boolean {
  if (Object.values(array).length === array.length) return false;
  return Object.keys(array).some((key) => !/^\d+$/.test(key));
}

function copyChild(value: unknown, key: Key, binary: CopyBinary, depth: number): unknown {
  if (typeof value === 'number' || typeof value === 'string') return value;
  try {
    return copy(value, binary, depth + 1);
  } catch (error) {
    if (error instanceof Refusal) error.path.unshift(key);
    throw error;
  }
}

/** Collects the path to a bad value on its way up. */
class Refusal {
  readonly path: Key[] = [];

  constructor(
    readonly value: unknown,
    readonly tooDeep: boolean,
  ) {}

  explain(name: string): DogearError {
    const { path, value } = this;
    const place = formatPath(path, name);
    if (this.tooDeep) {
      const problem = `contains itself, or is nested past ${MAX_DEPTH} levels.`;
      return new DogearError('TOO_DEEP', `${place} ${problem} Store a key or an index.`, { path });
    }
    const kind = builtInKindOf(value);
    const advice =
      kind === 'tensor'
        ? 'Give its dataSync() and shape, and make tensors from the batch.'
        : 'Convert it to scalars, plain objects, arrays, Maps, Sets, Dates or typed arrays.';
    const what = kind === 'Array' ? 'an array with named keys' : describe(value);
    const message = `${place} is ${what}, which cannot cross to another thread whole.`;
    return new DogearError('UNSUPPORTED_VALUE', `${message} ${advice}`, { path });
  }
}
