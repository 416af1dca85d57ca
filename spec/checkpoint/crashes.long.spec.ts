import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { verify } from '../../lib/checkpoint/verify.js';
import { DebugStorage } from '../../lib/storage/index.js';
import { expectExact, times } from '../state/exact.js';
import { newFolder } from '../folders.js';
import { killAndResume } from './kills.js';
import { copyOf, memory, openRanks, reading, saveOnAll, stateAt } from './stores.js';

/** The storage holds the last save that was confirmed or the one in hand, whole, and goes on. */
async function expectResumable(storage, allowed) {
  const { checkpoints, problems } = await verify(storage);
  expect([...problems, ...checkpoints.flatMap(({ problem }) => problem ?? [])]).toEqual([]);
  const store = await CheckpointStore.open(storage);
  const loaded = await store.loadAll();
  expect(allowed).toContain(loaded?.step);
  loaded?.states.forEach((state, rank) => {
    expect(
      Buffer.from(state.seen.buffer).equals(Buffer.from(stateAt(loaded.step, rank).seen.buffer)),
    ).toBe(true);
    expect([state.step, state.rank]).toEqual([loaded.step, rank]);
  });
  await store.save(99, 'next');
  expectExact(await (await reading(storage)).load(), { step: 99, state: 'next' });
}

describe('a store that is cut off', () => {
  it.each([1, 3])('resumes after every prefix of the writes of %i rank(s)', async (worldSize) => {
    const debug = new DebugStorage(await memory(), newFolder());
    const saves = [{ step: undefined, confirmedAt: 0 }];
    // Bases and deltas, a restart, a rollback, and the collection of whole chains.
    for (const [from, steps] of [
      [undefined, [1, 2, 3, 4]],
      [4, [5, 7]],
      [5, [6, 8]],
    ]) {
      const stores = await openRanks(debug, worldSize, { keep: 2 });
      for (const store of stores) await store.load(from);
      for (const step of steps) {
        await saveOnAll(stores, step);
        saves.push({ step, confirmedAt: await debug.length() });
      }
    }
    const replica = await memory();
    for (let index = 0; index < saves.at(-1).confirmedAt; index++) {
      await debug.replay(index, replica);
      const last = saves.findLastIndex(({ confirmedAt }) => confirmedAt <= index + 1);
      const allowed = saves.slice(last, last + 2).map(({ step }) => step);
      await expectResumable(await copyOf(replica), allowed);
    }
    expect(await replica.list('parts/0000000001')).toEqual([]);
  });

  it('resumes after each SIGKILL of a real writer', async () => {
    await killAndResume(
      newFolder(),
      1,
      times(6, (round) => round),
    );
  });

  it('resumes after each SIGKILL of three real ranks', async () => {
    await killAndResume(newFolder(), 3, [0, 3, 7]);
  });
});
