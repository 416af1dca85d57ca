import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { IncrementalState, IncrementalWorkerState, tracked } from '../../lib/state/index.js';
import { history, play, vandalise } from '../state/arbitraries.js';
import { expectExact, times } from '../state/exact.js';
import { memory, recordingStore, rejection } from './stores.js';

const shards = (count) =>
  Object.fromEntries(times(count, (index) => [`shard-${index}`, { offset: 0, done: false }]));

describe('an object with stateDict() in a saved state', () => {
  class Counter {
    count = 0;
    stateDict() {
      return { count: this.count };
    }
  }

  it('stands for its result as of the call, at the top and in plain objects', async () => {
    const store = await CheckpointStore.open(await memory());
    const counter = new Counter();
    const nested = Object.freeze({ a: Object.freeze({ stateDict: () => ({ counter }) }) });
    const state = { nested, ['__proto__']: counter, stateDict: 'only a key' };
    const saves = [store.save(1, counter)];
    counter.count++;
    saves.push(store.save(2, state));
    counter.count++;
    saves.push(store.save(3, state));
    await Promise.all(saves);
    const expected = (count) => ({
      nested: { a: { counter: { count } } },
      ['__proto__']: { count },
      stateDict: 'only a key',
    });
    expectExact((await store.load(1)).state, { count: 0 });
    for (const step of [2, 3]) expectExact((await store.load(step)).state, expected(step - 1));
    expect(state.__proto__).toBe(counter);
  });

  it.each([
    ['resolves', async () => ({})],
    ['rejects', () => Promise.reject(new Error('unheard'))],
  ])('is refused with its path if that is async and %s', async (_, stateDict) => {
    const store = await CheckpointStore.open(await memory());
    await store.save(1, 'before');
    const saving = store.save(2, { parts: { sampler: { stateDict } } });
    expect(await rejection(saving, 'UNSUPPORTED_VALUE')).toMatch(/^state\.parts\.sampler .*async/);
    await expect(saving).rejects.toMatchObject({ path: ['parts', 'sampler'] });
    expect(await store.load()).toEqual({ step: 1, state: 'before' });
  });

  it('is refused with its path in a list, in a cycle and with a result that cannot be held', async () => {
    const store = await CheckpointStore.open(await memory());
    const refusal = (state, code = 'UNSUPPORTED_VALUE') => rejection(store.save(1, state), code);
    expect(await refusal({ all: [new Counter()] })).toContain('state.all[0]');
    expect(await refusal({ a: { stateDict: () => ({ b: Symbol() }) } })).toContain('state.a.b');
    const vain = { stateDict: () => vain };
    expect(await refusal({ vain })).toContain('state.vain');
    const circle = { inner: { stateDict: () => circle } };
    expect(await refusal(circle, 'CYCLE')).toContain('state.inner');
  });

  it.each([true, false])(
    'is found when it comes into a wide object later (idle: %s)',
    async (isIdle) => {
      const store = await CheckpointStore.open(await memory());
      const state = { weights: new Float32Array(50_000), shards: shards(300) };
      const newcomers = [
        new Counter(),
        new IncrementalState({ count: 0 }),
        { stateDict: () => ({ count: 0 }) },
      ];
      for (const [index, newcomer] of newcomers.entries()) {
        state.shards['shard-7'] = { count: 0 };
        await store.save(3 * index, state);
        const earlier = store.save(3 * index + 1, state);
        if (isIdle) await earlier;
        state.weights[index] = 1;
        state.shards['shard-7'] = newcomer;
        await store.save(3 * index + 2, state);
        const loaded = (await store.load()).state;
        expect([loaded.shards['shard-7'], loaded.weights[index]]).toEqual([{ count: 0 }, 1]);
      }
    },
  );

  it.each([
    ['a wide object', (wrap) => wrap(shards(1000))],
    ['a tree of narrow ones', (wrap) => wrap({ a: shards(60), b: shards(60), c: shards(60) })],
  ])('is not searched for again in %s, though each save has a new one', async (_, make) => {
    let listings = 0;
    const ownKeys = (target) => (listings++, Reflect.ownKeys(target));
    const next = () => ({ counter: new Counter(), data: make((o) => new Proxy(o, { ownKeys })) });
    const store = await CheckpointStore.open(await memory());
    for (const step of [1, 2]) await store.save(step, next());
    const tracker = new IncrementalState({ data: next().data });
    listings = 0;
    tracker.generateDelta({ data: next().data });
    const ofComparison = listings;
    await store.save(3, next());
    expect(listings - ofComparison).toBe(ofComparison);
  });

  it('is refused with advice where it cannot stand for its result', async () => {
    const store = await CheckpointStore.open(await memory());
    const watched = Object.assign(tracked({}), { counter: new Counter() });
    for (const state of [watched, { list: [new Counter()] }]) {
      await expect(store.save(1, state)).rejects.toThrow('Call stateDict()');
    }
  });

  it('is not searched for without end among objects that stand in many places', async () => {
    const store = await CheckpointStore.open(await memory());
    const doubled = times(40, () => 0).reduce((inner) => ({ a: inner, b: inner }), {});
    await rejection(store.save(1, doubled), 'TOO_LARGE');
  });

  it('fails the save with its own error, and the store goes on', async () => {
    const store = await CheckpointStore.open(await memory());
    const broken = { stateDict: () => JSON.parse('{') };
    await expect(store.save(1, { broken })).rejects.toBeInstanceOf(SyntaxError);
    await store.save(1, { counter: new Counter() });
    expect((await store.load()).state).toEqual({ counter: { count: 0 } });
  });
});

