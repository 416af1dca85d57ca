import { isAscii } from 'node:buffer';
import { TAIL_BYTES, type ByteReader } from './bytes.js';
import type { Encoding } from './encoding.js';
import type { SampledFile } from './fingerprint.js';
import type { Dialect, Format, TextFileOptions } from '../formats/format.js';
import { countLines, lineFramer, type Framer, type Frames } from './frame.js';
import { readHead, wrongEncoding } from './head.js';
import { RowFault } from './row-fault.js';

const PIECE_BYTES = 2 ** 11;
const LINE_END_BYTES = 2;

/** A byte offset in a file's content. Its line is known to a reader that came from the start. */
export interface TextPosition {
  offset: number;
  line?: number;
}

/** Whole rows, not yet parsed. */
export interface Stretch extends Frames {
  place: TextPosition;
  bytes: Buffer;
  units: string;
  /** Where the next stretch starts, unless the file ends here. */
  after?: TextPosition;
}

/** A JSONL, CSV or text file whose layout is known. */
export class TextFile<Row> {
  readonly #frame: Framer;

  static async open<Row>(
    file: SampledFile,
    format: Format<Row>,
    options: TextFileOptions,
  ): Promise<TextFile<Row>> {
    const { maxRowBytes = 64 * 2 ** 20 } = options;
    const head = await readHead(file, format, maxRowBytes, options.encoding);
    const dialect = await format.dialectOf(head);
    const first = {
      offset: head.encoding.start + dialect.start * head.encoding.unit,
      line: 1 + countLines(head.units, dialect.lines.newline, dialect.start),
    };
    return new TextFile(file, format, head.encoding, dialect, first, maxRowBytes);
  }

  private constructor(
    readonly file: SampledFile,
    private readonly format: Format<Row>,
    readonly encoding: Encoding,
    readonly dialect: Dialect<Row>,
    /** Where its rows start. */
    readonly first: TextPosition,
    readonly maxRowBytes: number,
  ) {
    this.#frame = dialect.frame ?? lineFramer(dialect.lines);
  }

  /** The rows from `place` on that start before `end` and fit in `size` bytes, or one long row. */
  async read(
    reader: ByteReader,
    place: TextPosition,
    end: number,
    size: number,
    frame = this.#frame,
  ): Promise<Stretch> {
    const { unit } = this.encoding;
    const most = this.maxRowBytes + TAIL_BYTES;
    let length = Math.min(size, end - place.offset + TAIL_BYTES);
    let limit = (end - place.offset) / unit;
    for (;;) {
      const bytes = await reader.peek(place.offset, length);
      const units = this.encoding.units(bytes);
      const final = bytes.length < length;
      const frames = frame(units, limit, final);
      if (final && bytes.length % unit > 0) {
        const problem = 'ends in half a character. Copy it again.';
        return new RowFault(this, 'UNREADABLE_FILE', place, problem).raise();
      }
      if (final && frames.next === units.length) return { ...frames, place, bytes, units };
      if (frames.next > 0) {
        const after: TextPosition = { offset: place.offset + frames.next * unit };
        if (place.line) after.line = place.line + frames.lineEnds;
        return { ...frames, place, bytes, units, after };
      }
      if (length >= most) return this.#tooLarge(place).raise();
      length = Math.min(2 * length, most);
      // A long row is read by itself, so that what a mark stands for does not depend on `most`.
      limit = 1;
    }
  }

  /** Makes the function that parses a stretch's rows, by their index. */
  parser({ place, bytes, units, starts, ends }: Stretch): (index: number) => Row {
    const { encoding, dialect, maxRowBytes } = this;
    const { unit } = encoding;
    const textOf = this.#decoderOf(bytes, units);
    let places: TextPosition[] | undefined;
    const placeOf = (index: number): TextPosition =>
      (places ??= this.#placesOf(place, units, starts))[index];
    return (index) => {
      const start = starts[index];
      const end = ends[index];
      if ((end - start) * unit > maxRowBytes) throw this.#tooLarge(placeOf(index));
      let text: string | undefined;
      try {
        text = textOf(start, end);
        return dialect.parse(text);
      } catch (error) {
        const at = placeOf(index);
        const advice = 'Correct it, or set onError to "skip".';
        throw text === undefined
          ? new RowFault(this, 'AMBIGUOUS_FILE', at, wrongEncoding(encoding))
          : new RowFault(this, 'BROKEN_ROW', at, `${(error as Error).message} ${advice}`);
      }
    };
  }

  /** Makes the function that gives the text between two units, and throws if it is not valid. */
  #decoderOf(bytes: Buffer, units: string): (start: number, end: number) => string {
    const { encoding } = this;
    const { unit } = encoding;
    // ASCII needs no decoder, which takes as long as parsing does. A slice keeps all `units` alive.
    const ascii = this.format.copiesText
      ? (start: number, end: number): string => units.slice(start, end)
      : asciiCutter(bytes);
    const isUtf8 = encoding.name === 'utf-8';
    const keepsAscii = isUtf8 || (unit === 1 && this.format.copiesText);
    if (keepsAscii && isAscii(bytes)) return ascii;
    return (start, end) => {
      const row = bytes.subarray(start * unit, end * unit);
      return isUtf8 && isAscii(row) ? ascii(start, end) : encoding.decode(row);
    };
  }

  /** The places of some ascending positions in `units`, which begins at `from`. */
  #placesOf(from: TextPosition, units: string, positions: number[]): TextPosition[] {
    let { line } = from;
    return positions.map((at, i) => {
      const offset = from.offset + at * this.encoding.unit;
      if (line === undefined) return { offset };
      line += countLines(units.slice(positions[i - 1] ?? 0, at), this.dialect.lines.newline);
      return { offset, line };
    });
  }

  #tooLarge(place: TextPosition): RowFault {
    const cause = this.dialect.lines.quoted ? 'a quote that is never closed' : 'missing line ends';
    const advice = `Look for ${cause}, or raise maxRowBytes.`;
    const problem = `is longer than ${this.maxRowBytes} bytes. ${advice}`;
    return new RowFault(this, 'ROW_TOO_LARGE', place, problem);
  }
}

/**
 * Makes the function that gives some ASCII bytes as text. Rows that come in order are cut from one
 * short piece, which saves most native calls, and is all that a row which is kept holds on to.
 */
function asciiCutter(bytes: Buffer): (start: number, end: number) => string {
  let piece = '';
  let from = 0;
  return (start, end) => {
    if (start < from || end > from + piece.length) {
      const follows = start >= from && start <= from + piece.length + LINE_END_BYTES;
      const isShort = 4 * (end - start) <= PIECE_BYTES;
      piece = bytes.toString('latin1', start, follows && isShort ? start + PIECE_BYTES : end);
      from = start;
    }
    return piece.slice(start - from, end - from);
  };
}
