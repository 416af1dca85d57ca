import {
  isBinary,
  kindOf,
  MARK,
  type Binary,
  type HostTensor,
  type PlainObject,
} from '../state/values.js';

/**
 * A state as JSON. What JSON lacks becomes an object that names its type under `$dogear`, a key
 * that no state has. `ofBinary` gives the other fields for binary data.
 */
export function toJson(value: unknown, ofBinary: (binary: Binary) => object): unknown {
  const convert = (child: unknown): unknown => toJson(child, ofBinary);
  const kind = kindOf(value);
  if (isBinary(kind)) return { [MARK]: kind, ...ofBinary(value as Binary) };
  switch (kind) {
    case 'Object': {
      const entries = Object.entries(value as PlainObject);
      return Object.fromEntries(entries.map(([key, child]) => [key, convert(child)]));
    }
    case 'Array':
      return (value as unknown[]).map(convert);
    case 'Set':
    case 'Map':
      return { [MARK]: kind, value: [...(value as Iterable<unknown>)].map(convert) };
    case 'Date':
      return { [MARK]: kind, value: (value as Date).toJSON() };
    case 'tensor': {
      const { data, ...rest } = value as HostTensor;
      return { ...rest, ...(Array.isArray(data) ? { value: convert(data) } : ofBinary(data)) };
    }
  }
  if (value === undefined) return { [MARK]: 'undefined' };
  if (Object.is(value, -0)) return { [MARK]: 'number', value: '-0' };
  const fits = typeof value === 'number' ? Number.isFinite(value) : typeof value !== 'bigint';
  return fits ? value : { [MARK]: typeof value, value: String(value) };
}
