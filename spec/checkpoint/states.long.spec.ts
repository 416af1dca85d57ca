import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CheckpointStore, StorageWriter } from '../../lib/checkpoint/index.js';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { clone, history, play, random, vandalise } from '../state/arbitraries.js';
import { expectExact, times } from '../state/exact.js';
import { memory, rejection } from './stores.js';

function noise(seed, length = 32_768) {
  const below = random(2 * seed);
  return new Float32Array(length).map(() => below(1e6) / 1e6);
}
const tensor = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });

/** Its `save` checks that the state comes back exactly, and returns the part's metadata. */
async function checkedStore(first) {
  const storage = await memory();
  const writer = new StorageWriter(storage);
  let [part, step] = [undefined, 0];
  writer.finish = (metadata) => {
    [part] = metadata.parts;
    return StorageWriter.prototype.finish.call(writer, metadata);
  };
  const store = await CheckpointStore.open(storage, { writer });
  const save = async (state) => {
    await store.save(step++, state);
    const loaded = (await store.load()).state;
    expectExact(loaded, state);
    vandalise(loaded);
    return part;
  };
  await save(first);
  await save(first); // The first two saves are bases.
  return { store, save };
}

describe('a saved state', () => {
  it('comes back exactly, through any history of changes', async () => {
    const ballast = 'x'.repeat(4000);
    let deltas = 0;
    const property = fc.asyncProperty(history, async (steps) => {
      const { save } = await checkedStore({ ballast });
      for (const state of play(steps)) deltas += Number(!(await save({ ballast, state })).whole);
    });
    await fc.assert(property, { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 3) });
    expect(deltas).toBeGreaterThan(100);
  });

  it('comes back exactly when the changes are to what its base held', async () => {
    const ballast = 'x'.repeat(4000);
    const property = fc.asyncProperty(history, async (steps) => {
      const { save } = await checkedStore({ ballast, state: steps[0] });
      for (const state of play(steps)) await save({ ballast, state });
    });
    await fc.assert(property, { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 3) });
  });

  it('is exact when a Map gives way to an object with the same keys', async () => {
    const ballast = 'x'.repeat(4000);
    const { save } = await checkedStore({ ballast, a: new Map([['k', { x: 0, y: 0 }]]) });
    expect((await save({ ballast, a: { k: { x: 1, y: 0 } } })).whole).toBe(false);
  });

  it.each(
    [undefined, null, -0, '\ud800', [], {}, Buffer.from('ab'), new Uint8Array(5000)].map((s) => [
      s,
    ]),
  )('may be a leaf by itself (%#)', async (state) => {
    const { save } = await checkedStore(state);
    await save({ other: 1 });
    expect((await save(state)).whole).toBe(true);
  });

  it('has its tensors and large arrays stored under their paths, whatever the keys', async () => {
    const big = () => new Uint8Array(4096);
    const state = {
      layers: [{ kernel: tensor('float32', [2, 1], new Float32Array([-0, NaN])) }],
      mask: tensor('bool', [3], new Uint8Array([1, 0, 1])),
      wave: tensor('complex64', [], new Float32Array([1, 2])),
      none: tensor('int32', [0, 4], new Int32Array()),
      words: tensor('string', [1], [new Uint8Array([0xff])]),
      'a.b': Buffer.alloc(4097, 1),
      a: { b: new BigInt64Array(512) },
      __metadata__: big().buffer,
      ['__proto__']: big(),
      '\ud800': new Map([[big(), new Set([big()])]]),
    };
    const { tensors } = await (await checkedStore(0)).save(state);
    expect(tensors.map(({ name, dtype, shape }) => `${name} ${dtype} [${shape}]`)).toEqual([
      'layers.0.kernel F32 [2,1]',
      'mask BOOL [3]',
      'wave F32 [2]',
      'none I32 [0,4]',
      'a.b U8 [4097]',
      'a.b~5 I64 [512]',
      '__metadata__~6 U8 [4096]',
      '__proto__ U8 [4096]',
      '\ufffd.0 U8 [4096]',
      '\ufffd.0.0 U8 [4096]',
    ]);
  });

  it('costs a few bytes when a few changed, shifted or moved', async () => {
    const state = { weights: noise(1), window: noise(2), queue: times(4, (i) => noise(3 + i)) };
    const { save } = await checkedStore(state);
    state.weights[77] = 0;
    state.window.copyWithin(0, 10);
    state.queue.push(state.queue.shift());
    expect(await save(state)).toMatchObject({ whole: false, tensors: [] });
    state.queue.reverse();
    expect((await save(state)).bytes).toBeLessThan(200);
  });

  it('has a tensor that changed throughout stored whole, beside those that did not', async () => {
    const head = (seed) => tensor('float32', [128, 256], noise(seed));
    const state = { body: noise(1, 300_000), heads: new Map([['a', [head(2)]]]) };
    const { save } = await checkedStore(state);
    state.heads.get('a')[0] = head(3);
    state.extra = tensor('int32', [1], new Int32Array([5]));
    const { whole, tensors, bytes } = await save(state);
    expect([whole, tensors.map(({ name }) => name)]).toEqual([false, ['heads.a.0', 'extra']]);
    expect(bytes).toBeLessThan(4 * 128 * 256 + 300);
  });

  it('is exact when a large array changes its kind, shape or place', async () => {
    const forms = [
      (data) => [data],
      (data) => [new Int32Array(data.buffer)],
      (data) => [tensor('float32', [2, 16_384], data)],
      (data) => [tensor('float32', [16_384, 2], data)],
      (data) => [data, data.with(5, 0)],
      (data) => ({ 0: data }),
      (data) => new Map([[0, data]]),
    ];
    const body = new Uint8Array(900_000);
    for (const [index, before] of forms.entries()) {
      const { save } = await checkedStore({ body, list: before(noise(1)) });
      const list = forms[(index + 1) % forms.length](noise(1 + (index % 2)));
      expect((await save({ body, list })).whole).toBe(false);
    }
  });

  it('is exact whichever bytes of a large array change, at any alignment', async () => {
    const edge = fc.constantFrom(0, 3, 4, 31, 32, 65_535, 65_536, 69_995, 69_999);
    const edit = fc.tuple(fc.oneof(edge, fc.nat(69_999)), fc.constantFrom(1, 5, 13, 3000, 50_000));
    const edits = fc.array(fc.array(edit, { maxLength: 6 }), { minLength: 2, maxLength: 2 });
    const offset = fc.constantFrom(0, 0, 4, 1);
    const length = fc.constantFrom(70_000, 70_000, 70_001);
    const property = fc.asyncProperty(offset, length, edits, async (start, size, rounds) => {
      const bytes = new Uint8Array(noise(1).buffer, start, size);
      const state = { ['__proto__']: [new Map([[7, bytes]]), 'other'] };
      const { save } = await checkedStore(state);
      for (const round of rounds) {
        for (const [at, count] of round) {
          for (let i = at; i < Math.min(at + count, size); i++) bytes[i]++;
        }
        await save(state);
      }
    });
    await fc.assert(property, { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 6) });
  });

  it('is refused when a large array is inside what a state cannot hold', async () => {
    const weights = noise(1);
    const { store } = await checkedStore({ model: { weights } });
    const model = Object.assign(new EventTarget(), { weights });
    await rejection(store.save(2, { model }), 'UNSUPPORTED_VALUE');
  });

  it('is a base when nearly all of it changed', async () => {
    const { save } = await checkedStore({ weights: noise(0) });
    for (const seed of [1, 2]) expect((await save({ weights: noise(seed) })).whole).toBe(true);
  });

  it('is spread over files when it is large', async () => {
    const storage = await memory();
    const store = await CheckpointStore.open(storage);
    await store.save(
      0,
      times(3, (i) => new Uint8Array(7e6).fill(i)),
    );
    expect((await storage.list('parts/')).filter((key) => /tensors$/.test(key))).toHaveLength(2);
    expect((await store.load()).state.map((bytes) => bytes.at(-1))).toEqual([0, 1, 2]);
  });

  it('is refused with its path if it cannot be held, and leaves no trace in the next', async () => {
    const state = { body: noise(1, 300_000), head: noise(2) };
    const { store, save } = await checkedStore(state);
    const next = { ...clone(state), head: noise(3) };
    const saving = store.save(2, { ...next, hook: () => {} });
    const queued = store.save(2, next);
    expect(await rejection(saving, 'UNSUPPORTED_VALUE')).toContain('state.hook');
    await queued;
    expectExact((await store.load()).state, next);
    await save(state);
  });

  it('gives real tensors back after useTensorflow, and keeps none', async () => {
    await tf.setBackend('cpu');
    useTensorflow(tf);
    const store = await CheckpointStore.open(await memory());
    for (const step of [1, 2, 3]) {
      const weights = tf.tensor(noise(step), [128, 256]);
      const saving = store.save(step, { weights });
      weights.dispose();
      await saving;
    }
    const { weights } = (await store.load()).state;
    expect([weights instanceof tf.Tensor, tf.memory().numTensors]).toEqual([true, 1]);
    expectExact(weights.dataSync(), noise(3));
  });
});
