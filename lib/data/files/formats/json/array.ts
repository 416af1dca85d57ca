import { ambiguous, unreadable } from '../../file.js';
import type { FileHead } from '../format.js';
import { countLines, type Framer } from '../../read/frame.js';
import { isTooDeep, parseJson } from './parse.js';

/** Refuses one JSON document, whose lines would be taken for rows or for broken rows. */
export function refuseDocument({ location, units, newline }: FileHead): void {
  const [first, second] = units.trim().split(newline, 2);
  if (first.trim() === '{') {
    const advice = 'Put each row on one line, as `jq -c .` does.';
    throw ambiguous(location, `holds JSON that is spread over several lines. ${advice}`);
  }
  // Such a line is a broken row in any layout, and its error says why.
  if (isTooDeep(first)) return;
  if (first.startsWith('[') && (second === undefined || !isJson(first))) {
    const advice =
      'Set the option layout to "array" to read its items as rows, ' +
      'or to "lines" if each line is a row.';
    throw ambiguous(location, `looks like one JSON array, not one value on each line. ${advice}`);
  }
}

function isJson(text: string): boolean {
  try {
    parseJson(text, { fromDigits: Number, nonFinite: true });
    return true;
  } catch {
    return false;
  }
}

/** Where the array opens. */
export function arrayStart({ location, units }: FileHead): number {
  const start = units.search(/[^ \t\r\n]/);
  if (units[start] === '[') return start;
  throw unreadable(location, 'It does not start with "[", so leave out the option layout.');
}

/** Frames an array's items. Each stretch begins at the bracket or comma before an item. */
export function itemFramer({ location, newline, encoding }: FileHead): Framer {
  return (units, limit, final) => {
    const starts: number[] = [];
    const ends: number[] = [];
    let next = 0;
    while (next < limit && units[next] !== ']') {
      const end = endOfItem(units, next + 1, encoding.firstOfTwo);
      if (end < 0) break;
      const length = units.slice(next + 1, end).trimStart().length;
      if (length > 0) {
        starts.push(end - length);
        ends.push(end);
      }
      next = end;
    }
    if (final && units.slice(next).trim() === ']') next = units.length;
    if (!final || next > 0)
      return { starts, ends, next, lineEnds: countLines(units, newline, next) };
    throw unreadable(location, 'It does not end where its array does. Check that it is complete.');
  };
}

/** The comma or bracket after the item that begins at `start`, or -1. */
function endOfItem(units: string, start: number, firstOfTwo: RegExp | undefined): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < units.length; at++) {
    const unit = units[at];
    if (unit === '"') inString = !inString;
    else if (firstOfTwo?.test(unit) && units[at + 1] !== '"') at++;
    else if (inString) at += Number(unit === '\\');
    else if (depth === 0 && (unit === ',' || unit === ']')) return at;
    else if (unit === '[' || unit === '{') depth++;
    else if (unit === ']' || unit === '}') depth--;
  }
  return -1;
}
