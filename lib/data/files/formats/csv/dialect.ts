import { quote, quoteWhole } from '../../../../errors.js';
import { ambiguous } from '../../file.js';
import { countLines, type LineRules } from '../../read/frame.js';
import { warnOnce } from '../../warn-once.js';
import { blankRow, rowMaker } from '../columns.js';
import type { Dialect, FileHead } from '../format.js';
import { folderColumns } from '../hive.js';
import { fieldSplitter, filledWidth } from './fields.js';
import type { CsvOptions } from './options.js';
import { withoutEscapes, type SampleRow } from './sample.js';
import { findTable, isNumber, SKIP_LINES, type Table } from './table.js';

export function csvDialect<Row>(whole: FileHead, options: CsvOptions): Dialect<Row> {
  const { escape, keepEmpty } = options;
  if (escape && whole.encoding.firstOfTwo) {
    const problem = `is in ${whole.encoding.name}, where half a character may look like an escape.`;
    throw ambiguous(whole.location, `${problem} Convert it to UTF-8.`);
  }
  const head = withoutEscapes(whole, options);
  const table = findTable(head, options);
  const { rows } = table;
  const spaced = options.delimiter === undefined && isSpaced(head, table, options);
  const lines = { ...table.lines, spaced, keepEmpty, escape };
  const { units } = head;
  const names = rows.length > 0 ? columnNames(head, { ...table, lines }, options) : [];
  let start = rows[0]?.start ?? units.length;
  if (rows.length > 0 && options.header !== false) {
    start = units.indexOf(lines.newline, rows[0].end) + 1 || units.length;
  }

  const split = fieldSplitter(lines);
  const rowOf = rowMaker(names, blankRow(names, folderColumns(head, options, names)));
  const mayJoin = options.quotes === undefined && names.length > 1;
  const watch = mayJoin ? joinedRowWatch(head.location, lines, names.length) : undefined;
  const parse = (text: string): Row => {
    const fields = split(text);
    if (!fields) throw new Error(badQuotes(text, lines));
    if (!fillsColumns(fields, names.length)) {
      const counts = `has ${fields.length} fields where the table has ${names.length} columns`;
      const found = `${counts}, split at ${quote(lines.delimiter)}: ${quote(text)}.`;
      throw new Error(found + escapeAdvice(text, lines));
    }
    watch?.(text);
    return rowOf(fields) as Row;
  };
  return { start, lines, parse };
}

function columnNames(head: FileHead, table: Table, options: CsvOptions): readonly string[] {
  const { lines, rows } = table;
  const refuse = (problem: string): never => {
    throw ambiguous(head.location, problem);
  };
  if (options.header === false) return options.names ?? rows[0].fields.map((_, i) => String(i));

  const header = head.decode(rows[0].start, rows[0].end);
  const fields =
    fieldSplitter(lines)(header) ?? refuse(`has a header that ${badQuotes(header, lines)}`);
  if (options.header === undefined && fields.every(isNumber)) {
    refuse(`starts with numbers, ${quote(header)}. Set the option header to true or false.`);
  }
  if (options.names) return options.names;

  const names = fields.slice(0, filledWidth(fields)).map((name) => name.trim());
  const wider = rows.filter((row) => filledWidth(row.fields) > names.length).length;
  if (options.skipLines === undefined && wider > 1 && wider > 0.6 * rows.length) {
    const problem = `starts with ${quote(header)}, which names fewer fields than the rows below have.`;
    refuse(`${problem} ${SKIP_LINES}, or names to the names of all columns.`);
  }
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) {
      const advice = `Set header to true, and names to the names of all ${names.length} columns.`;
      refuse(`has a duplicate column ${quote(name)} in its header. ${advice}`);
    }
    seen.add(name);
  }
  return names;
}

/**
 * Whether the header has a space after each delimiter, except perhaps before a quote. One row of
 * data is too little to tell.
 */
function isSpaced(
  { units }: FileHead,
  { lines, rows, width }: Table,
  options: CsvOptions,
): boolean {
  if (!/^[,;] ?$/.test(lines.delimiter) || !lines.quoted || width < 2) return false;
  if (lines.delimiter.endsWith(' ')) return true;
  const hasSpaces = ({ start, end }: SampleRow): boolean => {
    const outsideQuotes = units.slice(start, end).replace(/"[^"]*"/g, '"');
    const [, ...fields] = outsideQuotes.split(lines.delimiter);
    const unquoted = fields.filter((field) => !field.startsWith('"'));
    return unquoted.length > 0 && unquoted.every((field) => field.startsWith(' '));
  };
  if (options.header !== false) return hasSpaces(rows[0]);
  return rows.filter(hasSpaces).length >= 0.9 * rows.length;
}

/** Whether there is a field for each column, and nothing but padding after them. */
function fillsColumns(fields: string[], width: number): boolean {
  return fields.length === width || (fields.length > width && filledWidth(fields) <= width);
}

/** What to say when a file's quotes do not mean what they were taken to. */

const SET_ESCAPE =
  "If a backslash escapes the quotes in this file, as Spark writes them, set the option escape to '\\\\'.";

/** In words that follow "the row". An open quote takes the lines below, and whoever skips should know. */
function badQuotes(text: string, rules: LineRules): string {
  const mark = rules.escape ? `Put ${rules.escape} before` : 'Double';
  const advice =
    escapeAdvice(text, rules) ||
    ` ${mark} each quote inside a field, or set the option quotes to false if this file never quotes.`;
  const lines = countLines(text.trimEnd(), rules.newline) + 1;
  const extent = lines > 1 ? ` The row runs over ${lines} lines.` : '';
  return `has a quoted field that does not end at a delimiter.${advice}${extent}`;
}

/** A sentence to add about a broken row, if its quotes look escaped. */
function escapeAdvice(text: string, { quoted, escape }: LineRules): string {
  return quoted && !escape && text.includes('\\"') ? ` ${SET_ESCAPE}` : '';
}

/**
 * Makes the function that warns of a row whose every line would be a row by itself. Two stray quotes
 * join lines in that way, and nothing else shows it.
 */
function joinedRowWatch(
  location: string,
  { delimiter = ',', newline }: LineRules,
  width: number,
): (text: string) => void {
  // Prose has commas and semicolons, though seldom without a space, and on many lines alike.
  const isInProse = /^[,; ]/.test(delimiter);
  const inProse = `${delimiter.trim()} `;
  const fits = (line: string): boolean =>
    line.split(delimiter).length === width && !(isInProse && line.includes(inProse));
  return (text) => {
    const firstEnd = text.indexOf(newline);
    if (firstEnd < 0 || !fits(text.slice(0, firstEnd))) return;
    const lines = text.split(newline).filter((line) => line.trim() !== '');
    if (lines.length < (isInProse ? 3 : 2) || !lines.every(fits)) return;
    const problem =
      `In ${quoteWhole(location)}, quotes join ${lines.length} lines into one row, ` +
      `though each has ${width} fields by itself. The first is ${quote(lines[0])}.`;
    const advice = 'Set quotes: false if this file never quotes, or quotes: true if it does.';
    warnOnce('ROWS_JOINED', location, `${problem} ${advice}`);
  };
}
