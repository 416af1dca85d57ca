import { describe, quote, warn } from '../../errors.js';
import {
  builtInKindOf,
  isBinary,
  isObject,
  MAX_DEPTH,
  type Key,
  type PlainObject,
} from '../../state/values.js';
import { asList, invalidResult, type OutputFormat, type RowChunk } from './format.js';

/** Gives the JSON for a value that has none, or throws. */
type StandIn = (value: unknown, path: Key[]) => string;

/** How JSON spells half of a surrogate pair. It leaves a whole pair as it is. */
const LONE_SURROGATE = /(?<!\\)(?:\\\\)*\\ud[89a-f]/;

/** One for each run of a job, since it warns only once. It takes whatever a call returned. */
export function resultLines(): OutputFormat<Uint8Array> & {
  encode(results: unknown): RowChunk<Uint8Array>;
} {
  const toChunk = chunker('A result');
  const refuse: StandIn = (value, path) => {
    const advice =
      value instanceof Promise
        ? 'Await it, as with Promise.all.'
        : 'Convert it to scalars, plain objects, arrays, typed arrays or Dates.';
    throw invalidResult(path, `is ${describe(value)}, which JSON cannot hold. ${advice}`);
  };
  return {
    encode: (results) => toChunk(flatLines(results) ?? lines(asList(results), refuse)),
    toFile: (pieces) => Buffer.concat(pieces),
  };
}

/** A failed row is written whatever it holds. */
export function failureLines(): OutputFormat<Uint8Array> {
  const toChunk = chunker('A record in failed/');
  const standIn: StandIn = (value, path) => {
    if (value instanceof ArrayBuffer) return toJson(new Uint8Array(value), path, standIn);
    if (value instanceof Map || value instanceof Set) return toJson([...value], path, standIn);
    return value === undefined ? 'null' : JSON.stringify(String(value));
  };
  return {
    encode: (records) => toChunk(lines(records, standIn)),
    toFile: (pieces) => Buffer.concat(pieces),
  };
}

function lines(rows: readonly unknown[], standIn: StandIn): string {
  let text = '';
  for (let i = 0; i < rows.length; i++) {
    text += `${isPlain(rows[i], 0) ? JSON.stringify(rows[i]) : toJson(rows[i], [i], standIn)}\n`;
  }
  return text;
}

/**
 * A fast path for the usual results, objects of scalars. It looks at each once and lists no keys,
 * which costs a third of the encoding for an object that a spread has made.
 */
function flatLines(results: unknown): string | undefined {
  if (!Array.isArray(results)) return undefined;
  let text = '';
  for (const result of results) {
    if (builtInKindOf(result) !== 'Object' || hasToJson(result)) return undefined;
    if (!Object.values(result).every(isPlainScalar)) return undefined;
    text += `${JSON.stringify(result)}\n`;
  }
  return text;
}

function chunker(what: string): (text: string) => RowChunk<Uint8Array> {
  let hasWarned = false;
  return (text) => {
    hasWarned ||= text.includes('\\ud') && warnOfLoneSurrogate(what, text);
    const data = Buffer.from(text);
    return { data, bytes: data.length };
  };
}

/** Returns whether there was one. It is written as it is, since to replace it would alter data. */
function warnOfLoneSurrogate(what: string, json: string): boolean {
  const at = json.search(LONE_SURROGATE);
  if (at < 0) return false;
  const before = json.slice(Math.max(at - 40, json.lastIndexOf('\n', at) + 1), at);
  const problem = `${what} has half of a character, such as slice() leaves of an emoji, after ${quote(before)}.`;
  const advice =
    'pyarrow and DuckDB refuse the whole file for it. Call toWellFormed() on the string.';
  warn('LONE_SURROGATE', `${problem} ${advice}`);
  return true;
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
  if (isPlainScalar(value)) return JSON.stringify(value);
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
  if (!isObject(value)) return isPlainScalar(value);
  if (hasToJson(value)) return false;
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

/** One that is not enumerable is among no values, yet `JSON.stringify` writes whatever it gives. */
function hasToJson(value: object): boolean {
  return typeof (value as PlainObject).toJSON === 'function';
}

function isPlainScalar(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  return typeof value === 'string' || typeof value === 'boolean' || value === null;
}
