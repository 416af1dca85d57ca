import type { TextFileOptions } from '../format.js';
import type { HiveOptions } from '../hive.js';

export interface CsvOptions extends TextFileOptions, HiveOptions {
  /** What separates fields. By default, each file shows which of `,` `;` tab and `|` it uses. */
  delimiter?: string;
  /** `false` takes `"` for a character like any other, as many TSV files do. Default: `true`. */
  quotes?: boolean;
  /**
   * In a quoted field, the character that makes text of a quote or of itself: `'\\'` for files from
   * Spark. Default: none, so a quote is doubled.
   */
  escape?: string;
  /** How many lines lie above the table. By default, a title is recognised and left out. */
  skipLines?: number;
  /** Whether the table's first row names its columns. Default: `true`, unless it is all numbers. */
  header?: boolean;
  /** The names of all columns. It needs `header`. Default: the header's, else `0`, `1`, … */
  names?: readonly string[];
  /** Whether a row of nothing but delimiters is given, as empty strings. Default: `false`. */
  keepEmpty?: boolean;
}
