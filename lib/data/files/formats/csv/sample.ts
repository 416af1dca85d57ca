import { escapedPairs, fieldSplitter } from './fields.js';
import type { CsvOptions } from './options.js';
import type { FileHead } from '../format.js';
import { countLines, lineFramer, type Frames, type LineRules } from '../../read/frame.js';

/** Of two that differ only by a space, the one with it comes first and wins a tie. */
const DELIMITERS = [', ', ',', '; ', ';', '\t', '|'];
const SAMPLE_ROWS = 64;
/** How much of a long row is searched for quotes. */
const TELLING_UNITS = 2 ** 16;

/** A head stops growing for a quote in its header that has been open for this long: at 4 MiB. */
const OPEN_UNITS = 2 ** 21;

/** One way to read a file. */
export interface Candidate {
  lines: LineRules & { delimiter: string };
  /** Where in the head its first line starts. */
  from: number;
}

export interface SampleRow {
  start: number;
  end: number;
  fields: string[];
  /** Whether an empty row lies right above it. */
  apart: boolean;
  /** Whether it splits, or ends inside, what would be one quoted field with another delimiter. */
  cutsQuotedField: boolean;
}

/** A head whose escaped quotes are hidden, so that all that looks at its layout can ignore them. */
export function withoutEscapes(head: FileHead, { escape }: CsvOptions): FileHead {
  return escape ? { ...head, units: head.units.replace(escapedPairs(escape), '__') } : head;
}

/** A candidate for each delimiter that the options and the file's first line leave open. */
export function candidatesOf(head: FileHead, options: CsvOptions): Candidate[] {
  const { units } = head;
  // A spreadsheet that ends rows with CR still writes LF inside a field.
  const newline = rowsEndInCr(units, options) ? '\r' : head.newline;
  let from = 0;
  for (let line = 0; line < (options.skipLines ?? 0); line++) {
    from = units.indexOf(newline, from) + 1 || units.length;
  }
  const declared = /^sep=([^"\r\n])\r?[\r\n]/i.exec(units.slice(from, from + 7));
  from += declared?.[0].length ?? 0;

  const given = options.delimiter ?? declared?.[1];
  const quoted = options.quotes ?? true;
  // A row of empty fields is no header, but it may be the first row of data.
  const keepEmpty = options.keepEmpty && options.header === false;
  return (given ? [given] : DELIMITERS).map((delimiter) => ({
    lines: { newline, delimiter, quoted, keepEmpty },
    from,
  }));
}

/** The fewest whole rows that any candidate sees, since each needs some to be judged by. */
export function countRows(head: FileHead, options: CsvOptions): number {
  const plain = withoutEscapes(head, options);
  const counts = candidatesOf(plain, options).map((candidate) => {
    const { starts, next } = firstRows(plain, candidate);
    if (starts.length > 0 || options.header === false) return starts.length;
    // More of the file would not help a header whose quote is still open.
    const lineEnd = plain.units.indexOf(candidate.lines.newline, candidate.from + next);
    return lineEnd >= 0 && plain.units.length - lineEnd > OPEN_UNITS ? Infinity : 0;
  });
  return Math.min(...counts);
}

function firstRows({ units, final }: FileHead, { lines, from }: Candidate): Frames {
  return lineFramer(lines, { mostRows: SAMPLE_ROWS })(units.slice(from), Infinity, final);
}

export function sampleRows(head: FileHead, candidate: Candidate): SampleRow[] {
  const { lines, from } = candidate;
  const body = head.units.slice(from);
  const { starts, ends } = firstRows(head, candidate);
  const split = fieldSplitter(lines);
  return starts.map((start, i) => {
    const text = body.slice(start, ends[i]);
    return {
      start: from + start,
      end: from + ends[i],
      fields: split(text) ?? [],
      apart: i > 0 && countLines(body.slice(ends[i - 1], start), lines.newline) > 1,
      cutsQuotedField: Boolean(lines.quoted) && cutsQuotedField(text, lines.delimiter),
    };
  });
}

/** Whether the first line end outside quoted fields is a lone CR, and most of them are. */
function rowsEndInCr(units: string, { delimiter, quotes = true }: CsvOptions): boolean {
  if (!/\r[^\r\n]/.test(units)) return false;
  const given = delimiter ?? /^sep=(.)/i.exec(units)?.[1];
  const beforeField = ['\r', '\n', ...(given ? [given] : DELIMITERS)];
  const ends = { cr: 0, lf: 0 };
  let inQuotes = false;
  for (const { 0: mark, index } of units.matchAll(/"+|\r+\n?|\n/g)) {
    if (mark.startsWith('"')) {
      if (!quotes || mark.length % 2 === 0) continue;
      inQuotes =
        !inQuotes && (index === 0 || beforeField.some((end) => units.endsWith(end, index)));
    } else if (!inQuotes && index + mark.length < units.length) {
      ends[mark.endsWith('\n') ? 'lf' : 'cr']++;
      if (ends.cr === 0) return false;
    }
  }
  return ends.cr > ends.lf;
}

/** Other quotes inside a field prove nothing, since TSV files are full of them. */
function cutsQuotedField(row: string, delimiter: string): boolean {
  const parts = row.slice(0, TELLING_UNITS).split('"');
  let isForeign = false;
  for (let i = 1; i < parts.length; i += 2) {
    const before = parts[i - 1];
    // Nothing lies between the two halves of a doubled quote.
    if (before) isForeign = /[,;\t|] ?$/.test(before.slice(-2)) && !before.endsWith(delimiter);
    if (isForeign && (parts[i].includes(delimiter) || i === parts.length - 1)) return true;
  }
  return false;
}
