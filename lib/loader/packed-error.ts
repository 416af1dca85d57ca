import { isError } from '../data/origin.js';
import { copyRow } from '../data/row.js';
import { describe, DogearError } from '../errors.js';

/** A thrown value as plain data. A structured clone would drop an error's code, or throw. */
export type PackedError =
  | { value: unknown }
  | {
      name: string;
      message: string;
      stack: string | undefined;
      fields: [string, PackedError][];
      errors: PackedError[] | undefined;
    };

const CLASSES = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];
/** Ends a chain of causes that leads back to itself. */
const MOST_CAUSES = 8;

export function packError(thrown: unknown, depth = 0): PackedError {
  if (!isError(thrown) || depth > MOST_CAUSES) return { value: copyOrDescribe(thrown) };
  const keys = new Set([...Object.keys(thrown), ...['code', 'cause'].filter((k) => k in thrown)]);
  const pack = (value: unknown): PackedError => packError(value, depth + 1);
  return {
    name: String(thrown.name),
    message: String(thrown.message),
    stack: thrown.stack && String(thrown.stack),
    fields: [...keys].map((key) => [key, pack(Reflect.get(thrown, key))]),
    errors: thrown instanceof AggregateError ? thrown.errors.map(pack) : undefined,
  };
}

/** An error of a user's own class comes back as an `Error` with that name. */
export function unpackError(packed: PackedError): unknown {
  if ('value' in packed) return packed.value;
  const { name, message, stack, fields, errors } = packed;
  let error: Error;
  if (errors) error = new AggregateError(errors.map(unpackError), message);
  else if (name === 'DogearError') error = new DogearError('DATASET_FAILED', message);
  else error = new (CLASSES.find((known) => known.name === name) ?? Error)(message);
  if (error.name !== name) error.name = name;
  error.stack = stack;
  for (const [key, value] of fields) {
    const field = { value: unpackError(value), enumerable: key !== 'cause' };
    Object.defineProperty(error, key, { ...field, writable: true, configurable: true });
  }
  return error;
}

function copyOrDescribe(value: unknown): unknown {
  try {
    return copyRow(value);
  } catch {
    return describe(value);
  }
}
