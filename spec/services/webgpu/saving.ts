import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../../lib/checkpoint/index.js';
import { DataLoader } from '../../../lib/loader/index.js';
import { MemoryStorage } from '../../../lib/storage/memory.js';
import { loadModelState, modelState } from '../../../lib/tfjs/index.js';
import { times } from '../../state/exact.js';
import { costOf, expectNoLeaks, KIB, kit, MIB, tf, words } from './backend.js';

const { fromBits, contents } = kit;
const onHost = (bits) => tf.tensor(new Float32Array(bits.slice().buffer));

async function expectSaved(storage, step, bits) {
  await using reader = await CheckpointStore.open(storage, { readOnly: true });
  const { state } = await reader.load(step);
  expect([state.step, await contents(state.table)]).toEqual([step, await contents(onHost(bits))]);
}

describe('A store with tensors on WebGPU', () => {
  expectNoLeaks();

  it('reads back only what changed since its last save', async () => {
    const [storage, bits] = [new MemoryStorage(), words(MIB)];
    await using store = await CheckpointStore.open(storage);
    for (let step = 0; step < 4; step++) {
      if (step !== 2) bits[step * 100_000]++;
      const table = fromBits(bits);
      const { bytesRead } = await costOf(() => store.save(step, { step, table }));
      expect(bytesRead).toBeLessThanOrEqual(step === 0 ? 4 * MIB : 4 * KIB);
      await expectSaved(storage, step, bits);
    }
  });

  it.each([true, false])(
    'saves a tensor as it was, on the GPU or off it (awaited: %s)',
    async (isAwaited) => {
      const storage = new MemoryStorage();
      await using store = await CheckpointStore.open(storage, { keep: 9 });
      const [a, b] = [words(50_000), words(50_000).fill(1, 9, 10)];
      const record = (bits) => ({
        $dogear: 'tensor',
        dtype: 'float32',
        shape: [50_000],
        data: new Float32Array(bits.slice().buffer),
      });
      const steps = [
        [a, fromBits],
        [b, record],
        [a, fromBits],
        [b, onHost],
        [a, fromBits],
        [words(50_000, 1), fromBits],
        [a, fromBits],
      ];
      const saves = [];
      for (const [step, [bits, make]] of steps.entries()) {
        const table = make(bits);
        saves.push(store.save(step, { step, table }));
        table.dispose?.();
        if (isAwaited) await saves[step];
      }
      await Promise.all(saves);
      for (const [step, [bits]] of steps.entries()) await expectSaved(storage, step, bits);
    },
  );

  it('lets go of the tensors of a save that is refused, and saves the next one right', async () => {
    const storage = new MemoryStorage();
    await using store = await CheckpointStore.open(storage);
    const table = (seed) => fromBits(words(9000, seed));
    await store.save(5, { step: 5, table: table(0) });
    await expect(store.save(4, { table: table(1) })).rejects.toMatchObject({ code: 'WRONG_STEP' });
    await expect(
      store.save(6, { table: table(1) }, { signal: AbortSignal.abort() }),
    ).rejects.toThrow();
    await expect(store.save(6, { table: table(1), bad: /x/ })).rejects.toThrow('state.bad');
    await store.save(6, { step: 6, table: table(1) });
    await expectSaved(storage, 6, words(9000, 1));
  });
});

describe("A model's state on WebGPU", () => {
  expectNoLeaks();
  const build = () => {
    const layers = times(3, () => tf.layers.dense({ units: 3, inputShape: [3] }));
    const model = tf.sequential({ layers });
    model.predict(tf.ones([1, 3]));
    return model;
  };
  const weightsOf = (model) => Promise.all(model.getWeights().map(contents));

  it('is read in one submission, as it was at the call', async () => {
    const [model, other] = [build(), build()];
    const expected = await weightsOf(model);
    const { result, submissions, waits } = await costOf(() => {
      const state = modelState(model);
      for (const layer of model.layers) layer.dispose();
      return state;
    });
    expect([submissions, waits]).toEqual([1, 1]);
    await loadModelState(other, result);
    expect(await weightsOf(other)).toEqual(expected);
  });

  it('loads from tensors that are on the GPU', async () => {
    const [model, other] = [build(), build()];
    const state = await modelState(model);
    for (const [name, { data, shape }] of Object.entries(state.weights)) {
      state.weights[name] = kit.fromValues(data, 'float32', shape);
    }
    await loadModelState(other, state);
    expect(await weightsOf(other)).toEqual(await weightsOf(model));
  });
});

describe("A dataset's state with a tensor on WebGPU", () => {
  expectNoLeaks();

  /** Each row is the first value of a table that only the GPU has, and that each row replaces. */
  function dataset(loaded) {
    const state = { table: tf.zeros([5000]) };
    return {
      async *[Symbol.asyncIterator]() {
        for (let row = 0; row < 50;) {
          const old = state.table;
          state.table = old.add(1);
          old.dispose();
          [row] = await kit.valuesOf(state.table);
          yield row;
        }
      },
      stateDict: () => state,
      loadStateDict(saved) {
        loaded.push(saved.table.dataSync());
        Object.assign(state, saved);
      },
    };
  }

  it('is saved with the loader, and resumes at the next row', async () => {
    const storage = new MemoryStorage();
    const [rows, loaded] = [[], []];
    for (const last of [21, 33, 50]) {
      await using store = await CheckpointStore.open(storage);
      await using loader = new DataLoader({ dataset: () => dataset(loaded), batchSize: 3 });
      const saved = await store.load();
      if (saved) loader.loadStateDict(saved.state.loader);
      for await (const batch of loader) {
        rows.push(...batch);
        await store.save(loader.step, { loader });
        if (batch.at(-1) === last) break;
      }
    }
    expect(rows).toEqual(times(50, (row) => row + 1));
    // Reading the epoch again would give those rows too, so the tables must have come back.
    expect(loaded).toHaveLength(2);
    for (const table of loaded) {
      expect(table[0]).toBeGreaterThan(0);
      expect(table).toEqual(new Float32Array(5000).fill(table[0]));
    }
  });
});
