import { DogearError } from '../../../../errors.js';
import { A_BOOLEAN, checkOptions, integer, type Rule } from '../../../../options.js';
import type { Pipeline } from '../../../pipeline.js';
import { COLUMN_NAMES } from '../columns.js';
import { toPatterns, type Files } from '../../locate/pattern.js';
import { TEXT_FILE_RULES, type Format } from '../format.js';
import { hiveFingerprint } from '../hive.js';
import { textSource } from '../../read/text-source.js';
import type { CsvOptions } from './options.js';

export type { CsvOptions };

const A_DELIMITER: Rule = [
  'ASCII characters other than quotes and line ends',
  (value) => typeof value === 'string' && /^[^"\r\n\u0080-\uffff]+$/.test(value),
];

const AN_ESCAPE: Rule = [
  'a backslash, or another ASCII sign that is no quote or delimiter',
  (value) => typeof value === 'string' && /^(?![\w",;|])[!-~]$/.test(value),
];

/**
 * The rows of CSV or TSV files, as objects whose values are all strings. By default, each file has
 * its own header and shows which delimiter it uses. Rows end with LF or CRLF. A lone CR is part of
 * its field, unless the first line end and most others in the file's head are lone CRs.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `AMBIGUOUS_FILE` for an
 * unclear delimiter, header or encoding or for duplicate names, `BROKEN_ROW` for a row that does
 * not fit its table, and `ROW_TOO_LARGE` for one past `maxRowBytes`. As for any files, `NO_FILES`
 * if an entry matches nothing, `UNREADABLE_FILE` for a file that is forbidden, damaged or of
 * another kind, `WRONG_DATA` if the files have changed, and `MISSING_PEER` without the package for
 * S3 or the Hub.
 * @example
 * csv('reviews/*.tsv', { quotes: false }).map(({ text, stars }) => ({ text, stars: Number(stars) }));
 */
export function csv<Row = Record<string, string>>(
  files: Files,
  options: CsvOptions = {},
): Pipeline<Row> {
  checkOptions('csv', options, {
    ...TEXT_FILE_RULES,
    delimiter: A_DELIMITER,
    quotes: A_BOOLEAN,
    escape: AN_ESCAPE,
    skipLines: integer(0),
    header: A_BOOLEAN,
    names: COLUMN_NAMES,
    keepEmpty: A_BOOLEAN,
    hive: A_BOOLEAN,
  });
  const { delimiter, quotes, escape, skipLines, header, keepEmpty, hive } = options;
  const names = options.names && [...options.names];
  if (names && header === undefined) {
    const advice = 'Set header to true to replace the first row, or to false if that row is data.';
    throw new DogearError('INVALID_ARGUMENT', `csv was given names without header. ${advice}`);
  }
  if (escape && (quotes === false || delimiter?.includes(escape))) {
    const problem = 'csv was given an escape that is in its delimiter, or with quotes: false.';
    throw new DogearError('INVALID_ARGUMENT', `${problem} It works only inside quoted fields.`);
  }
  const table = { delimiter, quotes, skipLines, header, names, keepEmpty, escape };
  const given = Object.entries(table).filter(([, value]) => value !== undefined);
  const format: Format<Row> = {
    fingerprint: { source: 'csv', ...Object.fromEntries(given) },
    fingerprintOf: (found) => hiveFingerprint(found, { hive }),
    countRows: async (head) => (await import('./sample.js')).countRows(head, table),
    dialectOf: async (head) =>
      (await import('./dialect.js')).csvDialect<Row>(head, { ...table, hive }),
  };
  return textSource(toPatterns('csv', files), format, options);
}