describe('a tracker in a saved state', () => {
  it('loads as its getState(), through any history, in two stores at their own paces', async () => {
    const ballast = 'x'.repeat(8000);
    const property = fc.asyncProperty(history, fc.nat(255), async (story, pace) => {
      const stores = [await recordingStore({ keep: 20 }), await recordingStore({ keep: 20 })];
      const tracker = new IncrementalState();
      const saves = [];
      for (const state of play(story)) {
        vandalise(tracker.generateDelta(state));
        const step = saves.length;
        const { store } = stores[(pace >> step) & 1];
        const saving = store.save(step, { ballast, tracker });
        saves.push({ store, saving, expected: { ballast, tracker: tracker.getState() } });
        if (step % 3 === 0) await saving;
      }
      for (const [step, { store, saving, expected }] of saves.entries()) {
        await saving;
        expectExact((await store.load(step)).state, expected);
      }
    });
    await fc.assert(property, { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 6) });
  });

  it('may be the state, come, go, move, be replaced and take a snapshot', async () => {
    const { store } = await recordingStore();
    const [a, b] = [1, 2].map((id) => new IncrementalState({ id, shards: shards(50) }));
    const ballast = 'x'.repeat(100_000);
    const forms = [
      ...times(3, () => (x) => x),
      ...times(3, () => (x) => ({ ballast, here: x })),
      (x, y) => ({ ballast, here: y }),
      (x) => ({ ballast, there: { x }, here: x }),
      (x) => ({ ballast, there: x, here: null }),
      () => ({ ballast, there: { id: 0 } }),
      () => ({ ballast, there: { id: 1 } }),
      (x, y) => ({ ballast, there: y, here: x }),
    ];
    for (const [step, form] of [...forms, ...forms.slice(3)].entries()) {
      a.update((state) => void (state.shards[`shard-${step}`].offset = step));
      if (step % 4 === 3) b.applyDelta(a.snapshot());
      await store.save(step, form(a, b));
      expectExact((await store.load()).state, form(a.getState(), b.getState()));
    }
  });

  it('may be a worker’s, before and after it has met its worker', async () => {
    const { store } = await recordingStore();
    const worker = new IncrementalWorkerState();
    for (let step = 0; step < 5; step++) {
      await store.save(step, { worker });
      expectExact((await store.load()).state, { worker: worker.getState() });
      worker.generateDelta({ workerId: 7, datasetState: { step, shards: shards(50) } });
    }
  });

  it('costs what changed, in the background too, and however often that changed', async () => {
    const { store, parts } = await recordingStore();
    const state = { shards: shards(2000) };
    const tracker = new IncrementalState(state);
    const advance = (times) => {
      for (let left = times; left > 0; left--) {
        state.shards['shard-7'].offset++;
        tracker.generateDelta(state);
      }
    };
    await Promise.all(times(6, (step) => (advance(2), store.save(step, { tracker }))));
    advance(300);
    await store.save(6, { tracker });
    for (const { bytes } of parts.slice(2)) expect(bytes).toBeLessThan(200);
    expectExact((await store.load()).state, { tracker: state });
  });

  it('has its tensors and large arrays stored under their paths', async () => {
    const { store, parts } = await recordingStore();
    const state = { body: new Uint8Array(900_000), head: new Float32Array(32_768) };
    const model = new IncrementalState(state);
    for (let step = 0; step < 3; step++) {
      state.head = state.head.map(() => Math.random());
      model.generateDelta(state);
      await store.save(step, { model });
    }
    const names = parts.map(({ tensors }) => tensors.map(({ name }) => name).join());
    expect(names[1]).toBe('model.body,model.head');
    expect(parts[2].bytes).toBeLessThan(140_000);
    expectExact((await store.load()).state, { model: state });
  });
});

describe('a tracked value in a saved state', () => {
  it('loads as plain data, and costs what changed, in the background too', async () => {
    const { store, parts } = await recordingStore({ keep: 20 });
    const state = tracked({ shards: shards(500), seen: new Set() });
    const plain = { shards: shards(500), seen: new Set() };
    const [saves, expected] = [[], []];
    for (let step = 0; step < 9; step++) {
      for (const each of [state, plain]) {
        each.shards[`shard-${step}`].offset = step;
        each.seen.add(step);
      }
      expected.push({ step, state: structuredClone(plain) });
      saves.push(store.save(step, { step, state }));
      if (step % 3 === 0) await Promise.all(saves);
    }
    for (const [step, one] of expected.entries()) expectExact((await store.load(step)).state, one);
    for (const { bytes } of parts.slice(2)) expect(bytes).toBeLessThan(200);
  });
});

it('keeps the order of a tracked object whose keys move after a base with an integer key', async () => {
  const state = tracked({ ballast: new Uint8Array(50_000), queue: { a: 1, b: 2, c: 3 } });
  const tracker = new IncrementalState();
  const store = await CheckpointStore.open(await memory());
  const writes = [
    () => {},
    ({ queue }) => (queue[7] = 4),
    ({ queue }) => delete queue.a && (queue.a = 5),
  ];
  for (const [step, write] of writes.entries()) {
    write(state);
    tracker.generateDelta(state);
    await store.save(step, { state, tracker });
    expectExact((await store.load()).state, { state, tracker: state });
  }
});
