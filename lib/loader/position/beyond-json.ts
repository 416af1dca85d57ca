/** Counts what in a state would not survive JSON, so that a resume can tell when it did not. */
import { Branch, type Delta, type Edit, type Node, type Patch } from '../../state/snapshots.js';
import {
  builtInKindOf,
  childrenOf,
  isContainer,
  isObject,
  kindOf,
  type HostTensor,
  type Path,
} from '../../state/values.js';

/**
 * Leaves out `-0` and an undefined field, which JSON turns into what datasets take for the same.
 * A Map, Set or tensor counts once, so that a patch to one changes nothing. The counts that the
 * first release stored went `inside` those too.
 */
export function countBeyondJson(value: unknown, inside = false): number {
  if (typeof value === 'number') return Number(!Number.isFinite(value));
  if (!isObject(value)) return Number(typeof value === 'bigint');
  const kind = builtInKindOf(value);
  const isJson = kind === 'Object' || kind === 'Array';
  if (!isContainer(kind) || !(isJson || inside)) return 1;
  if (!inside && kindOf(value) === 'tensor') {
    return Number(!Array.isArray((value as HostTensor).data));
  }
  let count = Number(!isJson);
  for (const child of childrenOf(value, kind)) count += countItem(child, kind === 'Array', inside);
  return count;
}

function countItem(item: unknown, isInArray: boolean, inside = false): number {
  if (item === undefined) return Number(isInArray);
  return typeof item === 'string' ? 0 : countBeyondJson(item, inside);
}

/** By how much changes that are about to be applied will raise the count. It reads only those. */
export function growthBeyondJson(root: Node, changes: Delta['changes']): number {
  let growth = 0;
  for (const [path, change] of changes) {
    if (change.op === 'order') continue;
    const leaf = leafAt(root, path);
    growth += change.op === 'tombstone' ? -countBeyondJson(leaf) : growthBy(change, leaf, false);
  }
  return growth;
}

function leafAt(root: Node, path: Path): unknown {
  let node = root;
  for (const key of path) node = node instanceof Branch ? node.get(key) : undefined;
  return node instanceof Branch ? undefined : node;
}

function growthBy(edit: Edit, held: unknown, isInArray: boolean): number {
  if (edit.op === 'set') return countItem(edit.value, isInArray) - countItem(held, isInArray);
  const kind = kindOf(held);
  if (kind !== 'Array' && kind !== 'Object') return 0;
  return growthOfItems(edit, childrenOf(held, kind), kind === 'Array');
}

function growthOfItems({ edits, pieces }: Patch, items: unknown[], isArray: boolean): number {
  let growth = 0;
  for (const [index, edit] of edits) growth += growthBy(edit, items[index], isArray);
  for (const { added } of pieces) for (const item of added) growth += countItem(item, isArray);
  const kept = pieces.filter(({ count }) => count > 0).sort((a, b) => a.from - b.from);
  let at = 0;
  for (const { from, count } of [...kept, { from: items.length, count: 0 }]) {
    for (; at < from; at++) growth -= countItem(items[at], isArray);
    at += count;
  }
  return growth;
}
