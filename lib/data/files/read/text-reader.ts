import { setMaxListeners } from 'node:events';
import { ByteReader } from './bytes.js';
import { CHUNK_BYTES, withFirstChunks } from './chunks.js';
import type { Mark, Window, WindowReader } from './cursor.js';
import type { SampledFile } from './fingerprint.js';
import { LookAhead } from './look-ahead.js';
import { Ruler } from './ruler.js';
import { Seeker } from './seek.js';
import type { TextPosition, TextFile } from './text-file.js';
import type { TextPiece } from './text-share.js';

interface TextMark extends Mark {
  line?: number;
  /** How many rows have been dealt, to this partition or others. */
  dealt?: number;
}

interface Settings<Row> {
  windowBytes: number;
  /** What is fetched ahead from a server within the pieces in hand, and as much again beyond them. */
  aheadBytes: number;
  interleave: number;
  open(file: SampledFile): Promise<TextFile<Row>>;
}

interface OpenFile<Row> {
  text: TextFile<Row>;
  seeker: Seeker;
}

/** A piece whose first bytes have come. */
interface OpenPiece<Row> {
  text: TextFile<Row>;
  first: TextPosition;
  bytes: ByteReader;
}

/** What is done for a piece before its turn: it is opened, or the start of its file is fetched. */
interface Prepared<Row> {
  open?: OpenPiece<Row>;
  fetched?: SampledFile;
}

/** Reads a partition's pieces of text files, a window at a time. */
export class TextReader<Row> implements WindowReader<Row, TextMark> {
  readonly ruler: Ruler;
  /** The files that have been begun and still have a piece to come. */
  readonly #files = new Map<SampledFile, Promise<OpenFile<Row>>>();
  readonly #lastPieces: Map<SampledFile, number>;
  readonly #inHand = new Map<number, OpenPiece<Row>>();
  readonly #ahead: LookAhead<Prepared<Row>>;
  readonly #pieceAheadBytes: number;
  readonly #stop = new AbortController();

  constructor(
    private readonly pieces: TextPiece[],
    private readonly settings: Settings<Row>,
  ) {
    const { aheadBytes, interleave } = settings;
    const lengths = pieces.map(({ file, start, end }) => Math.min(end, file.size) - start);
    this.ruler = new Ruler(lengths);
    this.#lastPieces = new Map(pieces.map(({ file }, index) => [file, index]));
    this.#pieceAheadBytes = Math.max(CHUNK_BYTES, aheadBytes / Math.min(interleave, pieces.length));
    // An open piece also holds the chunk in hand, and its last chunk may be half as long again.
    const mostHeld = Math.min(this.#pieceAheadBytes + 1.5 * CHUNK_BYTES, aheadBytes);
    this.#ahead = new LookAhead({
      count: pieces.length,
      budget: aheadBytes,
      bytesOf: (piece) =>
        pieces[piece].file.remote ? Math.min(lengths[piece], mostHeld) : Infinity,
      start: (piece, signal) => this.#prepare(piece, signal),
      discard: async ({ open }) => open?.bytes.close(),
    });
    setMaxListeners(0, this.#stop.signal);
  }

  async read(mark: TextMark): Promise<Window<Row, TextMark> | undefined> {
    const { piece, offset, line, dealt = 0 } = mark;
    if (piece >= this.pieces.length) return undefined;
    const { start, end, owns, countsOn } = this.pieces[piece];
    const marked = offset === undefined ? undefined : { offset, line };
    const open =
      this.#inHand.get(piece) ?? (await (marked ? this.#open(piece, marked) : this.#begin(piece)));
    if (!open) {
      const next = await this.#leave(piece);
      return { length: 0, row: () => undefined as never, next, span: [0, 0] };
    }

    this.#inHand.set(piece, open);
    const { text, bytes } = open;
    const place = marked ?? open.first;
    const stretch = await text.read(bytes, place, end, this.settings.windowBytes);
    const { after } = stretch;
    const { starts } = stretch.frames;
    const goesOn = after && after.offset < end;
    const { packing } = bytes;
    const to = goesOn ? after.offset * packing - start : Infinity;
    const span = this.ruler.span(piece, place.offset * packing - start, to);
    const next: TextMark = goesOn ? { piece, ...after } : await this.#leave(piece);
    const parse = text.parser(stretch);
    if (!owns) return { length: starts.length, row: parse, next, span };

    if (goesOn || countsOn) next.dealt = dealt + starts.length;
    const owned = [...starts.keys()].filter((index) => owns(dealt + index));
    return { length: owned.length, row: (index) => parse(owned[index]), next, span };
  }

  passOver(pieces: number): void {
    this.#ahead.passOver(pieces);
  }

  async close(): Promise<void> {
    this.#stop.abort('closed');
    await Promise.all([this.#ahead.close(), ...[...this.#inHand.keys()].map(this.#leave, this)]);
  }

  /** zstd is not unpacked early, since even a small file may take a window of 128 MiB. */
  async #prepare(piece: number, signal: AbortSignal): Promise<Prepared<Row>> {
    const { file } = this.pieces[piece];
    if (!file.remote || file.compression !== 'zstd') return { open: await this.#open(piece) };
    return { fetched: await withFirstChunks(file, 1, signal) };
  }

  async #begin(piece: number): Promise<OpenPiece<Row> | undefined> {
    const { open, fetched } = await this.#ahead.take(piece);
    return fetched ? this.#open(piece, undefined, fetched) : open;
  }

  /** Gives nothing for a piece in which no row starts. */
  async #open(
    piece: number,
    from?: TextPosition,
    fetched?: SampledFile,
  ): Promise<OpenPiece<Row> | undefined> {
    const { file, start, end } = this.pieces[piece];
    const opening = this.#files.get(file) ?? this.#openFile(fetched ?? file);
    this.#files.set(file, opening);
    const { text, seeker } = await opening;
    const first = from ?? (await seeker.firstRow(start, end));
    if (!first || first.offset >= end) return undefined;
    const bytes = new ByteReader(text.file, first.offset, end, this.#pieceAheadBytes);
    await bytes.peek(first.offset, 1);
    return { text, first, bytes };
  }

  async #openFile(file: SampledFile): Promise<OpenFile<Row>> {
    // Closing ends every request for it, whichever reader has made it.
    const { signal } = this.#stop;
    const { read, stream } = file;
    const text = await this.settings.open({
      ...file,
      read: (start, end) => read(start, end, signal),
      stream: stream && ((start) => stream(start, signal)),
    });
    return { text, seeker: new Seeker(text) };
  }

  async #leave(piece: number): Promise<TextMark> {
    const { file } = this.pieces[piece];
    if (this.#lastPieces.get(file) === piece) this.#files.delete(file);
    const open = this.#inHand.get(piece);
    this.#inHand.delete(piece);
    await open?.bytes.close();
    return { piece: piece + 1 };
  }
}
