import { A_BOOLEAN, checkOptions, oneOf } from '../../../../options.js';
import { setOwn, type PlainObject } from '../../../../state/values.js';
import { Pipeline } from '../../../pipeline.js';
import { PLAN, type Plannable } from '../../../plan.js';
import { toPatterns, type Files } from '../../locate/pattern.js';
import { textSource } from '../../read/text-source.js';
import { TEXT_FILE_RULES, type Format, type TextFileOptions } from '../format.js';
import { folderColumns, hiveFingerprint, type FolderColumn, type HiveOptions } from '../hive.js';
import { arrayStart, itemFramer, refuseDocument } from './array.js';
import { parseJson } from './parse.js';

/**
 * The options of {@link jsonl}.
 *
 * @example
 * const options: JsonlOptions = { layout: 'array', largeIntegers: 'string' };
 */
export interface JsonlOptions extends TextFileOptions, HiveOptions {
  /** What an integer beyond ±(2^53 - 1) becomes. `'number'` rounds it. Default: `'bigint'`. */
  largeIntegers?: 'bigint' | 'string' | 'number';
  /**
   * `'array'` reads files that are one JSON array each. By default a row is a line, and a file that
   * looks like such an array is refused, unless this is `'lines'`.
   */
  layout?: 'lines' | 'array';
  /**
   * Whether `NaN`, `Infinity` and `-Infinity` are read, as Python writes them, or break their row.
   * A state is refused once this is set or changed. If only `onError` changes at a resume, such
   * rows are treated as before until the epoch ends. Default: `true`, but `false` with
   * `onError: 'skip'`.
   */
  nonFinite?: boolean;
}

const FROM_DIGITS = { bigint: BigInt, string: String, number: Number };

/**
 * The JSON value on each line that is not blank. By default, an integer that is too large for a
 * `number` becomes a `bigint`. `Row` is your claim about the rows, and is not checked.
 *
 * A state holds only 256 levels, so flatten deeper rows in a `map` before a stage that keeps them.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `BROKEN_ROW` for a line that
 * is not JSON or is nested past 10,000 levels, `ROW_TOO_LARGE` for one past `maxRowBytes`, and
 * `AMBIGUOUS_FILE` for another encoding, or a JSON array without `layout`. As for any files,
 * `NO_FILES` if an entry matches nothing, `UNREADABLE_FILE` for a file that is forbidden, damaged
 * or of another kind, `WRONG_DATA` if the files have changed, and `MISSING_PEER` without the
 * package for S3 or the Hub.
 * @example
 * jsonl('logs/*.jsonl.gz', { onError: 'skip', nonFinite: true });
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as with JSON.parse
export function jsonl<Row = any>(files: Files, options: JsonlOptions = {}): Pipeline<Row> {
  checkOptions('jsonl', options, {
    ...TEXT_FILE_RULES,
    largeIntegers: oneOf(...Object.keys(FROM_DIGITS)),
    layout: oneOf('lines', 'array'),
    nonFinite: A_BOOLEAN,
    hive: A_BOOLEAN,
  });
  const patterns = toPatterns('jsonl', files);
  const own = { ...options };
  const sourceOf = (nonFinite: boolean): Pipeline<Row> =>
    textSource(patterns, jsonFormat<Row>(own, nonFinite), own);
  if (own.nonFinite !== undefined) return sourceOf(own.nonFinite);
  // Stored positions of the first release count on such rows being skipped.
  return keepingChoice(sourceOf, own.onError !== 'skip');
}

function jsonFormat<Row>(options: JsonlOptions, nonFinite: boolean): Format<Row> {
  const { layout, largeIntegers = 'bigint' } = options;
  const rules = { fromDigits: FROM_DIGITS[largeIntegers], nonFinite };
  return {
    fingerprint: {
      source: layout === 'array' ? 'json array' : 'jsonl',
      ...(options.nonFinite !== undefined && { nonFinite }),
    },
    fingerprintOf: (files) => hiveFingerprint(files, options),
    uncut: layout === 'array',
    copiesText: true,
    dialectOf(head) {
      const lines = { newline: head.newline };
      const added = folderColumns(head, options);
      const parse = (text: string): Row => {
        const value = parseJson(text, rules);
        return (added.length > 0 ? withColumns(value, added) : value) as Row;
      };
      if (layout === undefined) refuseDocument(head);
      if (layout !== 'array') return { start: 0, lines, parse };
      return { start: arrayStart(head), lines, frame: itemFramer(head), parse };
    },
  };
}

function withColumns(row: unknown, columns: FolderColumn[]): unknown {
  if (typeof row !== 'object' || row === null || Array.isArray(row)) {
    throw new Error('is no object, so it cannot take the columns of its folders.');
  }
  for (const [name, value] of columns) {
    if (!Object.hasOwn(row, name)) setOwn(row as PlainObject, name, value);
  }
  return row;
}

/**
 * The default of `nonFinite` follows `onError`, which may change at a resume. But a resume drops a
 * count of rows, and must meet the same ones. So a state keeps the choice until its epoch ends.
 */
function keepingChoice<Row>(
  sourceOf: (nonFinite: boolean) => Plannable<Row>,
  usual: boolean,
): Pipeline<Row> {
  return new Pipeline(async (context) => {
    const plan = await sourceOf(usual)[PLAN](context);
    return {
      ...plan,
      async open(pass, state) {
        const { nonFinite = usual, ...place } = (state ?? {}) as { nonFinite?: boolean };
        const chosen = nonFinite === usual ? plan : await sourceOf(nonFinite)[PLAN](context);
        const cursor = await chosen.open(pass, state && place);
        return {
          next: cursor.next.bind(cursor),
          state: () => ({ ...(cursor.state() as object), nonFinite }),
          close: () => cursor.close(),
        };
      },
    };
  });
}
