import type { DogearError } from '../../../errors.js';
import { interleave } from '../../interleave.js';
import { END, type Awaitable, type Cursor, type Gauge, type Pass } from '../../plan.js';
import { draw, fold, type RandomKey } from '../../random.js';
import type { Ruler } from './ruler.js';

/** Where a window starts: a piece of the partition's share, and what its reader needs to seek. */
export interface Mark {
  piece: number;
  offset?: number;
}

/** Rows that are in memory together. A mark always gives the same window. */
export interface Window<Row, At extends Mark> {
  length: number;
  /** Makes a row that nothing else holds, or throws a `BrokenRow`. */
  row(index: number): Row;
  next: At;
  /** About where it starts and ends, in fractions of the partition's share. */
  span: [number, number];
}

export interface WindowReader<Row, At extends Mark> {
  /**
   * Nothing after the last piece. Within a piece, each mark but the first is the `next` of the last
   * window. Under `interleave`, several pieces are read at once, and `close` may come twice.
   */
  read(mark: At): Promise<Window<Row, At> | undefined>;
  /** The first `pieces` were begun before a resume, so none of them is to be fetched ahead. */
  passOver(pieces: number): void;
  close(): Awaitable<void>;
}

/** A row that cannot be given. */
export abstract class BrokenRow {
  abstract readonly skippable: boolean;
  /** What is known of it at once. */
  abstract readonly error: DogearError;
  /** Ends the reading, with an error that may take time to say more. */
  abstract raise(): Promise<never>;
}

export interface WindowOptions {
  /** It measures the reader's pieces. */
  ruler: Ruler;
  /** How many pieces are drawn from at once. */
  interleave?: number;
  skipsBroken?: boolean;
}

/** A cursor over a reader's pieces, one after another or interleaved. */
export function openWindows<Row, At extends Mark>(
  reader: WindowReader<Row, At>,
  pass: Pass,
  state: unknown,
  { ruler, interleave: width = 1, skipsBroken }: WindowOptions,
): Cursor<Row> {
  if (width === 1) return new WindowCursor(reader, pass, state, skipsBroken);
  const resumed = state as Interleaved | undefined;
  reader.passOver(resumed?.begun ?? 0);
  const early = startReading(reader, resumed?.open, width, ruler.pieces);
  const gauges = new Map<number, Gauge>();
  const read = (mark: At): Promise<Window<Row, At> | undefined> => {
    const window = early.get(mark.piece) ?? reader.read(mark);
    early.delete(mark.piece);
    return window;
  };
  const open = (piece: number, saved: unknown): Cursor<Row> =>
    new WindowCursor<Row, At>(
      {
        read: async (mark) => (mark.piece === piece ? read(mark) : undefined),
        close: () => void gauges.delete(piece),
      },
      { ...pass, watch: (gauge) => void gauges.set(piece, gauge) },
      saved ?? { piece, given: 0 },
      skipsBroken,
    );
  const cursor = interleave({ count: ruler.pieces, open }, width, pass, state);
  pass.watch?.(() => {
    const { begun, open } = cursor.state() as Interleaved;
    let given = begun > 0 ? ruler.span(begun - 1, 0, Infinity)[1] : 0;
    for (const piece of Object.keys(open).map(Number)) {
      const [start, end] = ruler.span(piece, 0, Infinity);
      given -= end - (gauges.get(piece)?.() ?? start);
    }
    return given > 0 ? given : undefined;
  });
  return {
    ...cursor,
    async close() {
      // Closing ends the early reads soon, and what they have opened by then must be closed too.
      await Promise.allSettled([reader.close(), ...early.values()]);
      await reader.close();
    },
  };
}

/** The state of `interleave`: the mark of each piece in hand, if it has been read from. */
interface Interleaved {
  begun: number;
  open: Record<number, Mark | null>;
}

/** Asks for the first window of all pieces in hand at once, so that their waits overlap. */
function startReading<Row, At extends Mark>(
  reader: WindowReader<Row, At>,
  inHand: Interleaved['open'] | undefined,
  width: number,
  pieces: number,
): Map<number, Promise<Window<Row, At> | undefined>> {
  const marks = Object.entries(inHand ?? Array(Math.min(width, pieces)).fill(null));
  return new Map(
    marks.map(([index, mark]) => {
      const window = reader.read(mark ?? { piece: Number(index) });
      // Its failure is thrown when its turn comes.
      window.catch(() => {});
      return [Number(index), window];
    }),
  );
}

/** Goes through a partition's windows. Its state is a window's mark, and how far it is in there. */
export class WindowCursor<Row, At extends Mark> implements Cursor<Row> {
  #mark: At;
  #given: number;
  #window?: Window<Row, At>;
  #order?: Uint32Array;

  constructor(
    private readonly reader: Omit<WindowReader<Row, At>, 'passOver'>,
    private readonly pass: Pass,
    state: unknown,
    private readonly skipsBroken = false,
  ) {
    const { given, ...mark } = (state ?? { piece: 0, given: 0 }) as At & { given: number };
    this.#mark = mark as unknown as At;
    this.#given = given;
    pass.watch?.(() => this.#gauge());
  }

  next(): Awaitable<Row | typeof END> {
    const row = this.#take();
    return row === END ? this.#readOn() : row;
  }

  state(): unknown {
    return { ...this.#mark, given: this.#given };
  }

  close(): Awaitable<void> {
    this.#window = undefined;
    return this.reader.close();
  }

  #gauge(): number | undefined {
    if (!this.#window?.length) return undefined;
    const { length, span } = this.#window;
    return span[0] + ((span[1] - span[0]) * this.#given) / length;
  }

  /** The next row of the window in hand, if it has one. */
  #take(): Awaitable<Row | typeof END> {
    const window = this.#window;
    while (window && this.#given < window.length) {
      const position = this.#given++;
      try {
        return window.row(this.#order ? this.#order[position] : position);
      } catch (fault) {
        if (!(fault instanceof BrokenRow)) throw fault;
        if (!this.skipsBroken || !fault.skippable) return fault.raise();
        this.pass.skip(fault.error);
      }
    }
    return END;
  }

  async #readOn(): Promise<Row | typeof END> {
    for (;;) {
      if (this.#window) [this.#mark, this.#given] = [this.#window.next, 0];
      // Let go first, so that two row groups are never in memory together.
      this.#window = undefined;
      this.#window = await this.reader.read(this.#mark);
      if (!this.#window) return END;
      if (this.pass.shuffle) {
        const { piece, offset = 0 } = this.#mark;
        const key = [1, this.pass.partition, piece, offset].reduce(fold, this.pass.key);
        this.#order = shuffled(this.#window.length, key);
      }
      const row = this.#take();
      if (row !== END) return row;
    }
  }
}

function shuffled(length: number, key: RandomKey): Uint32Array {
  const order = new Uint32Array(length);
  for (let i = 0; i < length; i++) {
    const other = Math.floor(draw(key, i) * (i + 1));
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}
