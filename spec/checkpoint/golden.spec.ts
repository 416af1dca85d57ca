import { cpSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { expectExact } from '../state/exact.js';
import { newFolder } from '../folders.js';
import { FOLDED_STEPS, foldedState, goldenState, STEPS } from './golden/states.js';
import { openRanks, reading, saveOnAll } from './stores.js';

const GOLDEN = new URL('golden/version-1', import.meta.url);

describe('the checkpoints that version 1 wrote', () => {
  it('load exactly, at every step and rank', async () => {
    const store = await reading(GOLDEN);
    expect(await store.steps()).toEqual(STEPS);
    for (const step of STEPS) {
      const states = [goldenState(step, 0), goldenState(step, 1)];
      expectExact(await store.loadAll(step), { step, states });
    }
  });

  it('can be resumed from and added to', async () => {
    const folder = newFolder();
    cpSync(GOLDEN, folder, { recursive: true });
    const stores = await openRanks(folder, 2);
    await saveOnAll(stores, 50);
    expect(await stores[0].steps()).toEqual([30, 40, 50]);
    expectExact((await stores[1].load(40)).state, goldenState(40, 1));
  });
});

describe('the checkpoints with sections, folds and slices that version 2 wrote', () => {
  it('load exactly, at every step', async () => {
    const store = await reading(new URL('golden/version-2-folds', import.meta.url));
    expect(await store.steps()).toEqual(FOLDED_STEPS);
    for (const step of FOLDED_STEPS) expectExact((await store.load(step)).state, foldedState(step));
  });
});
