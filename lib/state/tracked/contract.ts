/**
 * All that a diff knows of tracked values. A dataset's module may load a copy of Dogear of its own,
 * so this is plain data behind a global symbol. A change to it needs a new symbol: values under
 * another one are simply scanned.
 */
import type { Run } from '../diff/run.js';

export const WATCHED = Symbol.for('dogear.watched.1');

export interface Watched {
  /** The plain container, which only its watcher may write to. */
  readonly raw: object;
  /**
   * Says what may differ from the time of an earlier look, where that is known, and gives the time
   * of this one. Whoever asks must then compare all that it names.
   */
  look(since: number | undefined): { time: number; changes: Changes | undefined };
}

/** Below, `undefined` in place of a child's changes means that it has to be compared whole. */
export type Changes = ListChanges | KeyChanges;

export interface ListChanges {
  /** Where the old items now stand, in order. The last run may reach past the end of either list. */
  runs: Run[];
  /** The items in those runs that may differ, in order. */
  written: { from: number; to: number; changes: Changes | undefined }[];
  /** The written items are new, so that comparing them would be wasted. */
  replaced: boolean;
}

export interface KeyChanges {
  /** The keys whose values may differ, be new, or be gone. */
  written: Map<unknown, Changes | undefined>;
  /** Those of them that were put at the end, in order. Without it, any key may have moved or gone. */
  appended: Set<unknown> | undefined;
  size: number;
}

export function watcherOf(value: unknown): Watched | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  return (value as { [WATCHED]?: Watched })[WATCHED];
}

/** The plain container behind a tracked value, which is quicker to read and must not be written. */
export function untracked<T>(value: T): T {
  return (watcherOf(value)?.raw as T) ?? value;
}
