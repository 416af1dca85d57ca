import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../lib/state/index.js';
import { History, Snapshot } from '../../lib/state/revision.js';
import { clone, history, play, vandalise } from './arbitraries.js';
import { expectExact } from './exact.js';

describe('a revision', () => {
  it('stays the state that it was, whatever becomes of the tracker, its deltas and its copies', () => {
    fc.assert(
      fc.property(history, (story) => {
        const tracker = new IncrementalState(story[0]);
        const log = new History(tracker.getState());
        const taken = [[log.revision(), tracker.getState()]];
        for (const state of play(story)) {
          const delta = tracker.generateDelta(state);
          if (!log.record(delta.changes)) break;
          vandalise(delta);
          taken.push([log.revision(), clone(state)]);
        }
        for (const [revision] of taken) vandalise(revision.read());
        for (const [revision, state] of taken) expectExact(revision.read(), state);
      }),
      { numRuns: 60 },
    );
  });

  it('knows the changes since an earlier one of its history, and since no other', () => {
    const tracker = new IncrementalState({ count: 0 });
    const log = new History({ count: 0 });
    const first = log.revision();
    for (const count of [1, 2, 2]) log.record(tracker.generateDelta({ count }).changes);
    expect(log.revision().since(first)).toHaveLength(2);
    expect(first.since(log.revision())).toBeUndefined();
    expect(log.revision().since(new History({ count: 0 }).revision())).toBeUndefined();
  });

  it('comes from a log that stops before it outweighs a large state', () => {
    const state = { rows: Array.from({ length: 1000 }, () => 'x'.repeat(1000)) };
    const tracker = new IncrementalState(state);
    const log = new History(tracker.getState());
    let slot = 0;
    do state.rows[slot % 1000] = String(slot++).repeat(1000);
    while (log.record(tracker.generateDelta(state).changes));
    expect(log.log.length).toBeGreaterThan(100);
    expect(Buffer.concat(log.log).length).toBeLessThan(1.1e6);
  });
});

describe('a snapshot', () => {
  it('gives its outline with the revisions filled in, as a copy', () => {
    const outline = { step: 1, positions: [{ state: new History({ seen: [1] }).revision() }] };
    const snapshot = new Snapshot(outline);
    vandalise(snapshot.stateDict());
    expect(snapshot.stateDict()).toEqual({ step: 1, positions: [{ state: { seen: [1] } }] });
  });
});
