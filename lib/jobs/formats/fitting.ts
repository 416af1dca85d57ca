import { describe } from '../../errors.js';
import {
  builtInKindOf,
  isBinary,
  MAX_DEPTH,
  type Key,
  type Kind,
  type PlainObject,
} from '../../state/values.js';
import { invalidResult } from './format.js';
import { showShape, type Fields, type InferredType, type Scalar } from './schema.js';

/** Each gives the value as its column holds it, or `undefined` if the column would change it. */
const CONVERT: Record<Scalar | 'whole', (value: unknown) => unknown> = {
  whole: (value) => asNumber(value, isWhole),
  boolean: (value) => (typeof value === 'boolean' ? value : undefined),
  int32: (value) => asNumber(value, (number) => (number | 0) === number),
  int64: (value) => {
    if (Number.isSafeInteger(value)) return value;
    return typeof value === 'bigint' && BigInt.asIntN(64, value) === value ? value : undefined;
  },
  float32: (value) => asNumber(value, (number) => Object.is(Math.fround(number), number)),
  float64: (value) => asNumber(value, () => true),
  string: (value) => (typeof value === 'string' && value.isWellFormed() ? value : undefined),
  bytes: (value) => {
    if (value instanceof ArrayBuffer) return new Uint8Array(value.slice(0));
    return value instanceof Uint8Array ? new Uint8Array(value) : undefined;
  },
  timestamp: (value) =>
    value instanceof Date && !Number.isNaN(value.getTime()) ? new Date(value) : undefined,
};

const SCALARS: Partial<Record<string, Scalar>> = {
  boolean: 'boolean',
  bigint: 'int64',
  string: 'string',
  Date: 'timestamp',
  Buffer: 'bytes',
  ArrayBuffer: 'bytes',
};

/** Rows inherit no names from it, and stay in V8's fast layout, as those with no prototype do not. */
const NO_NAMES = Object.create(null);

/** Copies results into the form that their columns have, and refuses what these would alter. */
export class Fitting {
  /** About how much memory the copies take. */
  bytes = 0;
  readonly #path: Key[] = [];
  /** Each takes back one thing that was learnt. */
  readonly #undo: (() => void)[] = [];

  /** With `mayLearn`, it fills in the columns and types that `columns` lacks. */
  constructor(
    readonly columns: Fields,
    readonly mayLearn: boolean,
  ) {}

  /** If it throws, `columns` are as they were. */
  rows(rows: readonly unknown[]): PlainObject[] {
    try {
      return Array.from(rows, (row, index) => this.#row(row, index));
    } catch (error) {
      for (const undo of this.#undo.reverse()) undo();
      throw error;
    }
  }

  #row(row: unknown, index: number): PlainObject {
    if (builtInKindOf(row) === 'Object') return this.#fit(index, row, this.columns) as PlainObject;
    throw invalidResult([index], `is ${describe(row)}. Parquet needs a plain object of columns.`);
  }

  #fit(key: Key, value: unknown, shape: InferredType): unknown {
    this.bytes += 8 + (typeof value === 'string' ? value.length : 0);
    if (value === null || value === undefined) return null;
    if (this.#path.push(key) > MAX_DEPTH) {
      throw invalidResult(this.#path.slice(0, 4), 'contains itself, or is nested too deeply.');
    }
    const fitted = this.#convert(value, shape);
    if (fitted === undefined) throw this.#misfit(value, shape);
    if (fitted instanceof Uint8Array) this.bytes += fitted.length;
    this.#path.pop();
    return fitted;
  }

  #convert(value: unknown, shape: InferredType): unknown {
    if (typeof shape === 'string') return CONVERT[shape](value);
    const kind = builtInKindOf(value);
    if (shape instanceof Map) return kind === 'Object' ? this.#struct(value, shape) : undefined;
    const isList = kind === 'Array' || (isBinary(kind) && kind !== 'ArrayBuffer');
    return shape && isList ? this.#list(value as unknown[], shape) : undefined;
  }

  #list(items: unknown[], shape: [InferredType]): unknown[] {
    const list = [];
    for (let i = 0; i < items.length; i++) {
      const [known] = shape;
      if (this.#isOpen(known) && (shape[0] = refine(known, items[i])) !== known) {
        this.#undo.push(() => (shape[0] = known));
      }
      list.push(this.#fit(i, items[i], shape[0]));
    }
    return list;
  }

  #struct(object: unknown, fields: Fields): PlainObject {
    const struct: PlainObject = Object.create(NO_NAMES);
    for (const name of Object.keys(object as PlainObject)) {
      const value = (object as PlainObject)[name];
      const known = fields.get(name);
      const mayChange = value !== undefined && this.#isOpen(known ?? null);
      const shape = mayChange ? this.#learn(fields, name, known, value) : (known ?? null);
      struct[name] = this.#fit(name, value, shape);
    }
    return struct;
  }

  #isOpen(shape: InferredType): boolean {
    return shape === 'whole' || (shape === null && this.mayLearn);
  }

  #learn(
    fields: Fields,
    name: string,
    known: InferredType | undefined,
    value: unknown,
  ): InferredType {
    const shape = refine(known ?? null, value);
    if (shape === known) return shape;
    if (!name.isWellFormed()) {
      const problem = 'has half of a character in its name, which Parquet cannot hold.';
      throw invalidResult([...this.#path, name], `${problem} Call toWellFormed() on the name.`);
    }
    fields.set(name, shape);
    this.#undo.push(() => (known === undefined ? fields.delete(name) : fields.set(name, known)));
    return shape;
  }

  #misfit(value: unknown, shape: InferredType): Error {
    const found = `is ${typeof value === 'bigint' ? `${value}n` : describe(value)}`;
    const reason = shape
      ? `a column of the type ${showShape(shape)} cannot hold exactly. Convert it, or start afresh with the right type in the option schema`
      : guess(value)
        ? 'the first file has no column for. Declare it in the option schema, and run the job again'
        : 'Parquet cannot hold. Convert it';
    return invalidResult(this.#path, `${found}, which ${reason}.`);
  }
}

/** The type of a column, once it has also had this value. */
function refine(known: InferredType, value: unknown): InferredType {
  if (known !== 'whole') return known ?? guess(value);
  if (CONVERT.whole(value) !== undefined) return known;
  return typeof value === 'bigint' ? 'int64' : typeof value === 'number' ? 'float64' : known;
}

function isWhole(number: number): boolean {
  return Number.isSafeInteger(number) && !Object.is(number, -0);
}

function guess(value: unknown): InferredType {
  if (typeof value === 'number') return isWhole(value) ? 'whole' : 'float64';
  const kind = builtInKindOf(value);
  const scalar = SCALARS[kind === 'scalar' ? typeof value : kind];
  if (scalar) return scalar;
  if (kind === 'Object') return new Map();
  if (kind === 'Array') return [null];
  return isBinary(kind) ? [itemOf(kind)] : null;
}

function itemOf(typedArray: Kind): Scalar {
  if (typedArray.startsWith('Float')) return typedArray === 'Float64Array' ? 'float64' : 'float32';
  return /^(Big|Uint32)/.test(typedArray) ? 'int64' : 'int32';
}

function asNumber(value: unknown, fits: (number: number) => boolean): number | undefined {
  const isExact = typeof value === 'bigint' && Number.isSafeInteger(Number(value));
  const number = isExact ? Number(value) : value;
  return typeof number === 'number' && fits(number) ? number : undefined;
}
