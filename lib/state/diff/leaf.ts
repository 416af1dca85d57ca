import type { Binary } from '../bytes.js';
import { copyIntoDelta } from '../copy.js';
import type { Edit, Patch } from '../delta.js';
import { isBinary, isContainer, isObject, kindOf, type Kind, type PlainObject } from '../kind.js';
import type { Key, Trail } from '../path.js';
import type { HostTensor, Tensor } from '../tensor.js';
import { untracked } from '../tracked/contract.js';
import { patchBytes } from './binary.js';
import { equal, equalRun } from './equal.js';
import { LANDMARKS } from './landmark.js';
import { Matching } from './matching.js';
import { toPatch } from './run.js';
import type { List } from './scan.js';
import { isDeferred, patchTensor } from './tensor.js';
import { weigh, weighEdit } from './weigh.js';

/** A value of up to this many bytes is sent whole. */
const SMALL = 64;
const LARGE = 64 * 1024;
/** About the bytes that it takes to say that items moved. */
export const MOVE = 8;

/** The edit that turns `held` into `value`, or nothing if they are equal. */
export function diffLeaf(held: unknown, value: unknown, trail: Trail): Edit | undefined {
  const patch = isDeferred(value) ? undefined : tryPatch(held, value, trail);
  if (patch === 'equal') return undefined;
  return patch ?? { op: 'set', value: copyIntoDelta(value, trail) };
}

export function isSmall(value: unknown): boolean {
  return weigh(value, SMALL) <= SMALL;
}

/** Gives no patch where the whole value would do as well. */
function tryPatch(held: unknown, value: unknown, trail: Trail): Patch | 'equal' | undefined {
  if (Object.is(held, value)) return 'equal';
  if (!isObject(held) || !isObject(value)) return undefined;
  const kind = kindOf(value);
  if (kind !== kindOf(held)) return undefined;
  if (kind === 'Object' && isAnotherRow(held, value)) return undefined;
  if (isSmall(held)) return equal(held, value) ? 'equal' : undefined;
  if (kind === 'tensor') return patchTensor(held as HostTensor, value as Tensor);
  if (isBinary(kind)) return patchBytes(held as Binary, value as Binary, SMALL / 2);
  if (!isContainer(kind)) return undefined;

  trail.enter(value);
  const keyed = kind === 'Map' || kind === 'Object';
  const patch = (keyed ? patchEntries : patchItems)(held, untracked(value), kind, trail);
  trail.leave();
  if (patch === 'equal') return patch;
  const least = leastWorthPatching(patch);
  return weigh(value, least) > least ? patch : undefined;
}

/** The weight that a value must have for this patch to be the better way to send it. */
function leastWorthPatching(patch: Patch): number {
  const weight = weighEdit(patch);
  // Edits this large may come from a device, and are not worth fetching and copying again.
  if (patch.edits.length > 0 && weight > LARGE) return 0.9 * weight;
  return weight + Math.min(weight / 4, 1024);
}

function patchItems(held: object, value: object, kind: Kind, trail: Trail): Patch | 'equal' {
  const matching = new Matching(toList(held, kind), toList(value, kind)).findMoves(MOVE);
  return patchMatched(matching, kind === 'Array' && matching.hasLeftoverObjects, [], trail);
}

/** Adds the items that no run covers. With `pair`, it first tries to make them of old ones. */
export function patchMatched(
  matching: Matching,
  pair: boolean,
  edits: Patch['edits'],
  trail: Trail,
): Patch | 'equal' {
  const { before, after } = matching;
  if (pair) {
    const edit = (from: number, to: number): boolean => {
      const patch = tryPatch(before[from], after[to], trail.at(to));
      if (isObject(patch)) edits.push([from, patch]);
      return patch !== undefined;
    };
    for (const landmark of LANDMARKS) matching.pairByLandmark(landmark, edit);
    matching.pairByPlace(edit);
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

type DiffEntry = (key: unknown, held: unknown, value: unknown, trail: Trail) => Edit | undefined;

/**
 * Entries are matched by key, so that one that both moved and changed is still only edited. Their
 * values are compared, unless `diffEntry` knows better.
 */
export function patchEntries(
  held: object,
  value: object,
  kind: Kind,
  trail: Trail,
  diffEntry?: DiffEntry,
): Patch | 'equal' {
  const [oldKeys, oldValues] = toColumns(held, kind);
  const [keys, values] = toColumns(value, kind);
  const at = (index: number): Trail => trail.at(kind === 'Map' ? index : (keys[index] as Key));
  const { runs } = new Matching(oldKeys, keys).findMoves(0);
  const edits: Patch['edits'] = [];
  for (const { from, to, count } of runs) {
    for (let i = 0; i < count; i++) {
      if (!diffEntry) i += equalRun(oldValues, from + i, values, to + i, count - i);
      if (i === count) break;
      const edit = diffEntry
        ? diffEntry(keys[to + i], oldValues[from + i], values[to + i], at(to + i))
        : diffLeaf(oldValues[from + i], values[to + i], at(to + i));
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

function toList(value: object, kind: Kind): List {
  // V8 reads a frozen array so slowly that copying it first pays.
  return kind === 'Array' && !Object.isFrozen(value) ? (value as List) : [...(value as List)];
}

function toColumns(value: object, kind: Kind): [keys: List, values: List] {
  if (kind === 'Object') return [Object.keys(value), Object.values(value)];
  const map = value as Map<unknown, unknown>;
  return [[...map.keys()], [...map.values()]];
}
