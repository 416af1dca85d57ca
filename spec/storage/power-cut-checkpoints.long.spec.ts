import assert from 'node:assert';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import type { Storage } from '../../lib/storage/index.js';
import { cutPowerEverywhere, type Workload } from './power-cut.js';

function stateAt(step: number) {
  const data = new Float32Array(500).fill(0.5).fill(step, 0, step);
  return { step, weights: { $dogear: 'tensor', dtype: 'float32', shape: [500], data } };
}

/** Each session opens the store and saves its steps. After a cut, `afterwards` must work too. */
function saving(sessions: number[][], afterwards?: (storage: Storage) => Promise<void>): Workload {
  let confirmed = 0;
  return {
    async run(open) {
      for (const steps of sessions) {
        await using store = await CheckpointStore.open(open(), { keep: 2 });
        for (const step of steps) {
          await store.save(step, stateAt(step));
          confirmed = step;
        }
      }
    },
    promises() {
      const least = confirmed;
      return async (storage) => {
        const store = await CheckpointStore.open(storage, { readOnly: true });
        const steps = await store.steps();
        assert((steps.at(-1) ?? 0) >= least, `Step ${least} is lost: found [${steps}].`);
        for (const step of steps) {
          assert.deepStrictEqual(await store.load(step), { step, state: stateAt(step) });
        }
        await afterwards?.(storage);
      };
    },
  };
}

describe('A checkpoint store in a folder, with the power cut at every call', () => {
  it('loses no confirmed save through bases, deltas, collection and a restart', async () => {
    const { cuts } = await cutPowerEverywhere(saving([[1, 2, 3], [4]]));
    expect(cuts).toBeGreaterThan(1000);
  });

  it('can be opened and saved to again', async () => {
    const { cuts } = await cutPowerEverywhere(
      saving([[1]], async (storage) => {
        await using store = await CheckpointStore.open(storage);
        await store.save(2, stateAt(2));
        assert.deepStrictEqual(await store.load(), { step: 2, state: stateAt(2) });
      }),
    );
    expect(cuts).toBeGreaterThan(200);
  });

  it('owes that to the syncs', async () => {
    const workload = saving([[1]]);
    const run: Workload['run'] = (open, disk) => {
      disk.heedsSync = () => false;
      return workload.run(open, disk);
    };
    await expect(cutPowerEverywhere({ ...workload, run })).rejects.toThrow();
  });
});
