import { describe } from '../../errors.js';
import { builtInKindOf, isBinary, isObject, type PlainObject } from '../../state/kind.js';
import { MAX_DEPTH, type Key } from '../../state/path.js';
import { invalidResult, type Format } from './format.js';

/** Gives the JSON for a value that has none, or throws. */
type StandIn = (value: unknown, path: Key[]) => string;

export const RESULT_LINES = lines((value, path) => {
  const advice =
    value instanceof Promise
      ? 'Await it, as with Promise.all.'
      : 'Convert it to scalars, plain objects, arrays, typed arrays or Dates.';
  throw invalidResult(path, `is ${describe(value)}, which JSON cannot hold. ${advice}`);
});

/** A failed row is written whatever it holds. */
export const FAILURE_LINES = lines(function standIn(value, path): string {
  if (value instanceof ArrayBuffer) return toJson(new Uint8Array(value), path, standIn);
  if (value instanceof Map || value instanceof Set) return toJson([...value], path, standIn);
  return value === undefined ? 'null' : JSON.stringify(String(value));
});

function lines(standIn: StandIn): Format<Uint8Array> {
  return {
    encode(rows) {
      let text = '';
      for (let i = 0; i < rows.length; i++) {
        text += `${isPlain(rows[i], 0) ? JSON.stringify(rows[i]) : toJson(rows[i], [i], standIn)}\n`;
      }
      const data = Buffer.from(text);
      return { data, bytes: data.length };
    },
    toFile: (pieces) => Buffer.concat(pieces),
  };
}

function toJson(value: unknown, path: Key[], standIn: StandIn): string {
  if (path.length > 2 * MAX_DEPTH) {
    throw invalidResult(path.slice(0, 4), 'contains itself, or is nested too deeply. Flatten it.');
  }
  const child = (key: Key, item: unknown): string => {
    path.push(key);
    const json = toJson(item, path, standIn);
    path.pop();
    return json;
  };
  const kind = builtInKindOf(value);
  if (typeof value === 'bigint') return String(value);
  if (Object.is(value, -0)) return '-0.0';
  if (kind === 'scalar' && isPlain(value, 0)) return JSON.stringify(value);
  if (kind === 'Array' || (isBinary(kind) && kind !== 'ArrayBuffer')) {
    const items = Array.from(value as unknown[]);
    if (isPlain(items, MAX_DEPTH)) return JSON.stringify(items);
    return `[${items.map((item, index) => child(index, item)).join()}]`;
  }
  const { toJSON } = isObject(value) ? (value as PlainObject) : ({} as PlainObject);
  if (typeof toJSON === 'function' && !(kind === 'Date' && Number.isNaN(Number(value)))) {
    return child('toJSON()', toJSON.call(value));
  }
  if (kind !== 'Object') return standIn(value, path);
  const members = Object.entries(value as PlainObject).filter(([, item]) => item !== undefined);
  return `{${members.map(([key, item]) => `${JSON.stringify(key)}:${child(key, item)}`).join()}}`;
}

/** Whether `JSON.stringify`, which is several times as fast as `toJson`, would lose nothing. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  const kind = depth > MAX_DEPTH ? 'unsupported' : builtInKindOf(value);
  if (kind === 'Array') {
    for (const item of value as unknown[]) if (!isPlain(item, depth + 1)) return false;
  } else if (kind === 'Object') {
    for (const key in value as PlainObject) {
      if (!isPlain((value as PlainObject)[key], depth + 1)) return false;
    }
  }
  return kind === 'Array' || kind === 'Object';
}
