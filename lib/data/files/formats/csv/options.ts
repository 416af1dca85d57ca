import type { TextFileOptions } from '../format.js';
import type { HiveOptions } from '../hive.js';

/**
 * The options of `csv`.
 *
 * @example
 * const fromSpark: CsvOptions = { escape: '\\', header: false, names: ['id', 'text'] };
 */
export interface CsvOptions extends TextFileOptions, HiveOptions {
  /**
   * What separates fields. By default it is that of a first line such as `sep=;`, or whichever of
   * `,` `;` tab and `|` best fits the first 64 rows of each file.
   *
   * A delimiter fits a row if it gives as many fields as in the first, and fits best if it cuts no
   * quoted field. If two fit about as well, as in `1,5;2,25`, the one that agrees with `names` is
   * taken, or else the file is refused. So a table that follows RFC 4180 is only ever split at its
   * commas, but a single column whose rows all hold a `;`, tab or `|` needs `','` here.
   *
   * If the header has a space after each comma or semicolon, or without a header nine rows in ten
   * do, that space is dropped from values too. Setting this option keeps it.
   */
  delimiter?: string;
  /**
   * `false` takes `"` for a character like any other, as many TSV files do. Default: `true`.
   *
   * A quote opens a field only at that field's start. In a file that never quotes, two stray ones
   * can join all rows between them. If those lines look like rows, the warning `ROWS_JOINED` asks
   * you to set this option. A quote that is never closed is refused at `maxRowBytes`, or in the
   * header at 4 MiB. `false` also saves a partition from looking back for a quote, by up to
   * `maxRowBytes`, when it starts in the middle of a file.
   */
  quotes?: boolean;
  /**
   * In a quoted field, the character that makes text of a quote or of itself: `'\\'` for files from
   * Spark. Anywhere else it is ordinary text, so `C:\new` stays as it is, and a doubled quote still
   * works. It is refused for Shift JIS, Big5 and GBK, in which half of a character can look like a
   * backslash. Default: none.
   */
  escape?: string;
  /**
   * How many lines lie above the table. By default, a title is left out if a table with a row of
   * names follows it: up to three lines of one cell, or narrower lines above an empty one.
   *
   * A title that could be data gets the warning `TITLE_SKIPPED`. One that has as many cells as the
   * table cannot be told from a header, and needs this option. A title such as `Sales, 2024` above
   * `id;price` may have the file refused until `delimiter` is set, if the rows hold commas too.
   */
  skipLines?: number;
  /**
   * Whether the table's first row names its columns. The names are trimmed. Default: `true`, but a
   * first row of only numbers is refused until this is set.
   */
  header?: boolean;
  /** The names of all columns. It needs `header`. Default: the header's, else `0`, `1`, … */
  names?: readonly string[];
  /**
   * Whether a row of nothing but delimiters is given, as empty strings. Spreadsheets pad with such
   * rows, but pandas writes a row of missing values that way. Default: `false`.
   */
  keepEmpty?: boolean;
}
