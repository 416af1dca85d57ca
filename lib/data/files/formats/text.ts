import { A_BOOLEAN, checkOptions } from '../../../options.js';
import type { Pipeline } from '../../pipeline.js';
import { toPatterns, type Files } from '../locate/pattern.js';
import { TEXT_FILE_RULES, type Format, type TextFileOptions } from './format.js';
import { textSource } from '../read/text-source.js';

export interface TextOptions extends TextFileOptions {
  /** Whether a line that is empty, or all spaces and tabs, is a row too. Default: `false`. */
  keepBlank?: boolean;
}

/**
 * The lines of text files, without their line ends.
 *
 * @throws `AMBIGUOUS_FILE`, when read, for bytes that are not valid in the encoding, and
 * `ROW_TOO_LARGE` for a line past `maxRowBytes`.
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
