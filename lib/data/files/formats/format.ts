/** The contract between the reader of text files and the formats JSONL, CSV and text. */
import { integer, oneOf, type Rule } from '../../../options.js';
import { INTERLEAVE } from '../../interleave.js';
import type { FoundFile } from '../locate/find.js';
import { AN_ENCODING, type Encoding } from '../read/encoding.js';
import type { Framer, LineRules } from '../read/frame.js';

export interface TextFileOptions {
  /** `'skip'` leaves out a broken row, which the loader counts and reports. Default: `'throw'`. */
  onError?: 'throw' | 'skip';
  /** The encoding of files without a byte-order mark. Default: `'utf-8'`. */
  encoding?: string;
  /** A longer row is refused, whatever `onError` says. Default: 64 MiB. */
  maxRowBytes?: number;
  /** How many blocks each partition draws from at once. Default: one after another. */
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
