import { quote, quoteWhole } from '../../../../errors.js';
import { filledWidth } from './fields.js';
import { candidatesOf, sampleRows, type Candidate, type SampleRow } from './sample.js';
import type { CsvOptions } from './options.js';
import { ambiguous } from '../../file.js';
import type { FileHead } from '../format.js';
import { warnOnce } from '../../warn-once.js';
import { countLines } from '../../read/frame.js';

export const SKIP_LINES = 'Set the option skipLines to the number of lines above the header';

/** How a file's first rows look with one delimiter. */
export interface Table {
  lines: Candidate['lines'];
  title: SampleRow[];
  rows: SampleRow[];
  width: number;
}

/** Finds the delimiter and the first row of the table, or refuses to guess. */
export function findTable(head: FileHead, options: CsvOptions): Table {
  const { units, location } = head;
  const tables = candidatesOf(head, options).map((candidate) => tableOf(head, candidate, options));
  // A delimiter that sees no whole row may be the right one, unless another fits perfectly.
  const isClear = tables.some((table) => table.width > 1 && scoreOf(table) === 1);
  if (!head.final && !isClear && tables.some(({ rows }) => rows.length === 0)) {
    const problem = `has no whole row in its first ${units.length} characters.`;
    const limit =
      options.header === false ? 'raise maxRowBytes' : 'keep a quoted name within 4 MiB';
    const advice = `Look for a quote that is never closed, ${limit}, or set skipLines or delimiter.`;
    throw ambiguous(location, `${problem} ${advice}`);
  }
  const [table, ...others] = contendersOf(tables, options);
  const { delimiter, newline } = table.lines;
  const rival = others.find((other) => isRival(other, table));
  if (rival) {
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

function tableOf(head: FileHead, candidate: Candidate, options: CsvOptions): Table {
  const sample = sampleRows(head, candidate);
  const findsTitle = options.skipLines === undefined && options.header !== false;
  const rows = sample.slice(findsTitle ? titleLength(sample) : 0);
  const title = sample.slice(0, sample.length - rows.length);
  return { lines: candidate.lines, title, rows, width: rows[0]?.fields.length ?? 0 };
}

/**
 * The tables that fit the file best, the widest first, and then those that a title or a few broken
 * rows may have set back. The number of `names` may choose among them.
 */
function contendersOf(all: Table[], options: CsvOptions): Table[] {
  const tables = all.filter((table) => !all.some((other) => missesHeaderOf(table, other)));
  const split = tables.filter(({ width }) => width > 1);
  if (split.length === 0) return [tables.find(({ lines }) => lines.delimiter === ',') ?? tables[0]];
  split.sort((a, b) => scoreOf(b) - scoreOf(a) || b.width - a.width);
  const [top] = split;
  const best = split.filter((table) => scoreOf(table) === scoreOf(top));
  const near = tables.filter(
    (table) =>
      isRival(table, top) &&
      (table.title.length <= top.title.length || mayBeTitleOf(top, table)) &&
      usualWidth(table, options) > 1,
  );
  const contenders = [...best, ...near];
  const named = contenders.filter(
    (table) => (usualWidth(table, options) || table.width) === options.names?.length,
  );
  return named.length > 0 ? named : contenders;
}

function isRival(table: Table, other: Table): boolean {
  return table.lines.delimiter[0] !== other.lines.delimiter[0];
}

/** Whether `table` takes the title of `other` for its header, and cannot split the real one. */
function missesHeaderOf(table: Table, other: Table): boolean {
  if (table.width < 2 || table.title.length > 0 || !hasShortTitle(other)) return false;
  return table.rows.some(
    ({ start, fields }) => start === other.rows[0].start && fields.length === 1,
  );
}

/** What lies above some notes at the end of a file is no title. */
function hasShortTitle({ title, rows }: Table): boolean {
  return title.length > 0 && title.length < rows.length;
}

/**
 * Whether the header of `table` may be the title of `other`. A title has a space after its comma.
 * So have some headers, but they seldom stand apart, hold a number or lie above a wider table.
 */
function mayBeTitleOf({ rows, lines, width }: Table, other: Table): boolean {
  const { fields } = rows[0];
  const isProse = fields.slice(1).some((field) => (lines.delimiter + field).startsWith(', '));
  if (!isProse || !hasShortTitle(other)) return false;
  return other.rows[0].apart || fields.some(isNumber) || other.width > width;
}

/**
 * The width of a table that all rows fit but one, or one in ten, and that cuts no quoted field.
 * Else it is 0, as it is for under three rows. Without a header, the first may be the broken one.
 */
function usualWidth({ rows }: Table, { header }: CsvOptions): number {
  if (rows.some((row) => row.cutsQuotedField)) return 0;
  const least = Math.max(3, Math.min(rows.length - 1, 0.9 * rows.length));
  const tried = header === false ? [rows, rows.slice(1)] : [rows];
  return tried.find((some) => fitting(some).length >= least)?.[0].fields.length ?? 0;
}

/**
 * The share of the sample that fits, since delimiters differ in how many rows they see. It is 1 for
 * a well-formed file. A table that needs a title, or cuts quoted fields, has more to prove.
 */
function scoreOf({ title, rows }: Table): number {
  const fit = fitting(rows).reduce((sum, row) => sum + (row.cutsQuotedField ? 0.5 : 1), 0);
  return ((title.length > 0 ? 0.75 : 1) * fit) / (title.length + rows.length);
}

/**
 * A title is lines of one cell each, or narrow lines with an empty one below. A row of names must
 * follow, and below that, rows that nearly all fit it.
 */
function titleLength(sample: SampleRow[]): number {
  let widest = 0;
  for (const [i, { fields, apart }] of sample.entries()) {
    const width = filledWidth(fields);
    if (i > 0 && width > Math.max(widest, 1) && (apart || widest === 1)) {
      const rows = sample.slice(i);
      const fits = fitting(rows).length >= 0.9 * rows.length;
      const isTable = fits && (rows.length > 1 || (apart && i === 1));
      if (isTable && (apart || i <= 3) && !fields.some(isNumber)) return i;
    }
    widest = Math.max(widest, width);
  }
  return 0;
}

/** The rows that are as wide as the first, but for empty fields at the end of either. */
function fitting(rows: SampleRow[]): SampleRow[] {
  const first = rows[0]?.fields ?? [];
  // A row without any delimiter does not speak for one.
  const least = Math.min(first.length, Math.max(filledWidth(first), 2));
  return rows.filter(({ fields }) => fields.length >= least && filledWidth(fields) <= first.length);
}

/** One column of prose or of lists can look like a table below a title. */
function mayBeHeader({ title, rows, lines }: Table): boolean {
  if (title.length === 0 || rows[0].apart || title[0].fields.length > 1) return false;
  if (hasNumbers(rows) && title.length === 1) return false;
  return !title[0].fields[0]?.trim().includes(' ') || lines.delimiter.endsWith(' ');
}

/** Lines of several cells may be a table too, and names look like any other row of words. */
function hasDoubtfulTitle({ title, rows }: Table): boolean {
  if (title.some(({ fields }) => fields.slice(1).some((field) => field.trim()))) return true;
  return title.length > 0 && !rows[0].apart && !hasNumbers(rows);
}

function hasNumbers(rows: SampleRow[]): boolean {
  return rows.some(({ fields }) => fields.some(isNumber));
}

function warnOfTitle({ location, units, decode }: FileHead, { rows, lines }: Table): void {
  const above = countLines(units, lines.newline, rows[0].start);
  const header = `line ${above + 1}, ${quote(decode(rows[0].start, rows[0].end))}`;
  const guess = `The header of ${quoteWhole(location)} is taken to be ${header}.`;
  const advice = `${SKIP_LINES}: ${above} if that is right.`;
  warnOnce('TITLE_SKIPPED', location, `${guess} What lies above is left out as a title. ${advice}`);
}
