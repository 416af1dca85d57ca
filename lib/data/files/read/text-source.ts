import { Pipeline } from '../../pipeline.js';
import { ByteReader, TAIL_BYTES } from './bytes.js';
import { WindowCursor, type Mark, type Window, type WindowReader } from './cursor.js';
import type { Pattern } from '../locate/find.js';
import { findFileSet } from './file-set.js';
import type { SampledFile } from './fingerprint.js';
import type { Format, TextFileOptions } from '../formats/format.js';
import { Ruler } from './ruler.js';
import { Seeker } from './seek.js';
import { TextFile } from './text-file.js';
import { textShare, type TextPiece } from './text-share.js';

/** Stored loader states rely on both. A shuffled window holds a block, and mixes its rows. */
const WINDOW_BYTES = 2 ** 16;
const SHUFFLED_WINDOW_BYTES = 2 ** 20 + TAIL_BYTES;

interface TextMark extends Mark {
  line?: number;
  /** How many rows have been dealt, to this partition or others. */
  dealt?: number;
}

/** The source of a format whose rows are stretches of text. */
export function textSource<Row>(
  patterns: Pattern[],
  format: Format<Row>,
  { ...options }: TextFileOptions,
): Pipeline<Row> {
  return new Pipeline(async () => {
    // The first release read whatever lay among text files.
    const { files, fingerprint } = await findFileSet(patterns, undefined, /./);
    return {
      fingerprint: { ...format.fingerprint, ...fingerprint },
      fresh: true,
      endless: false,
      open(pass, state) {
        const reader = new TextReader(
          textShare(files, pass, format.uncut),
          pass.shuffle ? SHUFFLED_WINDOW_BYTES : WINDOW_BYTES,
          (file) => TextFile.open(file, format, options),
        );
        return new WindowCursor(reader, pass, state, options.onError === 'skip');
      },
    };
  });
}

class TextReader<Row> implements WindowReader<Row, TextMark> {
  /** The files that have been begun and still have a piece to come. */
  readonly #begun = new Map<SampledFile, { text: TextFile<Row>; seeker: Seeker }>();
  readonly #lastPieces: Map<SampledFile, number>;
  readonly #ruler: Ruler;
  #bytes?: ByteReader;

  constructor(
    private readonly pieces: TextPiece[],
    private readonly windowBytes: number,
    private readonly open: (file: SampledFile) => Promise<TextFile<Row>>,
  ) {
    this.#lastPieces = new Map(pieces.map(({ file }, index) => [file, index]));
    this.#ruler = new Ruler(pieces.map(({ file, start, end }) => Math.min(end, file.size) - start));
  }

  async read(mark: TextMark): Promise<Window<Row, TextMark> | undefined> {
    if (mark.piece >= this.pieces.length) return undefined;
    const { file, start, end, owns, countsOn } = this.pieces[mark.piece];
    const { text, seeker } = await this.#begin(file);
    const { offset, line, dealt = 0 } = mark;
    const place = offset === undefined ? await seeker.firstRow(start, end) : { offset, line };
    if (!place || place.offset >= end) {
      const next = await this.#leave(mark.piece);
      return { length: 0, row: () => undefined as never, next, span: [0, 0] };
    }

    this.#bytes ??= new ByteReader(file, place.offset, end);
    const stretch = await text.read(this.#bytes, place, end, this.windowBytes);
    const { starts, after } = stretch;
    const goesOn = after && after.offset < end;
    const { packing } = this.#bytes;
    const to = goesOn ? after.offset * packing - start : Infinity;
    const span = this.#ruler.span(mark.piece, place.offset * packing - start, to);
    const next: TextMark = goesOn ? { piece: mark.piece, ...after } : await this.#leave(mark.piece);
    const parse = text.parser(stretch);
    if (!owns) return { length: starts.length, row: parse, next, span };

    if (goesOn || countsOn) next.dealt = dealt + starts.length;
    const owned = [...starts.keys()].filter((index) => owns(dealt + index));
    return { length: owned.length, row: (index) => parse(owned[index]), next, span };
  }

  async close(): Promise<void> {
    await this.#bytes?.close();
    this.#bytes = undefined;
  }

  async #begin(file: SampledFile): Promise<{ text: TextFile<Row>; seeker: Seeker }> {
    let begun = this.#begun.get(file);
    if (!begun) {
      const text = await this.open(file);
      this.#begun.set(file, (begun = { text, seeker: new Seeker(text) }));
    }
    return begun;
  }

  async #leave(piece: number): Promise<TextMark> {
    const { file } = this.pieces[piece];
    if (this.#lastPieces.get(file) === piece) this.#begun.delete(file);
    await this.close();
    return { piece: piece + 1 };
  }
}
