/**
 * Estimates what a load will spend on a value or a change, in about nanoseconds. Only ratios of the
 * figures matter, and a wrong one only makes a base come earlier or later.
 */
import type { Change, Delta } from '../../state/snapshots.js';
import {
  childrenOf,
  isBinary,
  isContainer,
  isObject,
  kindOf,
  type Binary,
  type HostTensor,
} from '../../state/values.js';

/** To find, read and check the files of one part. */
export const PART_COST = 60_000;

const COST = {
  byte: 1,
  scalar: 30,
  key: 15,
  text: 80,
  container: 70,
  edit: 150,
  patch: 1000,
  step: 2000,
};
/** A patch that shifts the items that it keeps pays this for each. */
const SHIFT = { byte: 0.1, item: 1 };

/** A large container is judged by this many of its children. */
const SAMPLED = 16;

export function costOfValue(value: unknown): number {
  if (typeof value === 'string') return COST.text + COST.byte * value.length;
  if (!isObject(value)) return COST.scalar;
  const kind = kindOf(value);
  if (kind === 'tensor') return costOfValue((value as HostTensor).data);
  if (isBinary(kind)) return COST.container + COST.byte * (value as Binary).byteLength;
  if (!isContainer(kind)) return COST.container;
  const children = childrenOf(value, kind);
  // An odd stride meets both the keys and the values of a Map.
  const stride = Math.floor(children.length / SAMPLED) | 1;
  let cost = 0;
  for (let i = 0; i < children.length; i += stride) cost += costOfValue(children[i]);
  const keys = kind === 'Object' ? children.length * COST.key : 0;
  return (
    COST.container + keys + (cost * children.length) / (Math.ceil(children.length / stride) || 1)
  );
}

export function costOfChanges(changes: Delta['changes']): number {
  let cost = COST.step;
  for (const [, change] of changes) cost += costOfChange(change);
  return cost;
}

function costOfChange(change: Change): number {
  if (change.op === 'tombstone') return COST.edit;
  if (change.op === 'set') return COST.edit + costOfValue(change.value);
  let cost = COST.patch;
  if (change.op === 'patch') for (const [, edit] of change.edits) cost += costOfChange(edit);
  let to = 0;
  for (const { from, count, added } of change.pieces) {
    cost += COST.edit + costOfValue(added);
    // Binary data is copied whole when its length changes, which its pieces do not show.
    if (!Array.isArray(added)) cost += SHIFT.byte * count;
    else if (change.op === 'order') cost += COST.edit * count;
    else if (from !== to) cost += SHIFT.item * count;
    to += count + added.length;
  }
  return cost;
}
