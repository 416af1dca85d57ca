/** Stored loader states rely on the order in which parts are drawn from, so it may never change. */
import { integer } from '../options.js';
import { END, type Awaitable, type Cursor, type Pass } from './plan.js';
import { closeAll } from './close.js';
import { draw, fold } from './random.js';
import { after, AGAIN, stepping, type Step } from './stages/step.js';

/** The rule for a source's option `interleave`. */
export const INTERLEAVE = integer(1, 4096);

/** A partition's share of a source, in parts such as shards or blocks that are read on their own. */
export interface Parts<Row> {
  count: number;
  /** `state` is `undefined` at the part's start. A part's cursor never has the state `null`. */
  open(index: number, state: unknown): Awaitable<Cursor<Row>>;
}

export interface InterleaveState<Part = unknown> {
  /** How many parts have been begun. */
  begun: number;
  /** Counts the draws under `shuffle`, and else is the slot whose turn it is. */
  turn: number;
  /** The state of each part in hand, by its index, or `null` if it has not been read yet. */
  open: Record<number, Part | null>;
}

interface Slot<Row> {
  index: number;
  /** A part is opened when it is first drawn from. Until then, `saved` stands for it. */
  cursor?: Cursor<Row>;
  saved: unknown;
}

/**
 * Draws from `width` parts at once: in turn, or at random if the pass shuffles. A part that ends is
 * closed, and the next one is begun.
 */
export function interleave<Row>(
  parts: Parts<Row>,
  width: number,
  pass: Pass,
  state: unknown,
): Cursor<Row> {
  const start = (state ?? { begun: 0, turn: 0, open: {} }) as InterleaveState;
  const key = fold(fold(pass.key, 2), pass.partition);
  const slots: Slot<Row>[] = Object.entries(start.open).map(([index, saved]) => ({
    index: Number(index),
    saved,
  }));
  let { begun, turn } = start;
  let chosen = 0;

  function choose(): Step<Row> {
    while (slots.length < width && begun < parts.count) slots.push({ index: begun++, saved: null });
    if (slots.length === 0) return END;
    if (slots.length === 1) chosen = 0;
    else chosen = pass.shuffle ? Math.floor(draw(key, turn++) * slots.length) : turn % slots.length;
    const slot = slots[chosen];
    if (slot.cursor) return after(slot.cursor.next(), handOn);
    return after(parts.open(slot.index, slot.saved ?? undefined), (cursor): Step<Row> => {
      slot.cursor = cursor;
      return after(cursor.next(), handOn);
    });
  }
  function handOn(row: Row | typeof END): Step<Row> {
    if (!pass.shuffle) turn = row === END ? chosen : chosen + 1;
    if (row !== END) return row;
    const [{ cursor }] = slots.splice(chosen, 1);
    return after(cursor?.close(), (): Step<Row> => AGAIN);
  }
  return {
    next: stepping<Row>(choose),
    state(): InterleaveState {
      const open: InterleaveState['open'] = {};
      for (const { index, cursor, saved } of slots) open[index] = cursor ? cursor.state() : saved;
      return { begun, turn, open };
    },
    close: () => closeAll(slots.map(({ cursor }) => cursor)),
  };
}
