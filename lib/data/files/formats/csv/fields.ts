import type { LineRules } from '../../read/frame.js';
import { isEscaped } from '../../read/quotes.js';

/** Splits one row into its fields. It gives nothing for bad quotes. */
type Splitter = (row: string) => string[] | undefined;

const QUOTE = 34;

export function fieldSplitter(rules: LineRules): Splitter {
  return rules.spaced ? spacedSplitter(rules) : plainSplitter(rules);
}

/** The number of fields up to the last that is not blank. Spreadsheets pad rows with delimiters. */
export function filledWidth(fields: string[]): number {
  return fields.findLastIndex((field) => field.trim() !== '') + 1;
}

/** Matches the character `escape` with the quote, or the second one, that it takes as text. */
export function escapedPairs(escape: string): RegExp {
  return new RegExp(`\\${escape}["\\${escape}]`, 'g');
}

/** A quote opens a field only at its start. White space may follow the one that closes it. */
function plainSplitter({ delimiter = ',', newline, quoted, escape }: LineRules): Splitter {
  const pairs = escape && new RegExp(`${escapedPairs(escape).source}|""`, 'g');
  return (row) => {
    const fields: string[] = [];
    for (let start = 0, end = 0; end < row.length || start === 0; start = end + delimiter.length) {
      if (!quoted || !isQuote(row, start)) {
        end = endOfField(row, delimiter, start);
        const field = row.slice(start, end);
        // In `a|||"`, the framer takes the quote to follow the delimiter `||`, and joins lines.
        if (delimiter.length > 1 && field.includes(newline)) return undefined;
        fields.push(field);
        continue;
      }
      let text = '';
      let from = start + 1;
      let close = row.indexOf('"', from);
      for (; close >= 0; close = row.indexOf('"', close + 1)) {
        if (escape && isEscaped(row, close, escape)) continue;
        if (!isQuote(row, close + 1)) break;
        text += row.slice(from, ++close);
        from = close + 1;
      }
      if (close < 0) return undefined;
      if (pairs) fields.push(row.slice(start + 1, close).replace(pairs, (pair) => pair[1]));
      else fields.push(text + row.slice(from, close));
      end = endOfField(row, delimiter, close + 1);
      if (end > close + 1 && !isPadding(row, close + 1, end)) return undefined;
    }
    return fields;
  };
}

/** One read past the end of a string would make V8 give up its fast way to read any. */
function isQuote(row: string, at: number): boolean {
  return at < row.length && row.charCodeAt(at) === QUOTE;
}

function endOfField(row: string, delimiter: string, from: number): number {
  const end = row.indexOf(delimiter, from);
  return end < 0 ? row.length : end;
}

function isPadding(row: string, start: number, end: number): boolean {
  return row.slice(start, end).trim() === '' && (end < row.length || row.endsWith(' '));
}

/**
 * A space after a comma or semicolon is no part of the next field. A delimiter that has the space
 * may lack it before a quote, or beside an empty field.
 */
function spacedSplitter(rules: LineRules): Splitter {
  const split = plainSplitter(rules);
  const { delimiter = ',', escape } = rules;
  const [mark] = delimiter;
  const space = delimiter.endsWith(' ') ? `(?: |(?=["${mark}]|$)|(?<=${mark}${mark}))` : ' ?';
  const text = escape ? `[^"\\${escape}]*(?:\\${escape}.[^"\\${escape}]*)*` : '[^"]*';
  const fieldStart = new RegExp(`(${mark}${space}|^)((?:"${text}")*)`, 'gs');
  const evenly = (_: string, start: string, quoted: string): string =>
    (start && delimiter) + quoted;
  return (row) => split(row.replace(fieldStart, evenly));
}
