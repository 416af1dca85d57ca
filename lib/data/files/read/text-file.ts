import { TAIL_BYTES, type ByteReader } from './bytes.js';
import type { Encoding } from './encoding.js';
import type { SampledFile } from './fingerprint.js';
import type { Dialect, Format, TextFileOptions } from '../formats/format.js';
import { countLines, lineFramer, type Framer, type Frames } from './frame.js';
import { readHead, wrongEncoding } from './head.js';
import { RowFault } from './row-fault.js';
import { rowDecoder } from './row-text.js';

/** A byte offset in a file's content. Its line is known to a reader that came from the start. */
export interface TextPosition {
  offset: number;
  line?: number;
}

/** Whole rows, not yet parsed. */
export interface Stretch {
  /** Is not spread into this, since V8 would give each such object a hidden class of its own. */
  frames: Frames;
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
      if (final && frames.next === units.length) return { frames, place, bytes, units };
      if (frames.next > 0) {
        const after: TextPosition = { offset: place.offset + frames.next * unit };
        if (place.line) after.line = place.line + frames.lineEnds;
        return { frames, place, bytes, units, after };
      }
      if (length >= most) return this.#tooLarge(place).raise();
      length = Math.min(2 * length, most);
      // A long row is read by itself, so that what a mark stands for does not depend on `most`.
      limit = 1;
    }
  }

  /** Makes the function that parses a stretch's rows, by their index. */
  parser({ frames, place, bytes, units }: Stretch): (index: number) => Row {
    const { starts, ends } = frames;
    const { encoding, dialect, maxRowBytes } = this;
    const { unit } = encoding;
    const textOf = rowDecoder(encoding, bytes, this.format.copiesText ? units : undefined);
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
