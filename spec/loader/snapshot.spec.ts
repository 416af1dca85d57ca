import { CheckpointStore } from 'dogear/checkpoint';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { countBeyondJson } from '../../lib/loader/position/beyond-json.js';
import { Replica } from '../../lib/loader/position/replica.js';
import { IncrementalWorkerState } from '../../lib/state/index.js';
import { newFolder } from '../folders.js';
import { MODES, open, read, written } from './drive.js';

/** Some rows hold what JSON would lose, so that the count of such values keeps changing. */
const BUFFERED = `data.from({ length: 600, get: (id) => ({ id, text: 'x'.repeat(600),
  ...(id % 7 === 0 && { at: new Date(id), bytes: Buffer.from([id]) }) }) }).shuffle(40)`;

describe('a snapshot', () => {
  it.each(MODES)('stays what stateDict() gave, however the loader goes on: %s', async (_, mode) => {
    const loader = open({ ...written(BUFFERED), partitions: 2, prefetch: 1, ...mode });
    const taken = [[loader.snapshot(), loader.stateDict()]];
    for (let turn = 0; loader.epoch < 2; turn++) {
      await read(loader, { steps: 1, epochs: 2 });
      const state = loader.stateDict();
      taken.push([loader.snapshot(), state]);
      if (turn === 25) loader.loadStateDict(taken[20][1]);
    }
    await loader.close();
    for (const [snapshot, state] of taken) {
      expect(snapshot.stateDict()).toStrictEqual(state);
      for (const { beyondJson, state: held } of state.positions) {
        expect(beyondJson).toBe(countBeyondJson(held));
      }
    }
  });

  it('is what a store loads of a saved loader, also when a worker dies', async () => {
    const args = { kind: 'both', size: 60, faults: { 21: 'exit' }, once: newFolder() };
    const loader = open({ args, workers: 2, batchSize: 7 });
    const store = await CheckpointStore.open(newFolder());
    while (loader.epoch < 2) {
      for await (const rows of loader) {
        await store.save(loader.step, { loader, rows });
        expect((await store.load()).state).toStrictEqual({ loader: loader.stateDict(), rows });
      }
    }
  });

  it('counts from the changes alone what a scan for values beyond JSON counts', () => {
    const atom = fc.constantFrom(1, 'a', null, undefined, NaN, 2n, new Date(0), Buffer.from('b'));
    const long = 'long enough to be patched around'.repeat(3);
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        atom,
        fc.array(tie('value'), { maxLength: 4 }).map((items) => [long, ...items, long]),
        fc.dictionary(fc.constantFrom('a', 'b'), tie('value')).map((some) => ({ long, ...some })),
        fc.uniqueArray(fc.bigInt(0n, 3n)).map((items) => new Set([long, ...items])),
      ),
    }));
    fc.assert(
      fc.property(fc.array(value, { minLength: 8 }), (states) => {
        const [sender, replica] = [new IncrementalWorkerState(), new Replica()];
        replica.revision();
        for (const datasetState of states) {
          replica.apply(sender.generateDelta({ workerId: 0, datasetState }).changes);
          expect(replica.revision().beyondJson).toBe(countBeyondJson(datasetState));
        }
      }),
    );
  });
});
