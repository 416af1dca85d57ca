/**
 * How loaders and trackers hand their states to a store: as values that never change, cost almost
 * nothing to take, and know what lies between them. Whoever makes them need not know who holds them.
 */
import { adopt, applyChanges } from './apply/state.js';
import { bufferOf } from './bytes.js';
import { readChanges } from './codec/decode.js';
import { writeChanges } from './codec/encode.js';
import { HASH_BYTES } from './codec/format.js';
import { Reader } from './codec/reader.js';
import { Writer } from './codec/writer.js';
import { copy, mapChildren } from './copy.js';
import type { Delta } from './delta.js';
import { weigh, weighEdit } from './diff/weigh.js';
import { fromTrie, toTrie } from './flatten.js';
import { kindOf } from './kind.js';
import { Trail } from './path.js';

/** A history may log this many bytes however small its state, so that it seldom starts again. */
const LEAST_ROOM = 64 * 1024;
/** About what an entry of the log takes in memory, besides its bytes. */
const ENTRY_BYTES = 128;

/** A state, and the changes that were made to it since. It only ever grows. */
export class History {
  /** Each entry is the changes of one delta, encoded, and so out of the reach of its receiver. */
  readonly log: Uint8Array[] = [];
  /** About how many bytes the first state encodes to. */
  readonly weight: number;
  #room: number;
  #latest: Revision | undefined;

  /** Takes over a copy that nothing else refers to, with tensors as host records. */
  constructor(readonly first: unknown) {
    this.weight = weigh(first);
    this.#room = Math.max(this.weight, LEAST_ROOM);
  }

  /**
   * Logs changes that have been applied. It gives `false` once the log would outweigh the state:
   * then drop the history, and start another when a revision is next wanted.
   */
  record(changes: Delta['changes']): boolean {
    if (changes.length === 0) return this.#room >= 0;
    this.#room -= ENTRY_BYTES;
    // A new copy of the state is cheaper than so large a change, as when all weights moved.
    const most = Math.min(this.#room, Math.max(this.weight / 4, LEAST_ROOM));
    if (weighChanges(changes) > most) this.#room = -1;
    if (this.#room < 0) return false;
    const entry = encodeChanges(changes);
    this.#room -= entry.length;
    this.log.push(entry);
    this.#latest = undefined;
    return true;
  }

  /** The state after all that has been recorded. */
  revision(): Revision {
    return (this.#latest ??= new Revision(this, this.log.length));
  }
}

/** A state as it was at one moment. It stays so, whatever becomes of its tracker. */
export class Revision {
  constructor(
    readonly history: History,
    /** How many entries of the log lead to it. */
    readonly length: number,
  ) {}

  /** A fresh copy that the caller owns, with tensors as host records. */
  read(): unknown {
    const { first, log } = this.history;
    const state = copy(first, new Trail());
    if (this.length === 0) return state;
    let root = toTrie(state);
    for (let i = 0; i < this.length; i++) root = applyChanges(root, decodeChanges(log[i]), adopt);
    return fromTrie(root, new Trail(), (leaf) => leaf);
  }

  /** As `read`, for a caller that only looks, which may spare a copy. */
  lend(): unknown {
    return this.length === 0 ? this.history.first : this.read();
  }

  /** The encoded changes that lead here from `earlier`, if that is on the way. */
  since(earlier: Revision): Uint8Array[] | undefined {
    const isOnTheWay = earlier.history === this.history && earlier.length <= this.length;
    return isOnTheWay ? this.history.log.slice(earlier.length, this.length) : undefined;
  }
}

/**
 * The method by which an object gives its outline: its state as small plain data that nobody will
 * change, with a `Revision` in place of each large part, anywhere in its objects and arrays.
 */
export const OUTLINE = Symbol('outline');

export interface Outlined {
  [OUTLINE](): unknown;
}

/** An outline that is kept for later. In a saved state it stands for its `stateDict()`. */
export class Snapshot<State> implements Outlined {
  readonly #outline: unknown;

  constructor(outline: unknown) {
    this.#outline = outline;
  }

  /** The whole state, as a fresh copy. */
  stateDict(): State {
    return fill(this.#outline, new Trail()) as State;
  }

  [OUTLINE](): unknown {
    return this.#outline;
  }
}

function fill(outline: unknown, trail: Trail): unknown {
  if (outline instanceof Revision) return outline.read();
  const kind = kindOf(outline);
  if (kind !== 'Object' && kind !== 'Array') return copy(outline, trail);
  return mapChildren(outline as object, kind, trail, (child, key) => fill(child, trail.at(key)));
}

function weighChanges(changes: Delta['changes']): number {
  let weight = 0;
  for (const [, change] of changes) {
    if (change.op === 'set' || change.op === 'patch') weight += weighEdit(change);
  }
  return weight;
}

const writer = new Writer();

function encodeChanges(changes: Delta['changes']): Uint8Array {
  writer.startFile();
  writeChanges(writer, changes);
  return writer.finishBytes(0).subarray(0, -HASH_BYTES);
}

/** With any such map, a reader gives Buffers as they are in a state, and not as a delta holds them. */
const NONE_DETACHED = new Map<string, ArrayBuffer>();

/** Reads an entry of a history's log, as changes whose values a state may adopt. */
export function decodeChanges(entry: Uint8Array): Delta['changes'] {
  const view = new DataView(entry.buffer, entry.byteOffset, entry.length);
  return readChanges(new Reader(bufferOf(entry), view, 0, entry.length, NONE_DETACHED));
}
