import { isUint8Array } from 'node:util/types';
import { describe, DogearError } from '../../errors.js';
import { bufferOf } from '../bytes.js';
import type { Change, Delta, Edit, Patch, Piece } from '../delta.js';
import { MAX_DEPTH } from '../path.js';
import { checkFields, isCount } from './encode.js';
import { BYTE, HASH_BYTES, MAGIC, MAJOR, MAX_NESTING, TAG, VERSION } from './format.js';
import { Hash } from './hash.js';
import { Reader } from './reader.js';

/**
 * Reads what `encodeDelta` wrote. The delta shares no memory with the bytes.
 *
 * @throws `DAMAGED_BYTES` if they fail their checksum, `UNSUPPORTED_VERSION` if a newer release wrote
 * them, and `INVALID_ARGUMENT` for anything but a Uint8Array.
 * @example
 * receiver.applyDelta(decodeDelta(bytes));
 */
export function decodeDelta(bytes: Uint8Array): Delta {
  const reader = open(bytes);
  const hash = reader.view.getFloat64(reader.end);
  if (new Hash().finish(reader.view, reader.end) !== hash) {
    throw damaged(`These ${bytes.length} bytes do not match their checksum`);
  }
  if (bytes[1] !== VERSION) {
    const message = `The delta has format ${bytes[1]}, and this release reads ${VERSION}.`;
    throw new DogearError('UNSUPPORTED_VERSION', `${message} Upgrade Dogear.`);
  }
  if (reader.head(MAJOR.array) !== 5) reader.fail('the header has the wrong length');
  const base = reader.number();
  const sequence = reader.number();
  const snapshot = reader.value(0);
  const workerId = reader.value(0);
  const delta = { changes: readChanges(reader), base, sequence, snapshot, workerId, hash } as Delta;
  if (reader.at !== reader.end) reader.fail('more follows its end');
  checkFields(delta);
  return delta;
}

// V8 keeps a small array inside its heap. Copying it out costs less than making a view of it.
const scratch = Buffer.allocUnsafeSlow(1024);
const scratchView = new DataView(scratch.buffer);

function open(bytes: Uint8Array): Reader {
  if (!isUint8Array(bytes)) {
    const message = `decodeDelta takes the Uint8Array from encodeDelta; found ${describe(bytes)}.`;
    throw new DogearError('INVALID_ARGUMENT', message);
  }
  const end = bytes.length - HASH_BYTES;
  if (end <= 2) throw damaged(`${bytes.length} bytes are too few for a delta`);
  if (bytes[0] !== MAGIC) throw damaged('These bytes do not start as a delta does');
  if (bytes.length > scratch.length) {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    return new Reader(bufferOf(bytes), view, 2, end);
  }
  scratch.set(bytes);
  return new Reader(scratch, scratchView, 2, end);
}

function damaged(problem: string): DogearError {
  const advice =
    'They are damaged, cut short or not from encodeDelta. Get them again, or a snapshot.';
  return new DogearError('DAMAGED_BYTES', `${problem}. ${advice}`);
}

export function readChanges(reader: Reader): Delta['changes'] {
  if (!reader.skip(BYTE.branch)) reader.fail('the changes are missing');
  const changes: Delta['changes'] = [];
  const path: string[] = [];
  for (;;) {
    if (reader.skip(BYTE.end)) {
      if (path.pop() === undefined) return changes;
    } else if (reader.skip(BYTE.null)) {
      changes.push([path.slice(), readChange(reader)]);
    } else {
      if (path.push(reader.string()) > MAX_DEPTH) reader.fail('a path is too long');
      if (reader.skip(BYTE.branch)) continue;
      changes.push([path.slice(), readChange(reader)]);
      path.pop();
    }
  }
}

function readChange(reader: Reader): Change {
  if (reader.skip(BYTE.tombstone)) return { op: 'tombstone' };
  if (!skipTag(reader, TAG.order)) return readEdit(reader, 0);
  return { op: 'order', pieces: readPieces(reader, 0) };
}

function readEdit(reader: Reader, depth: number): Edit {
  if (!skipTag(reader, TAG.patch)) return { op: 'set', value: reader.value(depth) };
  if (depth > MAX_NESTING) reader.fail('it is nested too deeply');
  if (reader.head(MAJOR.array) !== 2) reader.fail('a patch has the wrong length');
  const edits: Patch['edits'] = [];
  for (let left = reader.head(MAJOR.map); left > 0; left--) {
    edits.push([reader.head(MAJOR.unsigned), readEdit(reader, depth + 1)]);
  }
  return { op: 'patch', edits, pieces: readPieces(reader, depth) };
}

function readPieces(reader: Reader, depth: number): Piece[] {
  const length = reader.head(MAJOR.array);
  if (length % 3 !== 0) reader.fail('a piece is incomplete');
  const pieces: Piece[] = [];
  for (let end = 0; pieces.length < length / 3;) {
    const from = end + reader.number();
    if (!isCount(from)) reader.fail('a piece starts at no position');
    const count = reader.head(MAJOR.unsigned);
    const added = reader.major() === MAJOR.bytes ? reader.bytes() : reader.items(depth);
    pieces.push({ from, count, added });
    end = from + count;
  }
  return pieces;
}

function skipTag(reader: Reader, tag: number): boolean {
  const start = reader.at;
  if (reader.major() === MAJOR.tag && reader.head(MAJOR.tag) === tag) return true;
  reader.at = start;
  return false;
}
