/** The contract between the reader of text files and the formats JSONL, CSV and text. */
import { integer, oneOf, type Rule } from '../../../options.js';
import { INTERLEAVE } from '../../interleave.js';
import type { FoundFile } from '../locate/find.js';
import { AN_ENCODING, type Encoding } from '../read/encoding.js';
import type { Framer, LineRules } from '../read/frame.js';

/** The options that `jsonl`, `csv` and `text` share. */
export interface TextFileOptions {
  /**
   * `'skip'` leaves out a broken row with a warning, and counts it in `loader.skipped`. Damaged
   * gzip or zstd is an error even then. An error gives the row's line and byte offset, which in a
   * compressed file counts unpacked bytes. A warning may give only the offset, and
   * `tail -c +$((OFFSET + 1)) FILE | head -1` shows that row. Default: `'throw'`.
   */
  onError?: 'throw' | 'skip';
  /**
   * A `TextDecoder` label, such as `'windows-1252'`. A byte-order mark of UTF-8 or UTF-16 overrules
   * it. Invalid bytes break their row, and are never replaced. Default: `'utf-8'`.
   */
  encoding?: string;
  /** A longer row is refused, whatever `onError` says. It may be up to 500 MiB. Default: 64 MiB. */
  maxRowBytes?: number;
  /**
   * How many blocks each partition draws from at once, from 1 to 4,096: in turn, or at random under
   * `shuffle: true`. Without that, the blocks in hand are neighbours. A block is 1 MiB, more above
   * 16 GiB of data, or a whole compressed file or JSON array. Default: 1.
   */
  interleave?: number;
}

export const TEXT_FILE_RULES: Record<keyof TextFileOptions, Rule> = {
  onError: oneOf('throw', 'skip'),
  encoding: AN_ENCODING,
  // A row must fit in a string.
  maxRowBytes: integer(1, 500 * 2 ** 20),
  interleave: INTERLEAVE,
};

/** The first lines of a file, after any byte-order mark. */
export interface FileHead extends Pick<FoundFile, 'location' | 'path' | 'pattern'> {
  encoding: Encoding;
  /** See `Encoding.units`. */
  units: string;
  /** Whether the file ends here. */
  final: boolean;
  newline: string;
  /** The text of some of the units. */
  decode(start: number, end: number): string;
}

/** How one file is read. */
export interface Dialect<Row> {
  /** Where in the head's units the rows start. */
  start: number;
  /** What lets a reader find a row from the middle of the file. */
  lines: LineRules;
  /** Stands in for framing by lines. */
  frame?: Framer;
  /** Throws an error that says what is wrong with the row, in words that follow "the row". */
  parse(text: string): Row;
}

export interface Format<Row> {
  /** Its name, and those of its options that a state depends on. */
  fingerprint: object;
  /** What the names of the files add to that. */
  fingerprintOf?(files: readonly FoundFile[]): object;
  /** Its rows cannot be found from the middle of a file. */
  uncut?: boolean;
  /** `parse` keeps no part of its text, which may therefore be a view of a long string. */
  copiesText?: boolean;
  /** A web page may be its data, and need not be a download that went wrong. */
  readsMarkup?: boolean;
  /** How many whole rows a head is sure to hold, where a row may be more than a line. */
  countRows?(head: FileHead): Promise<number>;
  dialectOf(head: FileHead): Dialect<Row> | Promise<Dialect<Row>>;
}
