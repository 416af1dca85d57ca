import { checkOptions, oneOf } from '../../../../options.js';
import type { Pipeline } from '../../../pipeline.js';
import { toPatterns, type Files } from '../../locate/find.js';
import { TEXT_FILE_RULES, type Format, type TextFileOptions } from '../format.js';
import { arrayStart, itemFramer, refuseDocument } from './array.js';
import { parseJson } from './parse.js';
import { textSource } from '../../read/text-source.js';

export interface JsonlOptions extends TextFileOptions {
  /** What an integer beyond ±(2^53 - 1) becomes. `'number'` rounds it. Default: `'bigint'`. */
  largeIntegers?: 'bigint' | 'string' | 'number';
  /**
   * `'array'` reads files that are one JSON array each. By default a row is a line, and a file that
   * looks like such an array is refused, unless this is `'lines'`.
   */
  layout?: 'lines' | 'array';
}

const FROM_DIGITS = { bigint: BigInt, string: String, number: Number };

/** The JSON value on each line. `Row` is your claim about them, and is not checked. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as with JSON.parse
export function jsonl<Row = any>(files: Files, options: JsonlOptions = {}): Pipeline<Row> {
  checkOptions('jsonl', options, {
    ...TEXT_FILE_RULES,
    largeIntegers: oneOf(...Object.keys(FROM_DIGITS)),
    layout: oneOf('lines', 'array'),
  });
  const { layout, largeIntegers = 'bigint' } = options;
  const fromDigits = FROM_DIGITS[largeIntegers];
  const parse = (text: string): Row => parseJson(text, fromDigits) as Row;
  const format: Format<Row> = {
    fingerprint: { source: layout === 'array' ? 'json array' : 'jsonl' },
    uncut: layout === 'array',
    copiesText: true,
    dialectOf(head) {
      const lines = { newline: head.newline };
      if (layout === undefined) refuseDocument(head);
      if (layout !== 'array') return { start: 0, lines, parse };
      return { start: arrayStart(head), lines, frame: itemFramer(head), parse };
    },
  };
  return textSource(toPatterns('jsonl', files), format, options);
}
