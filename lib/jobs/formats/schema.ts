/** The types of a job's Parquet columns, as users write them and as checkpoints keep them. */
import type { SchemaElement } from 'hyparquet-writer';
import { describe, quoteWhole, warn } from '../../errors.js';
import { withParts } from '../../options.js';
import { builtInKindOf, formatPath, MAX_DEPTH, type Key } from '../../state/values.js';

const ELEMENTS = {
  boolean: { type: 'BOOLEAN' },
  int32: { type: 'INT32' },
  int64: { type: 'INT64' },
  float32: { type: 'FLOAT' },
  float64: { type: 'DOUBLE' },
  string: { type: 'BYTE_ARRAY', converted_type: 'UTF8' },
  bytes: { type: 'BYTE_ARRAY' },
  timestamp: { type: 'INT64', converted_type: 'TIMESTAMP_MILLIS' },
} as const;

export type Scalar = keyof typeof ELEMENTS;

/**
 * The type of a Parquet column: a scalar's name, a list or a struct. Any value may be null. A
 * `timestamp` is in milliseconds. A value that its column would change, such as 0.1 in a `float32`
 * or 1.5 in an `int64`, is an `INVALID_RESULT`.
 *
 * @example
 * const vector: ColumnType = ['float32'];
 */
export type ColumnType = Scalar | readonly [ColumnType] | Schema;
/**
 * The types of a job's Parquet columns, by name. A column that a result lacks is null.
 *
 * A column that is left out gets its type from the results in the first file. Numbers are
 * `float64`, but a mix of whole numbers and bigints is `int64`. A typed array is a list of
 * `float32`, `float64`, `int32` or `int64`. A `Buffer` or an `ArrayBuffer` is `bytes`.
 *
 * @example
 * schema: { id: 'int64', vector: ['float32'], source: { url: 'string', page: 'int32' } }
 */
export interface Schema {
  readonly [column: string]: ColumnType;
}

/**
 * A type while it is being learnt. It is `null` where no value has been seen, and `'whole'` where
 * all were numbers that both `float64` and `int64` can hold.
 */
export type InferredType = Scalar | 'whole' | null | [InferredType] | Fields;
export type Fields = Map<string, InferredType>;

export const A_SCHEMA = withParts(
  `an object of column types (${Object.keys(ELEMENTS).join(', ')}, [type] or { name: type })`,
  (value) => (builtInKindOf(value) === 'Object' ? faultOfType(value, []) : describe(value)),
);

function faultOfType(type: unknown, path: Key[]): string | undefined {
  if (typeof type === 'string' && Object.hasOwn(ELEMENTS, type)) return undefined;
  const place = formatPath(path, 'schema');
  if (Array.isArray(type) && type.length !== 1) return `a list of ${type.length} at ${place}`;
  if (!Array.isArray(type) && builtInKindOf(type) !== 'Object')
    return `${describe(type)} at ${place}`;
  if (path.length > MAX_DEPTH) return `a type that is nested too deeply at ${place}`;
  for (const [name, child] of Object.entries(type as object)) {
    if (!name.isWellFormed()) return `a name with half of a character in ${place}`;
    const fault = faultOfType(child, [...path, Array.isArray(type) ? 0 : name]);
    if (fault) return fault;
  }
  return undefined;
}

export function toShape(type: ColumnType): InferredType {
  if (typeof type === 'string') return type;
  if (Array.isArray(type)) return [toShape(type[0])];
  return new Map(Object.entries(type).map(([name, child]) => [name, toShape(child)]));
}

export function showShape(shape: InferredType): string {
  if (Array.isArray(shape)) return `[${showShape(shape[0])}]`;
  if (!(shape instanceof Map)) return String(settle(shape));
  const fields = [...shape].map(([name, child]) => `${name}: ${showShape(child)}`);
  return `{ ${fields.join(', ')} }`;
}

/** Whether every value of the shape `part` is one of `whole` too. */
export function covers(whole: InferredType | undefined, part: InferredType): boolean {
  if (whole === undefined) return false;
  if (Array.isArray(part)) return Array.isArray(whole) && covers(whole[0], part[0]);
  if (part === 'whole') return whole === 'float64' || whole === 'int64';
  if (!(part instanceof Map)) return part === null || part === whole;
  return whole instanceof Map && [...part].every(([name, child]) => covers(whole.get(name), child));
}

/** Takes numbers for `float64` unless a bigint has said otherwise, since later ones may be fractions. */
export function settle(shape: InferredType): InferredType {
  if (Array.isArray(shape)) return [settle(shape[0])];
  if (!(shape instanceof Map)) return shape === 'whole' ? 'float64' : shape;
  return new Map([...shape].map(([name, child]) => [name, settle(child)]));
}

/**
 * The columns of a job's files, with those that its schema has gained since, of which it warns.
 * It gives `undefined` if the two differ in the type of a column.
 */
export function widen(columns: Fields, declared: Fields): Fields | undefined {
  if (covers(columns, declared)) return columns;
  const wider = join(columns, declared) as Fields;
  if (!covers(wider, declared)) return undefined;
  const [before, now] = [columns, wider].map((shape) => quoteWhole(showShape(shape)));
  const problem = `The job's earlier files have the columns ${before}, and lack some of ${now}.`;
  const advice = "Read them by name, as with DuckDB's union_by_name or pyarrow's unify_schemas.";
  warn('COLUMNS_ADDED', `${problem} ${advice}`);
  return wider;
}

/** Where the two conflict, the first has its way. */
function join(first: InferredType, second: InferredType): InferredType {
  if (Array.isArray(first) && Array.isArray(second)) return [join(first[0], second[0])];
  if (!(first instanceof Map && second instanceof Map)) return first ?? second;
  const joined = new Map(first);
  for (const [name, child] of second) joined.set(name, join(first.get(name) ?? null, child));
  return joined;
}

/** The path of a column whose type is still open. */
export function findUnknown(shape: InferredType, path: Key[] = []): Key[] | undefined {
  if (typeof shape === 'string') return undefined;
  const children = [...(shape?.entries() ?? [])];
  if (children.length === 0) return path;
  return children.map(([key, child]) => findUnknown(child, [...path, key])).find(Boolean);
}

export function toElements(name: string, shape: InferredType): SchemaElement[] {
  const own = { name, repetition_type: 'OPTIONAL' } as const;
  if (Array.isArray(shape)) {
    return [
      { ...own, converted_type: 'LIST', num_children: 1 },
      { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
      ...toElements('element', shape[0]),
    ];
  }
  if (!(shape instanceof Map)) return [{ ...own, ...ELEMENTS[shape as Scalar] }];
  const children = [...shape].flatMap(([name, child]) => toElements(name, child));
  return [{ ...own, num_children: shape.size }, ...children];
}
