import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { expectExact, times } from '../state/exact.js';
import { catchWarnings, flipBit, intercept, memory, openRanks, reading } from './stores.js';
import { rejection, saveOnAll, saveSteps, stateAt } from './stores.js';
import { World } from '../simulation/world.js';

async function savedByThree(steps) {
  const storage = await memory();
  const stores = await openRanks(storage, 3);
  for (const step of steps) await saveOnAll(stores, step);
  return { storage, stores };
}

const expectStep = async (stores, step) => {
  for (const [rank, store] of stores.entries()) {
    expectExact(await store.load(), { step, state: stateAt(step, rank) });
  }
};

/** Runs one program for each rank in simulated time, and returns how each ended. */
async function simulate(programs) {
  const world = new World(1);
  const endings = [];
  programs.forEach((program, rank) =>
    world.spawn(async (storage) => {
      const open = () => CheckpointStore.open(storage, { rank, worldSize: 4 });
      endings[rank] = await program(open).catch(({ code, message }) => `${code}: ${message}`);
    }),
  );
  await world.run();
  return endings;
}

describe('a store with several ranks', () => {
  it('gives each rank its own state, and any world size all of them', async () => {
    const { storage } = await savedByThree([1, 2, 3, 4]);
    await expectStep(await openRanks(storage, 3), 4);
    const two = await openRanks(storage, 2);
    expect(await rejection(two[1].load(), 'WRONG_WORLD_SIZE')).toMatch(/3.*2.*loadAll/);
    expectExact(await two[1].loadAll(), { step: 4, states: times(3, (rank) => stateAt(4, rank)) });
    await saveOnAll(two, 5);
    await expectStep(two, 5);
  });

  it('falls back on all ranks when the part of one is damaged', async () => {
    const warnings = catchWarnings();
    const { storage, stores } = await savedByThree([1, 2, 3]);
    await flipBit(storage, 'parts/0000000001/0000000003/2.cbor');
    expect(await rejection(stores[2].load(), 'DAMAGED_CHECKPOINT')).toContain('on all ranks');
    await expectStep(await openRanks(storage, 3, { readOnly: true }), 2);
    const reopened = await openRanks(storage, 3);
    await expectStep(reopened, 2);
    expect(warnings).toHaveLength(6);
    await saveOnAll(reopened, 4);
    expect(await reopened[1].steps()).toEqual([1, 2, 4]);
  });

  it('names the ranks that do not come to open', async () => {
    const [opens, absent] = [(open) => open(), async () => 'absent'];
    const [first, , third] = await simulate([opens, absent, opens, absent]);
    expect(first).toMatch(/^MISSING_RANKS: Rank 0 of 4 .* ranks 1, 3 to open/);
    expect(third).toMatch(/^MISSING_RANKS: Rank 2 of 4 .* ranks 1, 3 to open/);
    expect((await simulate([absent, opens]))[1]).toMatch(/^MISSING_RANKS: .* rank 0 to open/);
  });

  it('names the rank that does not come to save, on every other rank', async () => {
    const saves = async (open) => (await open()).save(7, {});
    const endings = await simulate([saves, saves, (open) => open(), saves]);
    for (const rank of [0, 1, 3]) {
      expect(endings[rank]).toMatch(/^MISSING_RANKS: .* rank 2 to save step 7/);
    }
  });

  it.each([0, 1])('fails everywhere when rank %i fails, and then goes on', async (failing) => {
    const { stores } = await savedByThree([1, 2, 3]);
    const saves = stores.map((store, rank) => store.save(4, rank === failing ? Symbol() : {}));
    const messages = await Promise.all(saves.map((save) => rejection(save, 'UNSUPPORTED_VALUE')));
    expect(messages[2]).toContain(`failed on rank ${failing}`);
    await expectStep(stores, 3);
    await saveOnAll(stores, 5);
    await expectStep(stores, 5);
  });

  it('joins a chain with a whole part after missing the word that a save went through', async () => {
    const storage = await memory();
    const deaf = intercept(storage, async (method, key, proceed) => {
      const found = await proceed();
      if (method === 'get' && key.endsWith('2/outcome')) throw new Error('reset');
      return found;
    });
    const stores = await Promise.all(
      [storage, deaf].map((own, rank) => CheckpointStore.open(own, { rank, worldSize: 2 })),
    );
    await saveOnAll(stores, 1);
    await expect(saveOnAll(stores, 2)).rejects.toThrow('reset');
    for (const step of [3, 4]) await saveOnAll(stores, step);
    await expectStep(stores, 4);
    const files = await storage.list('parts/0000000001/0000000003/');
    expect(files.filter((key) => key.endsWith('tensors'))).toEqual([expect.stringMatching(/1-0/)]);
  });

  it('refuses ranks that disagree on the step or the world size', async () => {
    const { storage, stores } = await savedByThree([1]);
    const saves = stores.map((store, rank) => store.save(rank === 2 ? 3 : 2, {}));
    await Promise.all(saves.map((save) => rejection(save, 'WRONG_STEP')));
    const abort = new AbortController();
    const other = CheckpointStore.open(storage, { rank: 1, worldSize: 3, signal: abort.signal });
    await rejection(CheckpointStore.open(storage, { rank: 0, worldSize: 2 }), 'WRONG_WORLD_SIZE');
    abort.abort(new Error('enough'));
    await expect(other).rejects.toThrow('enough');
  });

  it('takes no part from a rank of an earlier attempt', async () => {
    const { storage, stores: earlier } = await savedByThree([1]);
    const stale = rejection(earlier[2].save(2, 'stale'), 'FENCED');
    const stores = await openRanks(storage, 3);
    await saveOnAll(stores, 2);
    await stale;
    await expectStep(stores, 2);
  });

  it('takes no part from a rank of a run whose folder was emptied for a new one', async () => {
    const { storage, stores: earlier } = await savedByThree([]);
    await storage.deletePrefix('');
    const stores = await openRanks(storage, 3);
    const saves = [0, 1].map((rank) => stores[rank].save(1, stateAt(1, rank)));
    await rejection(earlier[2].save(1, 'stale'), 'FENCED');
    await Promise.all([...saves, stores[2].save(1, stateAt(1, 2))]);
    await expectStep(stores, 1);
  });

  it('leaves no messages behind once another writer has taken over', async () => {
    const { storage } = await savedByThree([1, 2]);
    await saveSteps(storage, [3]);
    expect([...(await storage.list('join/')), ...(await storage.list('messages/'))]).toEqual([]);
    expect(await (await reading(storage)).steps()).toEqual([1, 2, 3]);
  });
});

it('gives no rank a state once a later writer has come, since the ranks might get different steps', async () => {
  const { storage, stores } = await savedByThree([1]);
  await saveOnAll(await openRanks(storage, 3), 2);
  for (const store of stores) await rejection(store.load(), 'FENCED');
});
