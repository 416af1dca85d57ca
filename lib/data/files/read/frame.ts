import { Quotes, type LineRules } from './quotes.js';

/** Where the rows of some text lie. All places count code units from the start of that text. */
export interface Frames {
  starts: number[];
  ends: number[];
  /** Where the first row that is not listed starts. */
  next: number;
  /** How many lines end before `next`. */
  lineEnds: number;
}

/**
 * Finds the whole rows that start before `limit`. `units` begins where a row may start, and is
 * `final` if the file ends with it.
 */
export type Framer = (units: string, limit: number, final: boolean) => Frames;

export type { LineRules };

const CARRIAGE_RETURN = 13;

export function lineFramer(
  rules: LineRules,
  { startsInQuotes = false, mostRows = Infinity } = {},
): Framer {
  const { newline, keepBlank, delimiter = '', keepEmpty, quoted } = rules;
  const blanks = new Uint8Array(128);
  for (const character of ' \t\r\n') blanks[character.charCodeAt(0)] = 1;
  if (keepEmpty) blanks[delimiter.charCodeAt(0)] = 0;
  const padding = keepEmpty ? '' : delimiter.trim();

  function isBlank(units: string, at: number, end: number): boolean {
    while (at < end) {
      if (isIn(blanks, units.charCodeAt(at))) at++;
      else if (padding && units.startsWith(padding, at)) at += padding.length;
      else return false;
    }
    return true;
  }

  return (units, limit, final) => {
    const quotes = quoted ? new Quotes(units, rules, startsInQuotes) : undefined;
    const starts: number[] = [];
    const ends: number[] = [];
    let start = 0;
    let lineEnds = 0;
    while (start < limit && start < units.length && starts.length < mostRows) {
      const first = units.indexOf(newline, start);
      let end = quotes ? quotes.endOfRow(first) : first;
      if (end < 0 && !final) break;
      if (end !== first)
        lineEnds += countLines(units.slice(first, end < 0 ? undefined : end), newline);
      if (end < 0) end = units.length;
      else lineEnds++;
      if (keepBlank || !isBlank(units, start, end)) {
        starts.push(start);
        // Windows doubles the CR of text that is written with CRLF already.
        let last = end;
        while (last > start && units.charCodeAt(last - 1) === CARRIAGE_RETURN) last--;
        ends.push(last);
      }
      start = Math.min(end + 1, units.length);
    }
    return { starts, ends, next: start, lineEnds };
  };
}

function isIn(set: Uint8Array, code: number): boolean {
  return code < set.length && set[code] === 1;
}

/** How many lines end before `end`. */
export function countLines(units: string, newline: string, end = units.length): number {
  let count = 0;
  for (let at = units.indexOf(newline); at >= 0 && at < end; at = units.indexOf(newline, at + 1)) {
    count++;
  }
  return count;
}
