import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { verify } from '../../lib/checkpoint/verify.js';
import { expectExact } from '../state/exact.js';
import { catchWarnings, contents, copyOf, flipBit, intercept, memory } from './stores.js';
import { reading, rejection, saveSteps, stateAt } from './stores.js';

const part = (sequence, name) => `parts/0000000001/000000000${sequence}/${name}`;

async function saved(steps, options?) {
  const storage = await memory();
  return { storage, store: await saveSteps(storage, steps, options) };
}

const DAMAGE = {
  'a flipped bit': flipBit,
  'a lost end': async (storage, key) => storage.put(key, (await storage.get(key)).slice(0, -1)),
  'no bytes': (storage, key) => storage.put(key, new Uint8Array()),
};

describe('a damaged store', () => {
  it.each(Object.keys(DAMAGE))('resumes, with a warning, from %s in any one file', async (how) => {
    const warnings = catchWarnings();
    const { storage } = await saved([1, 2, 3, 4], { keep: 2 });
    const resumed = {};
    for (const key of await storage.list('')) {
      const copy = await copyOf(storage);
      await DAMAGE[how](copy, key);
      expect(JSON.stringify(await verify(copy))).toContain(key);
      warnings.length = 0;
      const store = await CheckpointStore.open(copy);
      const { step, state } = await store.load();
      expectExact(state, stateAt(step));
      expect(warnings.length, key).toBe(step < 4 ? 1 : 0);
      if (step < 4) expect(warnings[0]).toMatch(new RegExp(`^CHECKPOINT_DAMAGED: .*${key}`));
      (resumed[step] ??= new Set()).add(key.replace(/0{9}|\/[^/]*\.\w+$/g, ''));
    }
    expect(resumed).toEqual({
      1: new Set(['parts/1/2', 'parts/1/3']),
      3: new Set(['manifests/5', 'parts/1/4']),
      4: new Set(['manifests/4', 'parts/1/1', 'writers/1']),
    });
  });

  it('notices a flipped bit in every byte of a record and of a header', async () => {
    const { storage, store } = await saved([1]);
    for (const key of [part(1, '0.cbor'), part(1, '0-0.safetensors')]) {
      for (let at = 0; at < Math.min((await storage.get(key)).length, 160); at++) {
        await flipBit(storage, key, at);
        await rejection(store.load(), 'DAMAGED_CHECKPOINT');
        await flipBit(storage, key, at);
      }
    }
  });

  it('notices a sound file in the place of another', async () => {
    for (const name of ['0.cbor', '0-0.safetensors', 'metadata.cbor']) {
      const { storage, store } = await saved([1, 2]);
      await storage.put(part(2, name), await storage.get(part(1, name)));
      expect(await rejection(store.load(2), 'DAMAGED_CHECKPOINT')).toContain(part(2, name));
    }
  });

  it('notices the parts of another store that were copied over its own', async () => {
    const [own, other] = [await saved([1, 2, 3]), await saved([7, 8])];
    for (const [key, bytes] of await contents(other.storage)) await own.storage.put(key, bytes);
    expect(await rejection(own.store.load(), 'DAMAGED_CHECKPOINT')).toContain('another store');
  });

  it.each(['0.cbor', '0-0.safetensors'])('notices the %s of another store', async (name) => {
    const [own, other] = [await saved([1]), await saved([7])];
    await own.storage.put(part(1, name), await other.storage.get(part(1, name)));
    const message = await rejection(own.store.load(), 'DAMAGED_CHECKPOINT');
    expect(message).toContain(`${name}" comes from another store`);
  });

  it.each(['manifests/0000000003', 'writers/0000000001'])(
    'is not found sound without %s',
    async (key) => {
      const { storage } = await saved([1, 2, 3]);
      await storage.delete(key);
      expect((await verify(storage)).problems).toEqual([`"${key}" is missing.`]);
    },
  );

  it('is not found sound with the claim of another store', async () => {
    const [own, other, key] = [await saved([1]), await saved([1]), 'writers/0000000001'];
    await own.storage.put(key, await other.storage.get(key));
    expect((await verify(own.storage)).problems).toEqual([`"${key}" comes from another store.`]);
  });

  it('is told from one whose writer goes on before any one read', async () => {
    for (let turn = 0, calls = 1; turn < calls; turn++) {
      const { storage } = await saved([1, 2]);
      calls = 0;
      const slow = intercept(storage, async (method, key, proceed) => {
        if (calls++ === turn) await saveSteps(storage, [3, 4, 5], { keep: 1 });
        return proceed();
      });
      const { checkpoints, problems } = await verify(slow);
      expect([...problems, ...checkpoints.flatMap(({ problem }) => problem ?? [])]).toEqual([]);
    }
  });

  it('is not found sound merely because a writer replaced all that was being verified', async () => {
    const { storage } = await saved([1]);
    let overtaking;
    const overtake = async () => {
      await saveSteps(storage, [1, 5]);
      await flipBit(storage, 'parts/0000000002/0000000002/0.cbor');
    };
    const slow = intercept(storage, async (method, key, proceed) => {
      if (key.startsWith('parts/')) await (overtaking ??= overtake());
      return proceed();
    });
    expect((await verify(slow)).checkpoints).toEqual([
      { step: 1, problem: null },
      { step: 5, problem: expect.stringContaining('checksum') },
    ]);
  });

  it.each([
    ['every checkpoint', (storage) => storage.deletePrefix('parts/')],
    ['the manifests', (storage) => storage.deletePrefix('manifests/')],
    ['the only manifest that names one', (storage) => flipBit(storage, 'manifests/0000000002')],
  ])('never passes for a fresh start after losing %s', async (_, damage) => {
    const { storage } = await saved([1]);
    await damage(storage);
    const before = await storage.list('parts/');
    const loading = CheckpointStore.open(storage).then((store) => store.load());
    expect(await rejection(loading, 'DAMAGED_CHECKPOINT')).toContain('No checkpoint');
    expect(await storage.list('parts/')).toEqual(before);
  });

  it('still has what the last save replaced when the manifest of that save is damaged', async () => {
    catchWarnings();
    const { storage, store } = await saved([1, 2]);
    await store.load(1);
    await store.save(1, 'replaces both');
    await flipBit(storage, 'manifests/0000000004');
    expectExact(await store.load(), { step: 2, state: stateAt(2) });
  });

  it('builds nothing on a chain that it found damaged, and keeps the sound one', async () => {
    catchWarnings();
    const { storage, store } = await saved([1, 2, 3, 4]);
    await storage.delete(part(2, '0.cbor'));
    expect((await store.load()).step).toBe(1);
    await store.save(5, stateAt(5));
    expect(await store.steps()).toEqual([1, 5]);
    expectExact((await (await reading(storage)).load()).state, stateAt(5));
  });

  it('does not take a failed read for damage, and so does not fall back', async () => {
    const { storage } = await saved([1, 2]);
    const failing = intercept(storage, (method, key, proceed) =>
      key === part(2, '0.cbor') ? Promise.reject(new Error('reset')) : proceed(),
    );
    const before = await contents(storage);
    await expect((await reading(failing)).load()).rejects.toThrow('reset');
    expect(await contents(storage)).toEqual(before);
  });
});
