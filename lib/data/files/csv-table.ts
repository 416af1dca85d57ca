import { quote, quoteWhole, warn } from '../../errors.js';
import { fieldSplitter } from './csv-fields.js';
import type { CsvOptions } from './csv.js';
import { ambiguous } from './file.js';
import type { Head } from './format.js';
import { countLines, lineFramer, type LineRules } from './frame.js';

/** Of two that differ only by a space, the one with it comes first and wins a tie. */
const DELIMITERS = [', ', ',', '; ', ';', '\t', '|'];
const FIRST_ROW_ENDS_IN_CR = /^[^"\r\n]*(?:"[^"]*"[^"\r\n]*)*\r(?!\r*(\n|$))/;
const SAMPLE_ROWS = 64;
export const SKIP_LINES = 'Set the option skipLines to the number of lines above the header';

export interface SampleRow {
  start: number;
  end: number;
  fields: string[];
  /** Whether an empty row lies right above it. */
  apart: boolean;
}

/** How a file's first rows look with one delimiter. */
export interface Table {
  lines: LineRules & { delimiter: string };
  title: SampleRow[];
  rows: SampleRow[];
  width: number;
  /** How many of the rows are as wide as the first. */
  fit: number;
}

/** Finds the delimiter and the first row of the table, or refuses to guess. */
export function findTable(head: Head, options: CsvOptions): Table {
  const { units, location } = head;
  // A spreadsheet that ends rows with CR still writes LF inside a field.
  const newline = FIRST_ROW_ENDS_IN_CR.test(units) ? '\r' : head.newline;
  let start = 0;
  for (let line = 0; line < (options.skipLines ?? 0); line++) {
    start = units.indexOf(newline, start) + 1 || units.length;
  }
  const declared = /^sep=([^"\r\n])\r?[\r\n]/i.exec(units.slice(start, start + 7));
  start += declared?.[0].length ?? 0;

  const given = options.delimiter ?? declared?.[1];
  const findsTitle = options.skipLines === undefined && options.header !== false;
  const tables = (given ? [given] : DELIMITERS).map((delimiter) => {
    const lines = { newline, delimiter, quoted: options.quotes ?? true };
    const sample = sampleRows(head, start, lines);
    const rows = sample.slice(findsTitle ? titleLength(sample) : 0);
    const title = sample.slice(0, sample.length - rows.length);
    return { lines, title, rows, width: rows[0]?.fields.length ?? 0, fit: fitOf(rows) };
  });

  const ranked = tables.filter(({ width }) => width > 1).sort(compare);
  const [table = tables[given ? 0 : DELIMITERS.indexOf(',')], ...others] = ranked;
  const { delimiter } = table.lines;
  const rival = others.find((other) => other.lines.delimiter[0] !== delimiter[0]);
  if (rival && compare(table, rival) === 0) {
    const both = `${quote(delimiter)} or by ${quote(rival.lines.delimiter)}`;
    throw ambiguous(location, `could be separated by ${both}. Set the option delimiter.`);
  }
  if (mayBeHeader(table)) {
    const above = countLines(units, newline, table.rows[0].start);
    const problem = 'starts with a line that could be a title, or the header of a single column.';
    const advice = `${SKIP_LINES}: ${above} for a title, else 0.`;
    throw ambiguous(location, `${problem} ${advice}`);
  }
  if (hasDoubtfulTitle(table)) warnOfTitle(head, table);
  return table;
}

export function isNumber(field: string): boolean {
  return /^\s*[-+]?\.?\d[\d.,]*(e[-+]?\d+)?\s*$/i.test(field);
}

function sampleRows({ units, final }: Head, from: number, lines: LineRules): SampleRow[] {
  const { starts, ends } = lineFramer(lines)(units.slice(from), Infinity, final);
  const split = fieldSplitter(lines);
  return starts.slice(0, SAMPLE_ROWS).map((start, i) => ({
    start: from + start,
    end: from + ends[i],
    fields: split(units.slice(from + start, from + ends[i])) ?? [],
    apart: i > 0 && countLines(units.slice(from + ends[i - 1], from + start), lines.newline) > 1,
  }));
}

/**
 * A title is lines of one cell each, or narrow lines with an empty one below. A row of names must
 * follow, and below that, rows that nearly all fit it.
 */
function titleLength(sample: SampleRow[]): number {
  let widest = 0;
  for (const [i, { fields, apart }] of sample.entries()) {
    const width = fields.findLastIndex((field) => field.trim() !== '') + 1;
    if (i > 0 && width > Math.max(widest, 1) && (apart || widest === 1)) {
      const rows = sample.slice(i);
      const isTable = (rows.length > 1 || (apart && i === 1)) && fitOf(rows) >= 0.9 * rows.length;
      if (isTable && (apart || i <= 3) && !fields.some(isNumber)) return i;
    }
    widest = Math.max(widest, width);
  }
  return 0;
}

function fitOf(rows: SampleRow[]): number {
  return rows.filter(({ fields }) => fields.length === rows[0].fields.length).length;
}

/** The better table comes first. One that needs a title to fit has more to prove. */
function compare(a: Table, b: Table): number {
  const score = ({ fit, title }: Table): number => (title.length > 0 ? 0.75 * fit : fit);
  return score(b) - score(a) || b.width - a.width;
}

/** One column of prose or of lists can look like a table below a title. */
function mayBeHeader({ title, rows, lines }: Table): boolean {
  if (title.length === 0 || rows[0].apart || title[0].fields.length > 1) return false;
  if (hasNumbers(rows) && title.length === 1) return false;
  return !title[0].fields[0].trim().includes(' ') || lines.delimiter.endsWith(' ');
}

/** Lines of several cells may be a table too, and names look like any other row of words. */
function hasDoubtfulTitle({ title, rows }: Table): boolean {
  if (title.some(({ fields }) => fields.slice(1).some((field) => field.trim()))) return true;
  return title.length > 0 && !rows[0].apart && !hasNumbers(rows);
}

function hasNumbers(rows: SampleRow[]): boolean {
  return rows.some(({ fields }) => fields.some(isNumber));
}

const warnedOf = new Set<string>();

function warnOfTitle({ location, units, decode }: Head, { rows, lines }: Table): void {
  if (warnedOf.has(location)) return;
  warnedOf.add(location);
  const above = countLines(units, lines.newline, rows[0].start);
  const header = `line ${above + 1}, ${quote(decode(rows[0].start, rows[0].end))}`;
  const guess = `The header of ${quoteWhole(location)} is taken to be ${header}.`;
  const advice = `${SKIP_LINES}: ${above} if that is right.`;
  warn('TITLE_SKIPPED', `${guess} What lies above is left out as a title. ${advice}`);
}
