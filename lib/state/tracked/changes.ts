/**
 * Reads the logs for a tracker. What cannot be watched is logged as written at each look, so the
 * next look names it again, however it has moved, and a tracker need remember only a time.
 */
import { isDeeplyFrozen } from '../frozen.js';
import { childrenOf, isObject, kindOf, type ContainerKind } from '../kind.js';
import { isHugeAndSparse } from '../limits.js';
import { MAX_DEPTH } from '../path.js';
import type { Changes, KeyChanges, ListChanges, Watched } from './contract.js';
import { watchers, type Watcher } from './watcher.js';
import { clock, tick } from './write-log.js';

const SAME = Symbol('same');

/** A watcher as diffs see it. */
export class Watch implements Watched {
  readonly raw: object;

  /** `replaced` says that an item is only ever written to put a new one there. */
  constructor(
    readonly watcher: Watcher,
    readonly replaced = false,
  ) {
    this.raw = watcher.raw;
  }

  look(since: number | undefined): ReturnType<Watched['look']> {
    const time = tick();
    if (since === undefined) return { time, changes: survey(this.watcher, 0) };
    if (!this.replaced) return { time, changes: changesOf(this.watcher, since) };
    const changes = listChanges(this.watcher, since, true);
    // Past the end of the log it has had as many new items as it holds, so few would be found again.
    return { time, changes: changes ?? { runs: [], written: [], replaced: true } };
  }
}

function changesOf(watcher: Watcher, since: number): Changes | undefined {
  const changes = (watcher.kind === 'Array' ? listChanges : keyChanges)(watcher, since);
  return changes ?? survey(watcher, 0);
}

function listChanges(watcher: Watcher, since: number, replaced = false): ListChanges | undefined {
  const list = watcher.raw as unknown[];
  const logged = watcher.log.runsSince(since, list.length);
  if (!logged || isHugeAndSparse(list)) return undefined;
  const { runs, indexes } = logged;
  const written: ListChanges['written'] = [];
  let next = 0;
  let done = 0;
  const surveyUpTo = (end: number): void => {
    if (!watcher.owner.exclusive) while (done < end) surveyChild(watcher, done, list[done++], 0);
  };
  for (const run of runs) {
    surveyUpTo(run.to);
    done = run.to + run.count;
    for (; next < indexes.length && indexes[next] < run.from + run.count; next++) {
      const from = indexes[next];
      const to = run.to + from - run.from;
      if (from < run.from || to >= list.length || from === indexes[next - 1]) continue;
      const changes = replaced ? undefined : childChanges(watcher, to, list[to], since);
      if (changes !== SAME) written.push({ from, to, changes });
    }
  }
  surveyUpTo(list.length);
  return { runs, written, replaced };
}

function keyChanges(watcher: Watcher, since: number): KeyChanges | undefined {
  const { entries, size } = watcher;
  const logged = watcher.log.keysSince(since);
  const written: KeyChanges['written'] = new Map();
  for (const key of logged?.keys ?? entries.keys()) {
    if (isObject(key)) {
      // A tracker holds a copy of such a key, and so can find it only by comparing.
      if (!logged?.appended.has(key) || logged.removed.has(key)) return undefined;
      surveyChild(watcher, key, key, 0);
    }
    const isThere = watcher.kind !== 'Set' && entries.has(key);
    const changes = isThere ? childChanges(watcher, key, entries.get(key), since) : undefined;
    if (changes !== SAME) written.set(key, changes);
  }
  return { written, appended: logged?.appended, size };
}

function childChanges(
  parent: Watcher,
  key: unknown,
  value: unknown,
  since: number,
): Changes | undefined | typeof SAME {
  if (!watchers.has(value)) return surveyChild(parent, key, value, 0);
  const child = watchers.get(value);
  if (!child) return SAME; // It was never read, and so neither moved nor written.
  if ((child.parents.get(parent)?.since ?? Infinity) > since) return survey(child, 0);
  return child.writtenAt > since ? changesOf(child, since) : SAME;
}

/** Logs all that cannot be watched in a container which is about to be compared whole. */
function survey(watcher: Watcher, depth: number): undefined {
  if (watcher.owner.exclusive || watcher.surveyedAt === clock) return;
  // The comparison will refuse these, and its tracker then forgets this look.
  if (depth > MAX_DEPTH || isHugeAndSparse(watcher.raw)) return;
  watcher.surveyedAt = clock;
  const { entries, kind } = watcher;
  for (const key of entries.keys()) {
    if (kind === 'Map' || kind === 'Set') surveyChild(watcher, key, key, depth);
    if (kind !== 'Set') surveyChild(watcher, key, entries.get(key), depth);
  }
}

function surveyChild(parent: Watcher, key: unknown, value: unknown, depth: number): undefined {
  if (!isObject(value) || parent.owner.exclusive) return;
  if (!watchers.has(value)) {
    if (!isDeeplyFrozen(value)) parent.record(key);
  } else if (watchers.get(value) || holdsUnwatched(value)) {
    survey(parent.child(key, value), depth + 1);
  }
}

/** For a container of ours that was never read, as were none in it. It saves making watchers. */
function holdsUnwatched(container: object): boolean {
  return childrenOf(container, kindOf(container) as ContainerKind).some(
    (child) => isObject(child) && (!watchers.has(child) || holdsUnwatched(child)),
  );
}
