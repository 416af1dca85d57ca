import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { expectExact, times } from '../state/exact.js';
import { catchWarnings, copyOf, flipBit, intercept, memory } from './stores.js';
import { openRanks, reading, recordingStore } from './stores.js';

/** Each step leaves a mark, so a step that is lost or done twice shows. */
const newState = (ballast) => ({ marks: [], ballast: times(ballast, (id) => ({ id })) });

describe('a long run of small deltas', () => {
  it('needs no base, few files and little more than its changes', async () => {
    const { storage, store, parts } = await recordingStore();
    const state = { marks: [], ballast: 'x'.repeat(12e6) };
    const counted = { reads: 0 };
    const counting = intercept(storage, (method, key, proceed) => (counted.reads++, proceed()));
    const reader = await reading(counting);
    for (let step = 0; step < 600; step++) {
      state.marks.push(step);
      await store.save(step, state);
      if (![9, 64, 65, 512, 513, 599].includes(step)) continue;
      counted.reads = 0;
      expect((await reader.load()).state.marks).toEqual(state.marks);
      expect(counted.reads).toBeLessThan(50);
      expect((await storage.list('')).length).toBeLessThan(70);
    }
    const deltas = parts.slice(2);
    expect(deltas.some(({ whole }) => whole)).toBe(false);
    const written = deltas.reduce((sum, { bytes }) => sum + bytes, 0);
    expect(written / deltas.length).toBeLessThan(5 * deltas[0].bytes);
  });

  it('ends in a base once it would take long to load, though it weighs little', async () => {
    const { store, parts } = await recordingStore();
    const state = { log: new Uint8Array(1e6) };
    for (let step = 0; step < 30; step++) {
      state.log = new Uint8Array(state.log.length + 1); // A load copies all of it for each step.
      await store.save(step, state);
    }
    expect(parts.slice(2).some(({ whole }) => whole)).toBe(true);
  });

  it('folds tensors and overwritten arrays, and goes round a delta too large to fold', async () => {
    const { store, parts } = await recordingStore();
    const state = { weights: new Float32Array(2e6), bias: undefined, added: [] };
    for (let step = 0; step < 24; step++) {
      state.weights[1000 * step] = step;
      state.bias = { $dogear: 'tensor', dtype: 'int32', shape: [1], data: Int32Array.of(step) };
      state.added.push(Buffer.alloc(step === 12 ? 600_000 : 5000, step));
      await store.save(step, state);
      if (step % 4 > 0) continue;
      const { weights, ...others } = (await store.load()).state;
      expect(Buffer.from(weights.buffer).equals(Buffer.from(state.weights.buffer))).toBe(true);
      expect(Buffer.concat(others.added).equals(Buffer.concat(state.added))).toBe(true);
      expectExact(others.bias, state.bias);
    }
    expect(parts.at(-1).needs.length).toBeLessThan(12);
    expect(parts.slice(2).some(({ whole }) => whole)).toBe(false);
  });

  it('is exact on ranks that fold at different saves', async () => {
    const storage = await memory();
    const stores = await openRanks(storage, 3);
    const states = [newState(0), newState(20_000), newState(0)];
    for (let step = 0; step < 30; step++) {
      for (const { marks } of states) marks.push(step);
      // A change this large is written whole, after which that rank counts its deltas anew.
      if (step === 4 || step === 6) states[2].large = step === 4 && 'x'.repeat(70_000);
      await Promise.all(stores.map((store, rank) => store.save(step, states[rank])));
      if (step % 3 > 0) continue;
      const loaded = await (await reading(storage)).loadAll();
      expect(loaded.states.map(({ marks }) => marks)).toEqual(states.map(({ marks }) => marks));
    }
    expect(await stores[0].steps()).toEqual([0, 27, 28, 29]);
  });

  it('survives the damage of any one file', async () => {
    catchWarnings();
    const storage = await memory();
    const store = await CheckpointStore.open(storage);
    const state = { marks: [], ballast: 'x'.repeat(20_000) };
    for (let step = 0; step < 11; step++) {
      state.marks.push(step);
      await store.save(step, state);
    }
    const steps = new Set();
    for (const key of await storage.list('parts/')) {
      const copy = await copyOf(storage);
      await flipBit(copy, key);
      const { step, state } = await (await CheckpointStore.open(copy)).load();
      expect(state.marks).toEqual(times(step + 1, (mark) => mark));
      steps.add(step);
    }
    // The delta before a fold shares only the base with it.
    expect([...steps].sort((a, b) => a - b)).toEqual([0, 8, 9, 10]);
  });
});
