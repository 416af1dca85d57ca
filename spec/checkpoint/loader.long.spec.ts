import { isDeepStrictEqual } from 'node:util';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader } from 'dogear/loader';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { MODES, open, read, warnings, written } from '../loader/drive.js';
import { random } from '../state/arbitraries.js';
import { expectExact } from '../state/exact.js';
import { intercept, memory, recordingStore } from './stores.js';

/** A large buffer of rows that JSON cannot hold, whose worker dies once at each of `args.deaths`. */
const SHUFFLED = `data.from(Array.from({ length: args.size }, (_, id) => id))
  .map((id) => ({ id, text: 'row ' + id + ' '.repeat(80), ...(id % 7 === 0 && { big: BigInt(id) }) }))
  .shuffle(args.buffer)
  .map((row) => {
    const fs = process.getBuiltinModule('node:fs');
    if (!args.deaths?.includes(row.id) || fs.existsSync(args.once + '/' + row.id)) return row;
    fs.writeFileSync(args.once + '/' + row.id, '');
    process.exit(3);
  })`;

const shuffled = (args, options = {}) =>
  open({ ...written(SHUFFLED, args), partitions: 2, batchSize: 8, prefetch: 2, ...options });

describe('a loader in a saved state', () => {
  it.each(MODES)(
    'loads as its stateDict() at every step, through epochs, deaths, failures and resumes (%s)',
    async (mode, workers) => {
      const deaths = mode === 'inline' ? [] : [150, 400];
      const loader = shuffled({ size: 480, buffer: 300, deaths, once: newFolder() }, workers);
      const below = random(7);
      let failures = 0;
      const flaky = intercept(await memory(), (method, key, proceed) => {
        if (!key.endsWith('0.cbor') || method !== 'put' || below(30) > 0) return proceed();
        failures++;
        throw new Error('The disk is full.');
      });
      const stores = [
        await CheckpointStore.open(flaky, { keep: 8 }),
        await CheckpointStore.open(await memory(), { keep: 8 }),
      ];
      const [states, checks] = [[], []];
      // A load takes its turn right after its save, so it need not be awaited either.
      const check = async (store, step, expected) => {
        const [saved, loaded] = await Promise.allSettled([
          store.save(step, { loader }),
          store.load(step),
        ]);
        if (saved.status === 'rejected') expect(saved.reason.message).toContain('disk is full');
        else expectExact(loaded.value.state, { loader: expected });
      };
      for (let step = 0; loader.epoch < 2; step++) {
        states.push(loader.stateDict());
        checks.push(check(stores[0], step, states[step]));
        if (step % 5 === 0) checks.push(check(stores[1], step, states[step]));
        if (step % 8 < 4) await Promise.all(checks);
        if (step === 30 || step === 85) loader.loadStateDict(states[step - 6]);
        else await read(loader, { steps: 1, epochs: loader.epoch + 1 });
      }
      await Promise.all(checks);
      expect(failures).toBeGreaterThan(0);
      expect(warnings.filter((text) => text.includes('WORKER'))).toHaveLength(deaths.length);
    },
  );

  it('costs what changed, and seldom the whole, also in the background', async () => {
    const loader = shuffled({ size: 13_000, buffer: 10_000 });
    const { store, parts } = await recordingStore();
    const saves = [];
    while (loader.step < 300) {
      await read(loader, { steps: 1 });
      saves.push(store.save(loader.step, { loader }));
      if (loader.step % 10 === 0) await Promise.all(saves);
    }
    const written = parts.reduce((sum, { bytes }) => sum + bytes, 0);
    expect(parts.filter(({ whole }) => whole).length).toBeLessThan(parts.length / 30);
    expect(written / parts.length).toBeLessThan(parts[1].bytes / 25);
    const { state } = await store.load();
    expect(isDeepStrictEqual(state.loader, loader.stateDict())).toBe(true);
    const resumed = shuffled({ size: 13_000, buffer: 10_000 });
    resumed.loadStateDict(state.loader);
    expect(await read(resumed, { steps: 5 })).toEqual(await read(loader, { steps: 5 }));
  });

  it('may be a snapshot from many batches ago', async () => {
    const loader = shuffled({ size: 2000, buffer: 500 });
    const { store } = await recordingStore();
    const taken = [];
    while (loader.epoch === 0) {
      await read(loader, { steps: 9 });
      taken.push([loader.snapshot(), loader.stateDict()]);
    }
    for (const [step, [snapshot, state]] of taken.entries()) {
      await store.save(step, { snapshot });
      expectExact((await store.load()).state, { snapshot: state });
    }
  });

  it('stands for the stateDict() of a subclass that has its own', async () => {
    class Labelled extends DataLoader {
      stateDict() {
        return { ...super.stateDict(), label: 'mine' };
      }
    }
    const loader = new Labelled({ dataset: () => [1, 2, 3] });
    const { store } = await recordingStore();
    await store.save(0, loader);
    expectExact((await store.load()).state, loader.stateDict());
  });
});
