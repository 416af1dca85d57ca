/** Writes JSON in pieces, since that of a large state is longer than a string can be. */
import { isObject } from '../state/values.js';

/** About how much goes into a piece. It is a multiple of 3, so that pieces of base64 join up. */
const PIECE = 3 * 2 ** 14;

/**
 * The text of `JSON.stringify(value, null, 2)` and a line break, for plain data. A `Buffer` is spelt
 * in base64. No piece ends inside a character.
 */
export function* jsonText(value: unknown): Generator<string> {
  let text = '';
  for (const part of partsOf(value, '\n')) {
    text += part;
    if (text.length < PIECE) continue;
    yield text;
    text = '';
  }
  yield `${text}\n`;
}

function partsOf(value: unknown, newline: string): Iterable<string> {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return partsOfString(value);
  if (Array.isArray(value)) return partsOfArray(value, newline);
  return isObject(value) ? partsOfObject(value, newline) : [JSON.stringify(value ?? null)];
}

/** A surrogate pair that a slice parts is spelt as two escapes, which mean the same. */
function* partsOfString(value: string | Buffer): Generator<string> {
  yield '"';
  for (let at = 0; at < value.length; at += PIECE) {
    yield typeof value === 'string'
      ? JSON.stringify(value.slice(at, at + PIECE)).slice(1, -1)
      : value.toString('base64', at, at + PIECE);
  }
  yield '"';
}

function* partsOfArray(items: unknown[], newline: string): Generator<string> {
  const inner = `${newline}  `;
  let text = '[';
  for (const [index, item] of items.entries()) {
    text += index > 0 ? `,${inner}` : inner;
    // Most of a large state is numbers, which are spared a trip through every generator above.
    if (typeof item === 'number' && text.length < PIECE) text += JSON.stringify(item);
    else {
      yield text;
      yield* partsOf(item, inner);
      text = '';
    }
  }
  yield items.length > 0 ? `${text}${newline}]` : '[]';
}

function* partsOfObject(object: object, newline: string): Generator<string> {
  const inner = `${newline}  `;
  const entries = Object.entries(object).filter(([, child]) => child !== undefined);
  for (const [index, [key, child]] of entries.entries()) {
    yield `${index > 0 ? ',' : '{'}${inner}`;
    yield* partsOfString(key);
    yield ': ';
    yield* partsOf(child, inner);
  }
  yield entries.length > 0 ? `${newline}}` : '{}';
}
