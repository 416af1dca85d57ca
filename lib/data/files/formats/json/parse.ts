import { quote } from '../../../../errors.js';
import { MAX_DEPTH, setOwn, type PlainObject } from '../../../../state/values.js';
import { MAX_JSON_DEPTH } from '../../../row.js';

export interface JsonRules {
  /** Makes the value of an integer that a number cannot hold, from its digits. */
  fromDigits(digits: string): unknown;
  /** Whether `NaN`, `Infinity` and `-Infinity` are values, as Python writes them. */
  nonFinite: boolean;
}

/** A pattern for a whole string would overflow the stack on one with millions of escapes. */
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*|NaN|-?Infinity/g;
const NON_FINITE = /NaN|Infinity/;
/** Parsing more brackets than this could fill a small heap, so they are counted first. */
const LONG_TEXT = 2 ** 17;
const TOO_DEEP = `is nested past ${MAX_JSON_DEPTH} levels.`;

/** As `JSON.parse`, but it rounds no integer. An error's message follows the words "the row". */
export function parseJson(text: string, rules: JsonRules): unknown {
  if (text.length > LONG_TEXT && isTooDeep(text)) throw new Error(TOO_DEEP);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (!NON_FINITE.test(text)) throw notJson(text, error);
    return parseNonFinite(text, rules);
  }
  if (!mayHoldHugeNumber(value, 0)) return value;
  if (isTooDeep(text)) throw new Error(TOO_DEEP);
  // Node 20 does not show a reviver the source, so parse again with those integers in quotes.
  return restore(value, parseQuoted(text), rules);
}

/** Whether some list or object lies deeper than in any row that can cross to another thread. */
export function isTooDeep(json: string): boolean {
  if (json.length <= MAX_JSON_DEPTH) return false;
  for (let at = 0, depth = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_JSON_DEPTH) return true;
  }
  return false;
}

function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end > 0; end = json.indexOf('"', end + 1)) {
    let before = end;
    while (json[before - 1] === '\\') before--;
    if ((end - before) % 2 === 0) return end;
  }
  return json.length;
}

function parseNonFinite(text: string, rules: JsonRules): unknown {
  let value: unknown;
  let quoted: unknown;
  try {
    // Padding keeps the places in an error right.
    const zero = (token: string): string =>
      NON_FINITE.test(token) ? '0'.padEnd(token.length) : token;
    value = JSON.parse(replaceNumbers(text, zero));
    quoted = parseQuoted(text);
  } catch (error) {
    throw notJson(text, error);
  }
  if (!rules.nonFinite) {
    throw new Error(`has NaN or Infinity, which the option nonFinite: true reads: ${quote(text)}.`);
  }
  if (isTooDeep(text)) throw new Error(TOO_DEEP);
  return restore(value, quoted, rules);
}

function notJson(text: string, error: unknown): Error {
  if (isTooDeep(text)) return new Error(TOO_DEEP);
  return new Error(`is not JSON (${quote((error as Error).message)}): ${quote(text)}.`);
}

/** Parses with strings in place of the numbers that `JSON.parse` would round or refuse. */
function parseQuoted(json: string): unknown {
  const needsQuotes = (token: string): boolean =>
    /^-?\d+$/.test(token) ? !Number.isSafeInteger(Number(token)) : NON_FINITE.test(token);
  return JSON.parse(replaceNumbers(json, (token) => (needsQuotes(token) ? `"${token}"` : token)));
}

function replaceNumbers(json: string, replace: (token: string) => string): string {
  let inString = false;
  return json.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' ? token : replace(token);
  });
}

/**
 * Looking at the values costs far less than searching the text, which is mostly strings. It gives
 * up on deep ones, for which the stack may not last.
 */
function mayHoldHugeNumber(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return false;
  if (depth > MAX_DEPTH) return true;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (mayHoldHugeNumber(value[i], depth + 1)) return true;
  } else {
    for (const key in value) {
      if (mayHoldHugeNumber((value as PlainObject)[key], depth + 1)) return true;
    }
  }
  return false;
}

/** Puts the exact numbers in. It keeps a list of what is left to do, since a row may be deep. */
function restore(rounded: unknown, quoted: unknown, rules: JsonRules): unknown {
  const holder = { row: rounded };
  const pending: [PlainObject, PlainObject][] = [[holder, { row: quoted }]];
  for (const [parent, twin] of pending) {
    for (const [key, child] of Object.entries(parent)) {
      const exact = twin[key];
      if (typeof child === 'number' && typeof exact === 'string') {
        setOwn(parent, key, NON_FINITE.test(exact) ? Number(exact) : rules.fromDigits(exact));
      } else if (typeof child === 'object' && child !== null) {
        pending.push([child as PlainObject, exact as PlainObject]);
      }
    }
  }
  return holder.row;
}
