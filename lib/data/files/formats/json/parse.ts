import { quote } from '../../../../errors.js';
import { setOwn, type PlainObject } from '../../../../state/kind.js';

/** Makes the value of an integer that a number cannot hold, from its digits. */
export type FromDigits = (digits: string) => unknown;

/** A pattern for a whole string would overflow the stack on one with millions of escapes. */
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

/** As `JSON.parse`, but it rounds no integer. */
export function parseJson(text: string, fromDigits: FromDigits): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`is not JSON (${quote((error as Error).message)}): ${quote(text)}.`);
  }
  if (!holdsHugeNumber(value)) return value;
  // Node 20 does not show a reviver the source, so parse again with those integers in quotes.
  return restore(value, JSON.parse(quoteHugeIntegers(text)), fromDigits);
}

function quoteHugeIntegers(json: string): string {
  let inString = false;
  return json.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    const isHuge = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isHuge ? `"${token}"` : token;
  });
}

/** Looking at the values costs far less than searching the text, which is mostly strings. */
function holdsHugeNumber(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (holdsHugeNumber(value[i])) return true;
  } else {
    for (const key in value) if (holdsHugeNumber((value as PlainObject)[key])) return true;
  }
  return false;
}

function restore(rounded: unknown, quoted: unknown, fromDigits: FromDigits): unknown {
  if (typeof rounded === 'number' && typeof quoted === 'string') return fromDigits(quoted);
  if (typeof rounded !== 'object' || rounded === null) return rounded;
  for (const [key, child] of Object.entries(rounded)) {
    setOwn(rounded as PlainObject, key, restore(child, (quoted as PlainObject)[key], fromDigits));
  }
  return rounded;
}
