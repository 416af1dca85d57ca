import Papa from 'papaparse';
import type { LineRules } from '../../read/frame.js';

/** Splits one row into its fields. It gives nothing for bad quotes. */
type Splitter = (row: string) => string[] | undefined;

export function fieldSplitter(rules: LineRules): Splitter {
  return rules.spaced ? spacedSplitter(rules) : plainSplitter(rules);
}

/** The number of fields up to the last that is not blank. Spreadsheets pad rows with delimiters. */
export function filledWidth(fields: string[]): number {
  return fields.findLastIndex((field) => field.trim() !== '') + 1;
}

function plainSplitter(rules: LineRules): Splitter {
  const { delimiter = ',', newline, quoted } = rules;
  const parser = new Papa.Parser({ delimiter, newline: newline as '\n' | '\r' });
  return (row) => {
    if (!quoted || !row.includes('"')) return row.split(delimiter);
    // The parser allows spaces after a closing quote only if the line is seen to end.
    const text = row.endsWith(' ') ? row + newline : row;
    const { data, errors } = parser.parse(text, 0, text !== row) as Papa.ParseResult<string[]>;
    return errors.length === 0 && data.length === 1 ? data[0] : undefined;
  };
}

/**
 * A space after a comma or semicolon is no part of the next field. A delimiter that has the space
 * may lack it before a quote, or beside an empty field.
 */
function spacedSplitter(rules: LineRules): Splitter {
  const split = plainSplitter(rules);
  const { delimiter = ',' } = rules;
  const [mark] = delimiter;
  const space = delimiter.endsWith(' ') ? `(?: |(?=["${mark}]|$)|(?<=${mark}${mark}))` : ' ?';
  const fieldStart = new RegExp(`(${mark}${space}|^)((?:"[^"]*")*)`, 'g');
  const evenly = (_: string, start: string, quoted: string): string =>
    (start && delimiter) + quoted;
  return (row) => split(row.replace(fieldStart, evenly));
}
