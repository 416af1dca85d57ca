import { A_BOOLEAN, checkOptions } from '../../../options.js';
import type { Pipeline } from '../../pipeline.js';
import { toPatterns, type Files } from '../locate/pattern.js';
import { TEXT_FILE_RULES, type Format, type TextFileOptions } from './format.js';
import { textSource } from '../read/text-source.js';

/**
 * The options of {@link text}.
 *
 * @example
 * const options: TextOptions = { encoding: 'windows-1252', keepBlank: true };
 */
export interface TextOptions extends TextFileOptions {
  /** Whether a line that is empty, or all spaces and tabs, is a row too. Default: `false`. */
  keepBlank?: boolean;
}

/**
 * The lines of text files, without their line ends, and by default without the blank ones. Lines
 * end with LF or CRLF, or with CR in a file that starts without any LF. The last line end may be
 * missing, and U+2028 is an ordinary character.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `AMBIGUOUS_FILE` for bytes
 * that are not valid in the encoding, and `ROW_TOO_LARGE` for a line past `maxRowBytes`. As for any
 * files, `NO_FILES` if an entry matches nothing, `UNREADABLE_FILE` for a file that is forbidden,
 * damaged or of another kind, `WRONG_DATA` if the files have changed, and `MISSING_PEER` without
 * the package for S3 or the Hub.
 * @example
 * text('books/*.txt', { encoding: 'windows-1252' }).map((line) => line.trim());
 */
export function text(files: Files, options: TextOptions = {}): Pipeline<string> {
  checkOptions('text', options, { ...TEXT_FILE_RULES, keepBlank: A_BOOLEAN });
  const { keepBlank = false } = options;
  const format: Format<string> = {
    fingerprint: { source: 'text', keepBlank },
    readsMarkup: true,
    dialectOf: ({ newline }) => ({
      start: 0,
      lines: { newline, keepBlank },
      parse: (line) => line,
    }),
  };
  return textSource(toPatterns('text', files), format, options);
}
