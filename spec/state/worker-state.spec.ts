import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  decodeDelta,
  encodeDelta,
  IncrementalState,
  IncrementalWorkerState,
} from '../../lib/state/index.js';
import { state } from './arbitraries.js';
import { expectExact, refusal } from './exact.js';

describe('an IncrementalWorkerState', () => {
  it('follows its worker, with null for whatever is left out or becomes null', () => {
    const optional = { requiredKeys: [], noNullPrototype: true };
    const fetcher = fc.record(
      { datasetIterState: state, fetcherEnded: fc.boolean() },
      { requiredKeys: ['fetcherEnded'] },
    );
    const parts = fc.record(
      { datasetState: fc.option(state), fetcherState: fc.option(fetcher) },
      optional,
    );
    fc.assert(
      fc.property(fc.array(parts, { maxLength: 4 }), (steps) => {
        const [sender, receiver] = [new IncrementalWorkerState(), new IncrementalWorkerState()];
        for (const { datasetState, fetcherState } of steps) {
          const delta = sender.generateDelta({ workerId: 3, fetcherState, datasetState });
          receiver.applyDelta(decodeDelta(encodeDelta(delta)));
          expectExact(receiver.getState(), {
            workerId: 3,
            datasetState: datasetState ?? null,
            fetcherState: fetcherState
              ? {
                  datasetIterState: fetcherState.datasetIterState ?? null,
                  fetcherEnded: fetcherState.fetcherEnded,
                }
              : null,
          });
        }
      }),
    );
  });

  it('sends only what changed in either part', () => {
    const at = (line, fetcherEnded) => ({
      workerId: 0,
      datasetState: { files: ['a', 'b'] },
      fetcherState: { datasetIterState: { file: 1, line }, fetcherEnded },
    });
    expect(new IncrementalWorkerState(at(1, false)).generateDelta(at(2, true)).changes).toEqual([
      [['fetcherState', 'datasetIterState', 'line'], { op: 'set', value: 2 }],
      [['fetcherState', 'fetcherEnded'], { op: 'set', value: true }],
    ]);
  });

  it('built without state, is blank until it adopts the first worker that it meets', () => {
    const tracker = new IncrementalWorkerState(null);
    tracker.applyDelta(new IncrementalWorkerState().snapshot());
    expect(tracker.getState()).toEqual({ workerId: null, datasetState: null, fetcherState: null });
    tracker.applyDelta(new IncrementalWorkerState({ workerId: 'a', datasetState: 1 }).snapshot());
    expect(tracker.getState()).toEqual({ workerId: 'a', datasetState: 1, fetcherState: null });
    const error = refusal(() => tracker.generateDelta({ workerId: 'b' }), 'WRONG_WORKER');
    expect(error.message).toContain('Expected a state of worker "a", found one of worker "b"');
    refusal(() => tracker.applyDelta(new IncrementalWorkerState().snapshot()), 'WRONG_WORKER');
  });

  it('adopts no worker from a call that fails', () => {
    const tracker = new IncrementalWorkerState();
    const stranger = new IncrementalWorkerState({ workerId: 1, datasetState: 1 });
    refusal(() => tracker.applyDelta(stranger.generateDelta({ workerId: 1 })), 'WRONG_BASE');
    refusal(() => tracker.generateDelta({ workerId: 2, datasetState: /x/ }), 'UNSUPPORTED_VALUE');
    expect(tracker.getState().workerId).toBeNull();
  });

  it('refuses the snapshot of a plain tracker', () => {
    const snapshot = new IncrementalState({ a: 1 }).snapshot();
    refusal(() => new IncrementalWorkerState().applyDelta(snapshot), 'WRONG_WORKER');
    refusal(
      () => new IncrementalWorkerState().applyDelta({ ...snapshot, workerId: 0 }),
      'MALFORMED_DELTA',
    );
  });

  it.each([
    [7, 'plain object'],
    [{}, 'workerId'],
    [{ workerId: -1 }, 'workerId'],
    [{ workerId: 0, dataset_state: 1 }, '"dataset_state"'],
    [{ workerId: 0, fetcherState: [] }, 'fetcherState'],
    [{ workerId: 0, fetcherState: { fetcherEnded: 1 } }, 'fetcherEnded'],
    [{ workerId: 0, fetcherState: { fetcherEnded: true, offset: 1 } }, '"offset"'],
  ])('refuses %j rather than lose part of it', (bad, named) => {
    expect(refusal(() => new IncrementalWorkerState(bad), 'INVALID_ARGUMENT').message).toContain(
      named,
    );
    refusal(() => new IncrementalWorkerState().generateDelta(bad), 'INVALID_ARGUMENT');
  });
});
