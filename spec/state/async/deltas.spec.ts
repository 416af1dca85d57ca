import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { IncrementalState, IncrementalWorkerState } from '../../../lib/state/index.js';
import { expectExact, refusal } from '../exact.js';

const record = (...values) => ({
  $dogear: 'tensor',
  dtype: 'float32',
  shape: [values.length],
  data: Float32Array.from(values),
});

/** A tensor of a backend that Dogear does not know, which answers after `turns` of the event loop. */
class SlowTensor {
  dataId = {};
  dtype = 'float32';
  isDisposed = false;

  constructor(values, turns = 1) {
    Object.assign(this, { values, turns, shape: [values?.length ?? 1] });
  }

  dataSync() {
    throw new Error('Only data() works here.');
  }

  async data() {
    const { values } = this;
    for (let turn = 0; turn < this.turns; turn++) await setImmediate();
    if (!values) throw new Error('The device is gone.');
    return Float32Array.from(values);
  }
}

describe('generateDeltaAsync', () => {
  it('gives the deltas of generateDelta, of each state as it was at the call, in order', async () => {
    const [sender, twin] = [new IncrementalState(), new IncrementalState()];
    const state = { seen: new Set(), rows: [], gone: { a: 1 } };
    const [deltas, expected] = [[], []];
    for (const [step, turns] of [9, 0, 1, 5, 0].entries()) {
      state.seen.add(step);
      if (step === 2) delete state.gone;
      const shape = (tensor) => ({ ...state, inner: { list: [step, tensor] }, tensor });
      deltas.push(sender.generateDeltaAsync(shape(turns ? new SlowTensor([step], turns) : 0)));
      expected.push(twin.generateDelta(shape(turns ? record(step) : 0)));
      state.rows.push(`written after call ${step}`);
    }
    expectExact(await Promise.all(deltas), expected);
    expectExact(sender.getState(), twin.getState());
  });

  it.each([
    ['plain data', () => 1],
    ['a tensor to wait for', () => new SlowTensor([1])],
  ])('has synchronous calls refused until it settles, with %s', async (_, make) => {
    const tracker = new IncrementalState({});
    const snapshot = tracker.snapshot();
    const calls = [
      () => tracker.generateDelta({}),
      () => tracker.update(() => undefined),
      () => tracker.snapshot(),
      () => tracker.getState(),
      () => tracker.applyDelta(snapshot),
    ];
    const delta = tracker.generateDeltaAsync({ value: make() });
    for (const call of calls) refusal(call, 'DELTA_PENDING');
    tracker.dispose();
    await delta;
    for (const call of calls) call();
  });

  it('leaves no trace of a call that fails, also among others that wait', async () => {
    const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
    const outcomes = await Promise.allSettled(
      [
        { step: 1, tensor: new SlowTensor([1], 3) },
        { step: 2, list: [new SlowTensor(undefined)] },
        { step: 3, tensor: new SlowTensor([3]), bad: /x/ },
        { step: 4, tensor: new SlowTensor([4]) },
      ].map((state) => sender.generateDeltaAsync(state)),
    );
    expect(outcomes.map(({ reason }) => reason && [reason.code, reason.path])).toEqual([
      undefined,
      ['UNREADABLE_TENSOR', ['list', 0]],
      ['UNSUPPORTED_VALUE', ['bad']],
      undefined,
    ]);
    for (const { value } of outcomes) if (value) receiver.applyDelta(value);
    expectExact(receiver.getState(), { step: 4, tensor: record(4) });
  });

  it('is what a synchronous call points to when it cannot read a tensor', () => {
    const make = () => new IncrementalState(new SlowTensor([1]));
    expect(refusal(make, 'UNREADABLE_TENSOR').message).toContain('generateDeltaAsync');
  });

  it('adopts the worker of the first call that succeeds, and refuses any other', async () => {
    const tracker = new IncrementalWorkerState();
    const outcomes = await Promise.allSettled(
      [
        { workerId: 1, datasetState: new SlowTensor(undefined) },
        { workerId: 2, datasetState: new SlowTensor([2]) },
        { workerId: 3, datasetState: 3 },
        { workerId: 2, other: 4 },
      ].map((state) => tracker.generateDeltaAsync(state)),
    );
    expect(outcomes.map(({ reason, value }) => reason?.code ?? value.workerId)).toEqual([
      'UNREADABLE_TENSOR',
      2,
      'WRONG_WORKER',
      'INVALID_ARGUMENT',
    ]);
    expectExact(tracker.getState(), { workerId: 2, datasetState: record(2), fetcherState: null });
  });
});
