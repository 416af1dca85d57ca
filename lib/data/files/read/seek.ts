import { ByteReader, TAIL_BYTES } from './bytes.js';
import { lineFramer } from './frame.js';
import { Quotes } from './quotes.js';
import type { TextPosition, TextFile } from './text-file.js';

/** Looking back goes by a fixed grid, so that no stretch is read twice in an epoch. */
const GRID_BYTES = 2 ** 20;

/** What some lines do to being inside a quoted field. */
type Effect = Pick<Quotes, 'inside' | 'certain' | 'met'>;

/** Finds rows from the middle of a file. */
export class Seeker {
  readonly #effects = new Map<string, Effect>();

  constructor(private readonly text: TextFile<unknown>) {}

  /** Where the first row that starts from `start` up to `end` lies, if there is one. */
  async firstRow(start: number, end: number): Promise<TextPosition | undefined> {
    const { text } = this;
    if (start <= text.first.offset) return text.first;
    const line = await this.#firstLine(start, end);
    if (!line || !text.dialect.lines.quoted || !(await this.#inQuotes(start))) return line;
    const restOfRow = lineFramer(text.dialect.lines, { startsInQuotes: true });
    return this.#reading(line.offset, line.offset, async (reader) => {
      return (await text.read(reader, line, line.offset + 1, TAIL_BYTES, restOfRow)).after;
    });
  }

  async #firstLine(start: number, end: number): Promise<TextPosition | undefined> {
    const { first, encoding, dialect, file } = this.text;
    if (start <= first.offset) return first;
    const { unit } = encoding;
    const before = Math.ceil(start / unit) * unit - unit;
    return this.#reading(before, before, async (reader) => {
      for (let offset = before; offset < Math.min(end, file.size); offset += TAIL_BYTES) {
        const units = encoding.units(await reader.peek(offset, TAIL_BYTES));
        const at = units.indexOf(dialect.lines.newline);
        if (at < 0) continue;
        const line = offset + (at + 1) * unit;
        return line < end ? { offset: line } : undefined;
      }
      return undefined;
    });
  }

  /**
   * Whether the first line from `offset` on starts inside a quoted field. This is no guess: it
   * looks back to a quote that settles it, to the first row, or further than a row may be long.
   */
  async #inQuotes(offset: number): Promise<boolean> {
    let inside = false;
    let unquotedBytes = 0;
    for (let end = offset, step = TAIL_BYTES; end > this.text.first.offset; step = GRID_BYTES) {
      const start = Math.floor((end - 1) / step) * step;
      const key = `${start} ${end}`;
      const effect = this.#effects.get(key) ?? (await this.#effectOf(start, end));
      this.#effects.set(key, effect);
      inside = inside !== effect.inside;
      unquotedBytes = effect.met ? 0 : unquotedBytes + end - start;
      if (effect.certain || unquotedBytes > this.text.maxRowBytes + GRID_BYTES) break;
      end = start;
    }
    return inside;
  }

  /** Of the lines that start from `start` up to `end`. */
  async #effectOf(start: number, end: number): Promise<Effect> {
    const { text } = this;
    const lines = lineFramer({ newline: text.dialect.lines.newline });
    const effect = { inside: false, certain: false, met: false };
    let place = await this.#firstLine(start, end);
    return this.#reading(place?.offset ?? end, end, async (reader) => {
      while (place && place.offset < end) {
        const { frames, units, after } = await text.read(reader, place, end, 2 * GRID_BYTES, lines);
        const quotes = new Quotes(units, text.dialect.lines, effect.inside);
        effect.inside = quotes.passTo(frames.next);
        effect.certain ||= quotes.certain;
        effect.met ||= quotes.met;
        place = after;
      }
      return effect;
    });
  }

  async #reading<T>(
    start: number,
    end: number,
    use: (bytes: ByteReader) => Promise<T>,
  ): Promise<T> {
    const reader = new ByteReader(this.text.file, start, end);
    try {
      return await use(reader);
    } finally {
      await reader.close();
    }
  }
}
