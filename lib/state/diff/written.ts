/** Patches a tracked leaf from what its log says, and reads nothing else of it. */
import { copyIntoDelta } from '../copy.js';
import type { Edit, Patch } from '../delta.js';
import { entriesOf } from '../entries.js';
import { KeyOrder } from '../key-order.js';
import { kindOf } from '../kind.js';
import type { Trail } from '../path.js';
import type { Changes, KeyChanges, ListChanges } from '../tracked/contract.js';
import { equal } from './equal.js';
import { diffLeaf, isSmall, MOVE, patchEntries, patchMatched } from './leaf.js';
import { Matching } from './matching.js';
import { addRun, toPatch, type Run } from './run.js';

type Collection = Map<unknown, unknown> | Set<unknown>;

/** As `diffLeaf`, where `held` is what `value` was at the time that `changes` go back to. */
export function diffWritten(
  held: unknown,
  value: unknown,
  changes: Changes | undefined,
  trail: Trail,
): Edit | undefined {
  if (!changes) return equal(held, value) ? undefined : diffLeaf(held, value, trail);
  const kind = kindOf(value);
  const isKnown = kind === kindOf(held) && (kind !== 'Set' || (changes as KeyChanges).appended);
  if (!isKnown || isSmall(held)) return diffLeaf(held, value, trail);
  trail.enter(value as object);
  let patch: Patch | 'equal';
  if ('runs' in changes) {
    patch = patchList(held as unknown[], value as unknown[], changes, trail);
  } else if (changes.appended && kind !== 'Object') {
    patch = patchCollection(held as Collection, value as Collection, changes, trail);
  } else {
    patch = patchEntries(held as object, value as object, kind, trail, (key, old, child, at) =>
      changes.written.has(key) ? diffWritten(old, child, changes.written.get(key), at) : undefined,
    );
  }
  trail.leave();
  return patch === 'equal' ? undefined : patch;
}

function patchList(
  held: unknown[],
  list: unknown[],
  { runs: logged, written, replaced }: ListChanges,
  trail: Trail,
): Patch | 'equal' {
  const runs: Run[] = [];
  for (const { from, to, count } of logged) {
    addRun(runs, from, to, Math.max(0, Math.min(count, held.length - from, list.length - to)));
  }
  const edits: Patch['edits'] = [];
  for (const { from, to, changes } of written) {
    if (from >= held.length) break;
    const edit: Edit | undefined = replaced
      ? { op: 'set', value: copyIntoDelta(list[to], trail.at(to)) }
      : diffWritten(held[from], list[to], changes, trail.at(to));
    if (edit) edits.push([from, edit]);
  }
  const matching = new Matching(held, list, runs);
  // An object that was taken out and put back elsewhere may be large, and is then worth finding.
  const pair = !replaced && matching.hasLeftoverObjects;
  return patchMatched(pair ? matching.findMoves(MOVE) : matching, pair, edits, trail);
}

function patchCollection(
  held: Collection,
  collection: Collection,
  { written, appended = new Set() }: KeyChanges,
  trail: Trail,
): Patch | 'equal' {
  const kind = kindOf(held) as 'Map' | 'Set';
  const [before, after] = [entriesOf(held, kind), entriesOf(collection, kind)];
  const order = KeyOrder.of(held);
  const tail = [...appended];
  const leaving = [];
  const staying: [number, unknown][] = [];
  for (const key of written.keys()) {
    if (!held.has(key)) continue;
    if (appended.has(key) || !collection.has(key)) leaving.push(order.positionOf(key));
    else staying.push([order.positionOf(key), key]);
  }

  const runs: Run[] = [];
  let from = 0;
  let to = 0;
  for (const position of [...leaving.sort((a, b) => a - b), held.size]) {
    addRun(runs, from, to, position - from);
    to += position - from;
    from = position + 1;
  }
  const edits: Patch['edits'] = [];
  const edit = (key: unknown, position: number, at: number): void => {
    if (kind === 'Set') return;
    const change = diffWritten(before.get(key), after.get(key), written.get(key), trail.at(at));
    if (change) edits.push([position, change]);
  };
  let gone = 0;
  for (const [position, key] of staying.sort((a, b) => a[0] - b[0])) {
    while (leaving[gone] < position) gone++;
    edit(key, position, position - gone);
  }
  tail.forEach((key, i) => {
    if (!held.has(key)) return;
    const position = order.positionOf(key);
    addRun(runs, position, to + i, 1);
    edit(key, position, to + i);
  });

  return toPatch(runs, edits, held.size, collection.size, (start, end) => {
    const added = [];
    for (let i = start; i < end; i++) {
      added.push(copyIntoDelta(tail[i - to], trail.at(i)));
      if (kind === 'Map') added.push(copyIntoDelta(after.get(tail[i - to]), trail));
    }
    return added;
  });
}
