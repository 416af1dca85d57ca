import { describe, expect, it } from 'vitest';
import { Hash } from '../../lib/state/codec/hash.js';
import {
  decodeDelta,
  encodeDelta,
  IncrementalState,
  IncrementalWorkerState,
} from '../../lib/state/index.js';
import { expectExact } from './exact.js';
import { states } from './golden/states.js';
import golden from './golden/version-1.json';

const decode = (base64) => decodeDelta(Buffer.from(base64, 'base64'));

describe('deltas stored in format 1', () => {
  it.each([
    ['their snapshot', (tracker) => (tracker.applyDelta(decode(golden.snapshot)), tracker)],
    ['an equal state', () => new IncrementalState(states[0])],
  ])('still apply, starting from %s', (_, start) => {
    const tracker = start(new IncrementalState());
    expectExact(tracker.getState(), states[0]);
    const reached = golden.deltas.map(
      (delta) => (tracker.applyDelta(decode(delta)), tracker.getState()),
    );
    expectExact(reached, states.slice(1));
  });

  it('still name their worker', () => {
    const tracker = new IncrementalWorkerState();
    tracker.applyDelta(decode(golden.worker));
    const fetcherState = { datasetIterState: null, fetcherEnded: true };
    expectExact(tracker.getState(), { workerId: 3, datasetState: { line: 7 }, fetcherState });
  });

  it('encode back to the same bytes', () => {
    for (const stored of [golden.snapshot, golden.worker, ...golden.deltas]) {
      expect(Buffer.from(encodeDelta(decode(stored))).toString('base64')).toBe(stored);
    }
  });

  it('are hashed by MurmurHash3', () => {
    const lowLane = (text) => {
      const { buffer } = new TextEncoder().encode(text);
      return new Hash().finish(new DataView(buffer), text.length) % 2 ** 32;
    };
    expect([lowLane('test'), lowLane('\0\0\0\0')]).toEqual([0xba6bd213, 0x2362f9de]);
  });
});
