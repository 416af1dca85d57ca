/**
 * A saved state is its plain data, and a section for each revision in it. Each has a baseline of its
 * own, since a section may stand inside an array, where the paths of a delta do not reach.
 */
import { decodeChanges, type Revision } from '../../state/snapshots.js';
import type { Key } from '../../state/values.js';
import type { PlacedRevision } from '../stand-ins.js';
import { Baseline, type Difference, type Lent } from './baseline.js';
import { costOfChanges, costOfValue, PART_COST } from './load-cost.js';
import { withValues } from './lookup.js';

/** One of the things that a delta part does to a state, in order. */
export type PartOperation =
  | { op: 'differ'; section?: Key[]; difference: Difference }
  | { op: 'replay'; section: Key[]; changes: Uint8Array; cost: number }
  | { op: 'add'; section: Key[]; lent: Lent }
  | { op: 'remove'; section: Key[] };

export interface WholeState extends Lent {
  sections: Key[][];
}

interface Section extends PlacedRevision {
  baseline: Baseline;
  /** What it took to load when it was last seen whole. */
  cost: number;
}

/** Changes that cost more than this share of their state may repeat each other, so it is compared. */
const MOST_REPLAYED = 1 / 3;

export const nameOfSection = (path: readonly Key[]): string => JSON.stringify(path);

/** The sections of the state that was saved last. */
export class Sections {
  #byName = new Map<string, Section>();

  get isEmpty(): boolean {
    return this.#byName.size === 0;
  }

  /** Makes the sections equal to the revisions. If this throws, they are of no further use. */
  advance(revisions: readonly PlacedRevision[]): PartOperation[] {
    const before = this.#byName;
    this.#byName = new Map();
    const steps = revisions.flatMap(({ path, revision }): PartOperation[] => {
      const name = nameOfSection(path);
      const held = before.get(name);
      before.delete(name);
      if (held) {
        this.#byName.set(name, held);
        return follow(held, revision);
      }
      const baseline = new Baseline(revision.read());
      const lent = baseline.lend(path);
      this.#byName.set(name, { path, revision, baseline, cost: costOfValue(lent.state) });
      return [{ op: 'add', section: path, lent }];
    });
    for (const { path } of before.values()) steps.push({ op: 'remove', section: path });
    return steps;
  }

  /** The whole state in the baselines' own memory, which holds until they next advance. */
  lendWith(plain: Baseline): WholeState {
    const { state, arrays } = plain.lend();
    const lent = Array.from(this.#byName.values(), ({ path, baseline }) => {
      const { state: value, arrays } = baseline.lend(path);
      return { path, value, arrays };
    });
    return {
      state: withValues(state, lent),
      arrays: arrays.concat(lent.flatMap(({ arrays }) => arrays)),
      sections: lent.map(({ path }) => path),
    };
  }
}

function follow(section: Section, next: Revision): PartOperation[] {
  const { path, baseline, revision: held } = section;
  section.revision = next;
  const logged = next.since(held)?.map((entry) => {
    const changes = decodeChanges(entry);
    return { entry, changes, cost: costOfChanges(changes) };
  });
  const most = Math.max(MOST_REPLAYED * section.cost, PART_COST);
  if (logged && logged.reduce((sum, { cost }) => sum + cost, 0) <= most) {
    for (const { changes } of logged) baseline.apply(changes);
    return logged.map(({ entry, cost }) => ({ op: 'replay', section: path, changes: entry, cost }));
  }
  const state = next.lend();
  section.cost = costOfValue(state);
  return [{ op: 'differ', section: path, difference: baseline.advance(state) }];
}

/** What it takes to do a step again in a load. */
export function costOfStep(step: PartOperation): number {
  if (step.op === 'replay') return step.cost;
  if (step.op === 'remove') return 0;
  if (step.op === 'add') return costOfValue(step.lent.state);
  return costOfChanges(step.difference.changes) + costOfValue(step.difference.overwrites);
}
