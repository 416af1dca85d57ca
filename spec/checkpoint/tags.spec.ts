import { cpSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { verify } from '../../lib/checkpoint/verify.js';
import { newFolder } from '../folders.js';
import { expectExact, times } from '../state/exact.js';
import { flipBit, memory, openRanks, reading, rejection, saveOnAll } from './stores.js';
import { saveSteps, stateAt } from './stores.js';

const at = (step, rank = 0) => ({ step, state: stateAt(step, rank) });

/** So unlike any other state that it starts a chain. */
const unlike = (step) => `${step} `.repeat(3000);

/** Step 4 is a delta, and the best. */
async function withBest(storage, later = times(20, (i) => i + 5)) {
  const store = await saveSteps(storage, [1, 2, 3], { keep: 1 });
  await store.save(4, stateAt(4), { tag: 'best' });
  for (const step of later) await store.save(step, unlike(step));
  return store;
}

describe('a tag', () => {
  it('keeps its checkpoint whatever keep says, through later runs, apart from the steps', async () => {
    const storage = await memory();
    await withBest(storage);
    const store = await saveSteps(storage, [30, 31, 32], { keep: 1 });
    expectExact(await store.load('best'), at(4));
    expectExact(await store.load(), at(32));
    expect(await store.steps()).not.toContain(4);
    await rejection(store.load(4), 'WRONG_STEP');
  });

  it('lets go of the old checkpoint when it is saved again, and of no other tag', async () => {
    const storage = await memory();
    const store = await withBest(storage);
    await store.save(30, stateAt(30), { tag: 'époque 1' });
    await store.save(31, stateAt(31), { tag: 'best' });
    for (const step of [32, 33, 34]) await store.save(step, unlike(step));
    expectExact([await store.load('best'), await store.load('époque 1')], [at(31), at(30)]);
    expect(await storage.list('parts/0000000001/0000000004/')).toEqual([]);
  });

  it('outlives a rollback and a new save of its step, and then forbids no earlier step', async () => {
    const store = await saveSteps(await memory(), [1, 2]);
    await store.save(9, stateAt(9), { tag: 'best' });
    await store.load(1);
    await store.save(2, 'again');
    expectExact(await store.load('best'), at(9));
    for (const step of [3, 9, 10, 11, 12]) await store.save(step, 'again');
    expectExact(await store.load('best'), at(9));
  });

  it('can be rolled back to', async () => {
    const store = await withBest(await memory());
    await store.load('best');
    await store.save(5, stateAt(5));
    expectExact([await store.load(), await store.load('best')], [at(5), at(4)]);
  });

  it('gives undefined if it is unknown', async () => {
    const store = await CheckpointStore.open(await memory());
    expect(await store.load('best')).toBeUndefined();
    await store.save(1, {}, { tag: 'best' });
    expect([await store.load('Best'), await store.loadAll('constructor')]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('throws if it is damaged, which verify tells and no other load minds', async () => {
    const storage = await memory();
    const store = await withBest(storage);
    await flipBit(storage, 'parts/0000000001/0000000004/0.cbor');
    await rejection(store.load('best'), 'DAMAGED_CHECKPOINT');
    expect((await store.load()).step).toBe(24);
    expect((await verify(storage)).checkpoints.filter(({ problem }) => problem)).toMatchObject([
      { step: 4, tag: 'best' },
    ]);
  });

  it.each(['', '7', '-x', ' best', 'a\nb', 'a'.repeat(201), 7.5, null])(
    'cannot be %j',
    async (tag) => {
      const store = await saveSteps(await memory(), [1]);
      const refusal = { name: 'DogearError', code: 'INVALID_ARGUMENT', path: ['tag'] };
      await expect(store.save(2, {}, { tag })).rejects.toMatchObject(refusal);
      // To `load`, only a string is a tag. Anything else is a wrong step.
      const path = typeof tag === 'string' ? ['tag'] : undefined;
      await expect(store.load(tag)).rejects.toMatchObject({ ...refusal, path });
      expect(await store.steps()).toEqual([1]);
    },
  );

  it('is saved by all ranks, or by none', async () => {
    const stores = await openRanks(await memory(), 2, { keep: 1 });
    const save = (step, tags) =>
      stores.map((store, rank) => store.save(step, stateAt(step, rank), { tag: tags[rank] }));
    await Promise.all(save(1, ['best', 'best']));
    await Promise.all(save(2, ['best']).map((each) => rejection(each, 'WRONG_STEP')));
    await Promise.all(save(2, ['best', '1']).map((each) => rejection(each, 'INVALID_ARGUMENT')));
    for (const step of [3, 4, 5]) await saveOnAll(stores, step);
    expectExact(await stores[1].load('best'), at(1, 1));
  });

  it('makes every later manifest one of version 2, and no other', async () => {
    const versions = async (storage) =>
      Promise.all(
        (await storage.list('manifests/')).map(async (key) => (await storage.get(key))[8]),
      );
    const [plain, tagged] = [await memory(), await memory()];
    await saveSteps(plain, [1]);
    await withBest(tagged, []);
    await saveSteps(tagged, [5]);
    expect([await versions(plain), await versions(tagged)]).toEqual([
      [1, 1],
      [2, 2],
    ]);
  });

  it('opens as version 2 stored it', async () => {
    const folder = newFolder();
    cpSync(new URL('golden/version-2-tags', import.meta.url), folder, { recursive: true });
    await saveSteps(folder, [20, 21], { keep: 1 });
    const best = await (await reading(folder)).load('best');
    expectExact(best, { step: 3, state: { loss: 1 / 3, notes: 'x'.repeat(500) } });
  });
});
