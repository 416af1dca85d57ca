/** A loader's state as what has changed since an earlier one, which is how a log holds it. */
import type { LoaderState } from '../../loader/index.js';
import { History, OUTLINE, Revision, Snapshot } from '../../state/snapshots.js';
import { kindOf, type Key, type PlainObject } from '../../state/values.js';

export interface LoaderChanges {
  /** The small parts of the state, whole, with null for each large one. */
  outline: unknown;
  parts: ({ path: Key[] } & ({ whole: unknown } | { changes: Uint8Array[] }))[];
}

export function changesBetween(
  earlier: Snapshot<LoaderState> | null,
  later: Snapshot<LoaderState>,
): LoaderChanges {
  const parts: LoaderChanges['parts'] = [];
  const visit = (value: unknown, path: Key[]): unknown => {
    if (value instanceof Revision) {
      const before = valueAt(earlier?.[OUTLINE](), path);
      const changes = before instanceof Revision ? value.since(before) : undefined;
      parts.push(changes ? { path, changes } : { path, whole: value.lend() });
      return null;
    }
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (kindOf(value) !== 'Object') return value;
    const entries = Object.entries(value as PlainObject);
    return Object.fromEntries(entries.map(([key, item]) => [key, visit(item, [...path, key])]));
  };
  return { outline: visit(later[OUTLINE](), []), parts };
}

/** The state after a series of changes. It uses up its arguments. */
export function applyLoaderChanges(state: LoaderState, series: LoaderChanges[]): LoaderState {
  let outline: unknown = state;
  for (const next of series) {
    for (const part of next.parts) {
      const before = 'whole' in part ? part.whole : valueAt(outline, part.path);
      const history = before instanceof Revision ? before.history : new History(before);
      if ('changes' in part) for (const entry of part.changes) history.log.push(entry);
      const parent = valueAt(next.outline, part.path.slice(0, -1)) as Record<Key, unknown>;
      parent[part.path.at(-1) as Key] = new Revision(history, history.log.length);
    }
    outline = next.outline;
  }
  return new Snapshot<LoaderState>(outline).stateDict();
}

function valueAt(root: unknown, path: Key[]): unknown {
  return path.reduce((value, key) => (value as Record<Key, unknown> | null)?.[key], root);
}
