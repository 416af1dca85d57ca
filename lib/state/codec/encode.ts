import { describe } from '../../errors.js';
import { malformed, type Change, type Delta, type Piece } from '../delta.js';
import { isObject, kindOf } from '../kind.js';
import { MAX_DEPTH, sharedLength, type Path } from '../path.js';
import { BYTE, MAGIC, MAJOR, MAX_NESTING, TAG, VERSION } from './format.js';
import { Writer } from './writer.js';

const writer = new Writer();

/**
 * Turns a delta into bytes that every later release reads. They have an ArrayBuffer to themselves.
 *
 * @throws `MALFORMED_DELTA` if it is no delta, or was altered after it was made.
 * @example
 * const bytes = encodeDelta(sender.generateDelta(state));
 */
export function encodeDelta(delta: Delta): Uint8Array {
  checkDelta(delta, true);
  return writer.finishBytes(delta.hash);
}

/** The hash of a delta's encoding, which leaves out its `hash` field. */
export function hashDelta(delta: Delta, keepBytes = false): number {
  checkFields(delta);
  writer.start(keepBytes);
  writer.byte(MAGIC);
  writer.byte(VERSION);
  writer.head(MAJOR.array, 5);
  writer.double(delta.base);
  writer.number(delta.sequence);
  writer.byte(delta.snapshot ? BYTE.true : BYTE.false);
  writer.value(delta.workerId, 0);
  writeChanges(writer, delta.changes);
  return writer.finishHash();
}

/** Throws unless the delta has the right shape throughout, and is as it was made. */
export function checkDelta(delta: Delta, keepBytes = false): void {
  if (hashDelta(delta, keepBytes) !== delta.hash)
    throw malformed('it was altered after it was made');
}

export function checkFields(delta: Delta): void {
  if (!isObject(delta) || !Array.isArray(delta.changes)) {
    const hint = ArrayBuffer.isView(delta) ? ', which needs decodeDelta first' : '';
    throw malformed(`expected an object with a list of changes, found ${describe(delta)}${hint}`);
  }
  const { base, sequence, snapshot, workerId } = delta;
  const hasWorker = workerId === null || typeof workerId === 'string' || isCount(workerId);
  if (!isCount(base) || !isCount(sequence) || typeof snapshot !== 'boolean' || !hasWorker) {
    throw malformed('it does not say which state it follows');
  }
}

/** Writes changes as nested maps, so that paths that start alike spell their start once. */
export function writeChanges(writer: Writer, changes: Delta['changes']): void {
  let previous: Path = [];
  let open = 0;
  writer.byte(BYTE.branch);
  for (let i = 0; i < changes.length; i++) {
    const path = pathOf(changes[i]);
    const next = i + 1 < changes.length ? changes[i + 1]?.[0] : undefined;
    const hasBelow = Array.isArray(next) && sharedLength(path, next) === path.length;
    for (const shared = sharedLength(previous, path); open > shared; open--) writer.byte(BYTE.end);
    for (; open < (hasBelow ? path.length : path.length - 1); open++) {
      writer.string(path[open]);
      writer.byte(BYTE.branch);
    }
    if (open < path.length) writer.string(path[open]);
    else writer.byte(BYTE.null); // The change is to the open branch itself.
    writeChange(writer, changes[i][1], path, 0);
    previous = path;
  }
  for (; open >= 0; open--) writer.byte(BYTE.end);
}

function pathOf(entry: unknown): Path {
  const path: unknown = Array.isArray(entry) && entry[0];
  if (Array.isArray(path) && path.length <= MAX_DEPTH) {
    let length = 0;
    while (length < path.length && typeof path[length] === 'string') length++;
    if (length === path.length) return path;
  }
  throw malformed(`a change lacks a path of at most ${MAX_DEPTH} strings`);
}

function writeChange(writer: Writer, change: Change | undefined, path: Path, depth: number): void {
  if (depth > MAX_NESTING) throw malformed('it is nested too deeply', path);
  if (change?.op === 'set') return writer.value(change.value, depth);
  if (change?.op === 'tombstone' && depth === 0) return writer.byte(BYTE.tombstone);
  if (change?.op === 'order' && depth === 0) {
    writer.head(MAJOR.tag, TAG.order);
    return writePieces(writer, change.pieces, path, depth);
  }
  if (change?.op !== 'patch' || !Array.isArray(change.edits)) {
    throw malformed(`${describe(change?.op)} is not a valid change here`, path);
  }
  writer.head(MAJOR.tag, TAG.patch);
  writer.head(MAJOR.array, 2);
  writer.head(MAJOR.map, change.edits.length);
  for (const edit of change.edits) {
    if (!Array.isArray(edit) || !isCount(edit[0])) throw malformed('an edit has no position', path);
    writer.number(edit[0]);
    writeChange(writer, edit[1], path, depth + 1);
  }
  writePieces(writer, change.pieces, path, depth);
}

function writePieces(writer: Writer, pieces: Piece[], path: Path, depth: number): void {
  if (!Array.isArray(pieces)) throw malformed('a patch has no pieces', path);
  writer.head(MAJOR.array, 3 * pieces.length);
  let end = 0;
  for (const piece of pieces) {
    const kind = kindOf(piece?.added);
    if (
      (kind !== 'Array' && kind !== 'Uint8Array') ||
      !isCount(piece.from) ||
      !isCount(piece.count)
    ) {
      throw malformed('a piece is incomplete', path);
    }
    writer.number(piece.from - end);
    writer.number(piece.count);
    if (kind === 'Array') writer.value(piece.added, depth);
    else writer.bytes(piece.added as Uint8Array);
    end = piece.from + piece.count;
  }
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
