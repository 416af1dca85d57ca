import { copyIntoDelta } from '../copy.js';
import type { Edit, Patch } from '../delta.js';
import { FrozenParts, type Frozen } from '../frozen.js';
import type { Journal } from '../journal.js';
import type { Trail } from '../path.js';
import { copyItems, diffLeaf } from './leaf.js';
import { toPatch } from './run.js';

/**
 * Says that a leaf of the baseline equals a journal's array at one version. It is kept among the
 * frozen parts, as one with nothing frozen in it, because a tracker takes those on only when a delta
 * has succeeded, and drops them when its baseline changes in any other way.
 */
export class Bookmark extends FrozenParts {
  readonly version: number;

  constructor(readonly journal: Journal<unknown>) {
    super();
    this.version = journal.version;
  }
}

/** As `diffLeaf`, but given the journal's own bookmark it reads only the slots that were written. */
export function diffJournaled(
  held: unknown,
  journal: Journal<unknown>,
  known: Frozen,
  trail: Trail,
): Edit | undefined {
  const { items } = journal;
  const isOwn = known instanceof Bookmark && known.journal === journal;
  const written = isOwn ? journal.writtenSince(known.version) : undefined;
  if (!written) return diffLeaf(held, items, trail);

  const { length } = held as unknown[];
  const count = Math.min(length, items.length);
  const edits: Patch['edits'] = [];
  trail.enter(items);
  for (let i = 0; i < written.length && written[i] < count; i++) {
    const slot = written[i];
    if (i > 0 && slot === written[i - 1]) continue;
    edits.push([slot, { op: 'set', value: copyIntoDelta(items[slot], trail.at(slot)) }]);
  }
  const patch = toPatch([{ from: 0, to: 0, count }], edits, length, items.length, (start, end) =>
    copyItems(items, start, end, trail),
  );
  trail.leave();
  return patch === 'equal' ? undefined : patch;
}
