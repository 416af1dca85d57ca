import { bufferOf, type Binary } from '../bytes.js';
import { copyIntoDelta } from '../copy.js';
import type { Edit, Patch } from '../delta.js';
import { isBinary, isContainer, isObject, kindOf, type Kind, type PlainObject } from '../kind.js';
import type { Key, Trail } from '../path.js';
import { dataLength, readTensor, type HostTensor, type Tensor } from '../tensor.js';
import { alignBytes } from './align-bytes.js';
import { equal, equalRun } from './equal.js';
import { Matching } from './matching.js';
import { toPieces, type Run } from './run.js';
import type { List } from './scan.js';
import { weigh, weighEdit } from './weigh.js';

/** A value of up to this many bytes is sent whole. */
const SMALL = 64;
/** About the bytes that it takes to say that items moved. */
const MOVE = 8;

/** The edit that turns `held` into `value`, or nothing if they are equal. */
export function diffLeaf(held: unknown, value: unknown, trail: Trail): Edit | undefined {
  const patch = tryPatch(held, value, trail);
  if (patch === 'equal') return undefined;
  return patch ?? { op: 'set', value: copyIntoDelta(value, trail) };
}

/** Gives no patch where the whole value would do as well. */
function tryPatch(held: unknown, value: unknown, trail: Trail): Patch | 'equal' | undefined {
  if (Object.is(held, value)) return 'equal';
  if (!isObject(held) || !isObject(value)) return undefined;
  const kind = kindOf(value);
  if (kind !== kindOf(held)) return undefined;
  if (kind === 'Object' && isAnotherRow(held, value)) return undefined;
  if (weigh(held, SMALL) <= SMALL) return equal(held, value) ? 'equal' : undefined;
  if (kind === 'tensor') return patchTensor(held as HostTensor, value as Tensor, trail);
  if (isBinary(kind)) {
    const runs = alignBytes(bufferOf(held as Binary), bufferOf(value as Binary));
    const kept = runs.reduce((sum, run) => sum + run.count, 0);
    return kept > SMALL / 2 ? patchBytes(runs, held as Binary, value as Binary) : undefined;
  }
  if (!isContainer(kind)) return undefined;

  trail.enter(value);
  const keyed = kind === 'Map' || kind === 'Object';
  const patch = (keyed ? patchEntries : patchItems)(held, value, kind, trail);
  trail.leave();
  if (patch === 'equal') return patch;
  const limit = 1.25 * weighEdit(patch);
  return weigh(value, limit) > limit ? patch : undefined;
}

function patchItems(held: object, value: object, kind: Kind, trail: Trail): Patch | 'equal' {
  const before = toList(held, kind);
  const after = toList(value, kind);
  const matching = new Matching(before, after).findMoves(MOVE);
  const edits: Patch['edits'] = [];
  if (kind === 'Array') {
    matching.pair((from, to) => {
      const patch = tryPatch(before[from], after[to], trail.at(to));
      if (isObject(patch)) edits.push([from, patch]);
      return patch !== undefined;
    });
  }
  return toPatch(matching.runs, edits, before.length, after.length, (start, end) =>
    copyItems(after, start, end, trail),
  );
}

function copyItems(list: List, start: number, end: number, trail: Trail): unknown[] {
  const items = list.slice(start, end);
  for (let i = 0; i < items.length; i++) {
    if (typeof items[i] !== 'number') items[i] = copyIntoDelta(items[i], trail.at(start + i));
  }
  return items;
}

/** A fast path for a row that was replaced: of its values, none that matters could be kept. */
function isAnotherRow(held: object, value: object): boolean {
  let kept = 0;
  for (const key in value) {
    const child = (value as PlainObject)[key];
    if (isObject(child)) return false;
    if (child === (held as PlainObject)[key]) kept += key.length + weigh(child);
    if (kept > SMALL / 2) return false;
  }
  return !equal(held, value);
}

/** Entries are matched by key, so that one that both moved and changed is still only edited. */
function patchEntries(held: object, value: object, kind: Kind, trail: Trail): Patch | 'equal' {
  const [oldKeys, oldValues] = toColumns(held, kind);
  const [keys, values] = toColumns(value, kind);
  const at = (index: number): Trail => trail.at(kind === 'Map' ? index : (keys[index] as Key));
  const { runs } = new Matching(oldKeys, keys).findMoves(0);
  const edits: Patch['edits'] = [];
  for (const { from, to, count } of runs) {
    for (let i = 0; i < count; i++) {
      i += equalRun(oldValues, from + i, values, to + i, count - i);
      const edit = i < count && diffLeaf(oldValues[from + i], values[to + i], at(to + i));
      if (edit) edits.push([from + i, edit]);
    }
  }
  return toPatch(runs, edits, oldKeys.length, keys.length, (start, end) => {
    const added = [];
    for (let i = start; i < end; i++) {
      added.push(copyIntoDelta(keys[i], at(i)), copyIntoDelta(values[i], trail));
    }
    return added;
  });
}

function patchBytes(runs: Run[], held: Binary, value: Binary): Patch | 'equal' {
  const after = bufferOf(value);
  const take = (start: number, end: number): Uint8Array =>
    new Uint8Array(after.subarray(start, end));
  return toPatch(runs, [], held.byteLength, after.length, take);
}

/** Patches the data. The tensor may gain or lose rows, whose number follows from the length. */
function patchTensor(held: HostTensor, tensor: Tensor, trail: Trail): Patch | 'equal' | undefined {
  const row = held.shape.slice(1);
  const { dtype, shape } = tensor;
  const alike = held.dtype === dtype && Array.isArray(shape) && equal(row, shape.slice(1));
  if (!alike || held.shape.length === 0 || shape.length === 0 || dataLength(dtype, row) === 0) {
    return equal(held, tensor) ? 'equal' : undefined;
  }
  const data = readTensor(tensor, trail);
  if (!Array.isArray(data)) {
    const runs = alignBytes(bufferOf(held.data as Binary), bufferOf(data));
    return patchBytes(runs, held.data as Binary, data);
  }
  const texts = data.map((text) => new Uint8Array(text));
  const { runs } = new Matching(held.data as List, texts).findMoves(MOVE);
  return toPatch(runs, [], held.data.length, texts.length, (start, end) => texts.slice(start, end));
}

function toPatch(
  runs: Run[],
  edits: Patch['edits'],
  oldLength: number,
  length: number,
  take: (start: number, end: number) => unknown[] | Uint8Array,
): Patch | 'equal' {
  const keepsAll = oldLength === length && (length === 0 || runs[0]?.count === length);
  if (keepsAll && edits.length === 0) return 'equal';
  edits.sort((a, b) => a[0] - b[0]);
  return { op: 'patch', edits, pieces: toPieces(runs, length, take) };
}

function toList(value: object, kind: Kind): List {
  // V8 reads a frozen array so slowly that copying it first pays.
  return kind === 'Array' && !Object.isFrozen(value) ? (value as List) : [...(value as List)];
}

function toColumns(value: object, kind: Kind): [keys: List, values: List] {
  if (kind === 'Object') return [Object.keys(value), Object.values(value)];
  const map = value as Map<unknown, unknown>;
  return [[...map.keys()], [...map.values()]];
}
