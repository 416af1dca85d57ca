import { bytesOf, bytesPerElement, viewAs, type Binary } from '../bytes.js';
import { copyFromDelta, isBufferRecord, type Copy } from '../copy.js';
import { malformed, type Edit, type Patch, type Piece } from '../delta.js';
import { visit } from '../device.js';
import { entriesOf } from '../entries.js';
import { KeyOrder, type Keys } from '../key-order.js';
import { isBinary, isContainer, isObject, kindOf, type BinaryKind } from '../kind.js';
import type { Trail } from '../path.js';
import { dataLength, type HostTensor } from '../tensor.js';
import { rearrangeEntries } from './entries.js';
import { countKept, rearrange, type Writes } from './pieces.js';

const SMALLEST_REUSED = 16 * 1024;

/**
 * Checks an edit, and returns what will stand in place of `held` once `writes` have run. `take`
 * makes the edit's values the state's own.
 */
export function editLeaf(
  held: unknown,
  edit: Edit,
  trail: Trail,
  writes: Writes,
  take = copyFromDelta,
): unknown {
  if (edit.op === 'set') return overwrite(held, edit.value, writes) ?? take(edit.value, trail);
  const kind = kindOf(held);
  if (edit.edits.length > 0 && (!isContainer(kind) || kind === 'Set')) {
    throw malformed('it edits the items of a value that has none to edit', trail.path);
  }
  if (isBinary(kind)) return patchBytes(held as Binary, kind, edit.pieces, trail, writes);
  if (kind === 'tensor') return patchTensor(held as HostTensor, edit.pieces, trail, writes);
  if (!isContainer(kind)) throw malformed('it patches a value that has no parts', trail.path);

  if (kind === 'Array') {
    const list = held as unknown[];
    const set = (index: number, item: unknown): unknown => (list[index] = item);
    const pieces = editItems(list, edit, (index) => list[index], set, trail, writes, take);
    writes.push(() => rearrange(list, pieces));
  } else {
    const entries = entriesOf(held, kind);
    const keys = kind === 'Object' ? [...entries.keys()] : KeyOrder.of(held as Set<unknown>);
    const set = (index: number, item: unknown): unknown => entries.set(keys.at(index), item);
    const pieces = editItems(
      keys,
      edit,
      (index) => entries.get(keys.at(index)),
      set,
      trail,
      writes,
      take,
    );
    rearrangeEntries(entries, keys, pieces, kind, trail, writes);
  }
  return held;
}

/** A fast path for large binary data that changed wholly. New memory costs more than the copy. */
function overwrite(held: unknown, value: unknown, writes: Writes): unknown {
  // The value goes first: it is in the cache, and what it replaces may be far away.
  const isBuffer = isBufferRecord(value);
  const source = (isBuffer ? value.data : value) as Binary;
  if (!ArrayBuffer.isView(source) || source.byteLength < SMALLEST_REUSED) return undefined;
  if (kindOf(held) !== (isBuffer ? 'Buffer' : kindOf(value))) return undefined;
  if ((held as Binary).byteLength !== source.byteLength) return undefined;
  writes.push(() => bytesOf(held as Binary).set(bytesOf(source)));
  return held;
}

/** Plans a patch's edits, and returns its pieces with their own copies of what they add. */
function editItems(
  items: Keys,
  { edits, pieces }: Patch,
  get: (index: number) => unknown,
  set: (index: number, item: unknown) => void,
  trail: Trail,
  writes: Writes,
  take: Copy,
): Piece<unknown[]>[] {
  countKept(pieces, items.length, trail);
  trail.enter(items);
  let last = -1;
  for (const [index, edit] of edits) {
    trail.at(index);
    if (index <= last || index >= items.length) throw malformed('it has no such item', trail.path);
    last = index;
    const item = editLeaf(get(index), edit, trail, writes, take);
    writes.push(() => set(index, item));
  }
  trail.leave();
  return pieces.map(({ from, count, added }) => {
    if (!Array.isArray(added)) throw malformed('it adds bytes to a container', trail.path);
    return {
      from,
      count,
      added: added.some(isObject) ? (take(added, trail) as []) : added,
    };
  });
}

function patchBytes(
  held: Binary,
  kind: BinaryKind,
  pieces: Piece[],
  trail: Trail,
  writes: Writes,
): Binary {
  countKept(pieces, held.byteLength, trail);
  let length = 0;
  let inPlace = true;
  for (const { from, count, added } of pieces) {
    if (Array.isArray(added)) throw malformed('it adds items to binary data', trail.path);
    inPlace &&= count === 0 || from === length;
    length += count + added.length;
  }
  if (length % bytesPerElement(kind) !== 0) throw malformed('it splits an element', trail.path);
  inPlace &&= length === held.byteLength;

  const result = inPlace ? held : viewAs(kind, new ArrayBuffer(length));
  writes.push(() => {
    const source = bytesOf(held);
    const target = bytesOf(result);
    let to = 0;
    for (const { from, count, added } of pieces) {
      if (!inPlace) target.set(source.subarray(from, from + count), to);
      target.set(added as Uint8Array, to + count);
      to += count + added.length;
    }
  });
  return result;
}

function patchTensor(held: HostTensor, pieces: Piece[], trail: Trail, writes: Writes): HostTensor {
  const data = Array.isArray(held.data)
    ? patchTexts(held.data, pieces, trail)
    : patchBytes(held.data, kindOf(held.data) as BinaryKind, pieces, trail, writes);
  const row = held.shape.slice(1);
  const rows = (data as HostTensor['data']).length / dataLength(held.dtype, row);
  if (held.shape.length === 0 || !Number.isInteger(rows)) {
    throw malformed('it leaves a tensor with part of a row', trail.path);
  }
  writes.push(() => {
    Object.assign(held, { shape: [rows, ...row], data });
    visit?.device?.patched(held, pieces);
  });
  return held;
}

function patchTexts(texts: Uint8Array[], pieces: Piece[], trail: Trail): Uint8Array[] {
  countKept(pieces, texts.length, trail);
  return pieces.flatMap(({ from, count, added }) => {
    if (!Array.isArray(added) || added.some((text) => kindOf(text) !== 'Uint8Array')) {
      throw malformed('it adds other values than bytes to a string tensor', trail.path);
    }
    const copies = added.map((text) => new Uint8Array(text as Uint8Array));
    return texts.slice(from, from + count).concat(copies);
  });
}
