import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { expectExact, times } from '../state/exact.js';
import { catchWarnings, contents, intercept, memory, reading } from './stores.js';
import { rejection, saveSteps, stateAt } from './stores.js';

const upTo = (last) => times(last, (index) => index + 1);

describe('a checkpoint store', () => {
  it('gives undefined until something is saved, however often it is opened', async () => {
    const storage = await memory();
    await CheckpointStore.open(storage);
    const store = await CheckpointStore.open(storage);
    expect([await store.load(), await store.loadAll()]).toEqual([undefined, undefined]);
    expect(await store.steps()).toEqual([]);
  });

  it('loads the newest step or a named one, in another store too', async () => {
    const storage = await memory();
    await saveSteps(storage, [10, 20, 30]);
    const store = await CheckpointStore.open(storage.url);
    expectExact(await store.load(), { step: 30, state: stateAt(30) });
    expectExact(await store.loadAll(20), { step: 20, states: [stateAt(20)] });
    expect(await rejection(store.load(25), 'WRONG_STEP')).toContain('10, 20, 30');
  });

  it('captures each state at the call, whether or not earlier saves are done', async () => {
    const store = await saveSteps(await memory(), [], { keep: 10 });
    const state = stateAt(0);
    const saves = [];
    for (const step of upTo(8)) {
      state.step = step;
      state.seen.set(stateAt(step).seen);
      saves.push(store.save(step, state));
      state.seen.fill(9);
      if (step % 3 === 0) await Promise.all(saves);
    }
    for (const step of upTo(8)) expectExact((await store.load(step)).state, stateAt(step));
  });

  it('keeps the newest steps, and the newest of the chain before', async () => {
    const store = await saveSteps(await memory(), upTo(9), { keep: 2 });
    expect(await store.steps()).toEqual([1, 8, 9]);
  });

  it('holds, lists and reads no more after 600 saves than after 200', async () => {
    const storage = await memory();
    const store = await CheckpointStore.open(storage);
    const state = { step: 0, ballast: new Uint8Array(20_000) };
    const most = [0, 0, 0].map(() => ({ files: 0, calls: 0 }));
    for (state.step = 0; state.step < 600; state.step++) {
      await store.save(state.step, state);
      if (state.step % 8 > 0) continue;
      let calls = 0;
      const counting = intercept(storage, (method, key, proceed) => (calls++, proceed()));
      expect((await (await reading(counting)).load()).state.step).toBe(state.step);
      const span = most[Math.floor(state.step / 200)];
      span.files = Math.max(span.files, (await storage.list('')).length);
      span.calls = Math.max(span.calls, calls);
    }
    expect(most[2]).toEqual(most[0]);
  });

  it('refuses a step below the last, and rolls back after a load', async () => {
    const storage = await memory();
    await saveSteps(storage, [1, 2, 3]);
    const store = await CheckpointStore.open(storage);
    expect(await rejection(store.save(2, {}), 'WRONG_STEP')).toMatch(/from 3 up.*found 2/);
    await store.load(1);
    await store.save(2, 'again');
    expect(await store.steps()).toEqual([1, 2]);
    await store.save(2, 'once more');
    expect(await store.load()).toEqual({ step: 2, state: 'once more' });
    await rejection(store.save(1, {}), 'WRONG_STEP');
  });

  it('judges each step in the order of the calls, awaited or not', async () => {
    const store = await saveSteps(await memory(), [1, 2, 3]);
    await Promise.all([store.load(1), store.save(2, 'back'), store.load(), store.save(9, 'on')]);
    await rejection(store.save(5, {}), 'WRONG_STEP');
    expect(await store.steps()).toEqual([1, 2, 9]);
  });

  it('fences an earlier writer for good, which then writes nothing', async () => {
    const storage = await memory();
    const earlier = await saveSteps(storage, [1]);
    await (await saveSteps(storage, [2])).close();
    const before = await contents(storage);
    for (const step of [3, 4]) await rejection(earlier.save(step, {}), 'FENCED');
    expect(await contents(storage)).toEqual(before);
  });

  it('does not confirm a manifest whose number was collected during a pause', async () => {
    const storage = await memory();
    const pausing = intercept(storage, async (method, key, proceed) => {
      if (method === 'putIfAbsent' && key.endsWith('003')) await saveSteps(storage, [5, 6, 7]);
      return proceed();
    });
    const earlier = await saveSteps(pausing, [1]);
    await rejection(earlier.save(2, {}), 'FENCED');
    expect((await (await reading(storage)).load()).step).toBe(7);
  });

  it('confirms nothing in a folder that was emptied under it', async () => {
    const storage = await memory();
    const store = await saveSteps(storage, [1, 2, 3]);
    await storage.deletePrefix('');
    await rejection(store.save(4, stateAt(4)), 'FENCED');
  });

  it('deletes nothing of a run that was started afresh in its folder', async () => {
    const storage = await memory();
    const earlier = await saveSteps(storage, [11]);
    await storage.deletePrefix('');
    await saveSteps(storage, [1, 2, 3]);
    const before = await contents(storage);
    await rejection(earlier.save(12, stateAt(12)), 'FENCED');
    await rejection(earlier.save(13, Symbol()), 'UNSUPPORTED_VALUE');
    expect(await contents(storage)).toEqual(before);
  });

  it('leaves alone a run that was started afresh in its folder during a save', async () => {
    const storage = await memory();
    let fresh;
    const slow = intercept(storage, async (method, key, proceed) => {
      const result = await proceed();
      if (key.endsWith('4/metadata.cbor') && !fresh) {
        await storage.deletePrefix('');
        fresh = await saveSteps(storage, [1]);
      }
      return result;
    });
    const earlier = await saveSteps(slow, [11, 12, 13]);
    await rejection(earlier.save(14, stateAt(14)), 'FENCED');
    await fresh.save(2, stateAt(2));
    expectExact(await (await reading(storage)).load(), { step: 2, state: stateAt(2) });
  });

  it('writes nothing and fences nobody when it only reads', async () => {
    const storage = await memory();
    const writer = await saveSteps(storage, [1]);
    const before = await contents(storage);
    const reader = await reading(storage);
    await reader.load();
    await rejection(reader.save(2, {}), 'READ_ONLY');
    expect(await contents(storage)).toEqual(before);
    await writer.save(2, stateAt(2));
    expect((await reader.load()).step).toBe(2);
  });

  it('moves on without a warning when what it is reading gets collected', async () => {
    const warnings = catchWarnings();
    const storage = await memory();
    await saveSteps(storage, [1]);
    let overtaking;
    const slow = intercept(storage, async (method, key, proceed) => {
      if (key.startsWith('parts/')) await (overtaking ??= saveSteps(storage, [1, 5]));
      return proceed();
    });
    expect((await (await reading(slow)).load()).step).toBe(5);
    expect(warnings).toEqual([]);
  });

  it('deletes only its own files, and leaves few of those', async () => {
    const storage = await memory();
    await saveSteps(storage, [1]);
    const foreign = ['manifests/notes', 'notes', 'parts/0000000001/0000000001/notes.txt'];
    for (const key of foreign) await storage.put(key, new Uint8Array(1));
    await saveSteps(storage, [1, 5]);
    const keys = await storage.list('');
    expect(keys).toEqual(expect.arrayContaining(foreign));
    expect(keys.filter((key) => key.startsWith('parts/0000000001'))).toEqual([foreign[2]]);
    expect(keys.filter((key) => /^manifests\/\d/.test(key))).toHaveLength(2);
  });

  it('confirms a save whose clearing up fails, and catches up at the next', async () => {
    const warnings = catchWarnings();
    const storage = await memory();
    let refuses = true;
    const stubborn = intercept(storage, (method, key, proceed) =>
      method === 'delete' && refuses ? Promise.reject(new Error('no')) : proceed(),
    );
    const store = await saveSteps(stubborn, [1, 1, 1]);
    expect(warnings[0]).toMatch(/^CHECKPOINT_NOT_COLLECTED/);
    refuses = false;
    await store.save(1, stateAt(1));
    expect((await storage.list('parts/')).filter((key) => key.includes('metadata'))).toHaveLength(
      2,
    );
  });

  it('finishes its saves when it is closed, and then refuses calls', async () => {
    const storage = await memory();
    const store = await CheckpointStore.open(storage);
    const saving = store.save(1, 'last');
    await store[Symbol.asyncDispose]();
    expect(await (await reading(storage)).steps()).toEqual([1]);
    await saving;
    for (const call of [store.save(2, {}), store.load(), store.steps()]) {
      await rejection(call, 'CLOSED');
    }
  });

  it('stops a call whose signal is aborted, and serves the next', async () => {
    const store = await saveSteps(await memory(), [1, 2]);
    const signal = AbortSignal.abort(new Error('enough'));
    await expect(store.save(3, stateAt(3), { signal })).rejects.toThrow('enough');
    await expect(store.load(undefined, { signal })).rejects.toThrow('enough');
    await store.save(4, stateAt(4));
    expect(await store.steps()).toEqual([1, 2, 4]);
    expectExact((await store.load()).state, stateAt(4));
  });
});
