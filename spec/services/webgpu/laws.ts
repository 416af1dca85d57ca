import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { IncrementalState, tracked } from '../../../lib/state/index.js';
import { expectNoLeaks, kit, ownBuffers, tf, words } from './backend.js';

const { produced, track } = kit;

/** 0, -0, two NaNs, a signalling one, two denormals, and as integers 2^24 and 2^24 + 1. */
const HARD = [0, 0x80000000, 0x7fc00000, 0x7fc00001, 0x7f800001, 1, 2, 2 ** 24, 2 ** 24 + 1];

/** A tensor's words, and where they are to be: on the GPU, on the host, or in the caller's buffer. */
const aModel = fc
  .record({
    dtype: fc.constantFrom('float32', 'int32', 'bool', 'complex64', 'cast'),
    length: fc.constantFrom(1, 3, 255, 257, 4099, 9000),
    seed: fc.nat(3),
    home: fc.constantFrom('gpu', 'gpu', 'gpu', 'host', 'caller'),
  })
  .map((model) => ({ ...model, bits: words(2 * model.length, model.seed) }));

const anEdit = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.tuple(
      fc.constant('write'),
      fc.nat(),
      fc.nat(),
      fc.constantFrom(...HARD),
      fc.constantFrom(1, 2, 300, 5000),
    ),
  },
  fc.tuple(fc.constant('move'), fc.nat(), fc.constantFrom('gpu', 'host', 'caller')),
  fc.tuple(fc.constant('add'), fc.nat(), aModel),
  fc.tuple(fc.constantFrom('remove', 'rotate', 'repeat', 'shift'), fc.nat()),
);

function edit(models, [kind, place, ...rest]) {
  const index = place % models.length;
  const { bits } = models[index];
  const replace = (change) => models.with(index, { ...models[index], ...change, made: undefined });
  if (kind === 'write') {
    const at = rest[0] % models[index].length;
    return replace({ bits: bits.slice().fill(rest[1], at, at + rest[2]) });
  }
  if (kind === 'shift') return replace({ bits: bits.slice().copyWithin(0, 5) });
  if (kind === 'move') return replace({ home: rest[0] });
  if (kind === 'add') return models.toSpliced(index, 0, { ...rest[0] });
  if (kind === 'repeat') return [...models, models[index]];
  if (kind === 'remove') return models.length > 1 ? models.toSpliced(index, 1) : models;
  return [...models.slice(index), ...models.slice(0, index)];
}

function dataOf({ dtype, length, bits }) {
  const own = bits.slice(0, dtype === 'complex64' ? 2 * length : length);
  if (dtype === 'bool') return new Uint8Array(own.map((word) => word & 1));
  if (dtype === 'cast') return Float32Array.from(new Int32Array(own.buffer));
  return new (dtype === 'int32' ? Int32Array : Float32Array)(own.buffer);
}

function recordOf(model) {
  const dtype = model.dtype === 'cast' ? 'float32' : model.dtype;
  return { $dogear: 'tensor', dtype, shape: [model.length], data: dataOf(model) };
}

function tensorOf(model, buffers) {
  const { dtype, length, bits, home } = model;
  if (dtype === 'cast') return tensorOf({ ...model, dtype: 'int32' }, buffers).cast('float32');
  if (dtype === 'complex64') {
    // tfjs joins the parts on the host through numbers, which alters NaNs, so one is never there.
    const part = (offset, home) => {
      const own = bits.filter((_, at) => at % 2 === offset);
      return tensorOf({ dtype: 'float32', length, bits: own, home }, buffers);
    };
    return tf.complex(part(0, home), part(1, 'gpu'));
  }
  const data = dataOf(model);
  if (home === 'host') return tf.tensor(data, [length], dtype);
  if (home === 'gpu' || dtype === 'bool') return produced(tf.tensor(data, [length], dtype));
  const { device } = tf.backend();
  const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
  const buffer = device.createBuffer({
    size: 4 * length + 8,
    usage: STORAGE | COPY_SRC | COPY_DST,
  });
  device.queue.writeBuffer(buffer, 0, data);
  buffers.push(buffer);
  return tf.tensor({ buffer, zeroCopy: true }, [length], dtype);
}

/** Puts each tensor in one of the kinds of place that a state has. */
const ARRANGEMENTS = [
  (all) => all,
  (all) => ({ layers: Object.fromEntries(all.entries()), step: all.length }),
  (all) => ({
    byName: new Map(all.map((tensor, i) => [`t${(i + all.length) % 5}${i >> 2}`, tensor])),
  }),
  (all) => ({ first: all[0], rows: all.slice(1).map((tensor, id) => ({ id, tensor })) }),
  (all) => ({ keyed: new Map(all.map((tensor, id) => [{ id, tensor }, new Set([tensor])])) }),
];

const bytesOf = (delta) =>
  JSON.stringify(delta, function (key, value) {
    const own = this[key];
    if (!ArrayBuffer.isView(own))
      return own instanceof Map || own instanceof Set ? [...own] : value;
    return Buffer.from(own.buffer, own.byteOffset, own.byteLength).toString('base64');
  });

describe('Deltas of tensors on WebGPU', () => {
  expectNoLeaks();

  it('are those of the same values on the host, over any history, awaited or not', async () => {
    const aStep = fc.record({
      edits: fc.array(anEdit, { maxLength: 3 }),
      isAwaited: fc.boolean(),
      rearranges: fc.constantFrom(0, 0, 0, 0, 0, 1),
    });
    const property = fc.asyncProperty(
      fc.array(aModel, { minLength: 1, maxLength: 4 }),
      fc.nat(),
      fc.array(aStep, { minLength: 4, maxLength: 8 }),
      async (first, arrangement, steps) => {
        const [sender, twin] = [track(new IncrementalState()), new IncrementalState()];
        const [deltas, expected, buffers] = [[], [], []];
        let models = first.map((model) => ({ ...model }));
        for (const { edits, isAwaited, rearranges } of steps) {
          models = edits.reduce(edit, models);
          const arrange = ARRANGEMENTS[(arrangement += rearranges) % ARRANGEMENTS.length];
          const tensors = models.map((model) => (model.made ??= tensorOf(model, buffers)));
          deltas.push(sender.generateDeltaAsync(arrange(tensors)));
          expected.push(twin.generateDelta(arrange(models.map(recordOf))));
          if (isAwaited) await deltas.at(-1);
        }
        for (const buffer of buffers) buffer.destroy();
        const found = (await Promise.all(deltas)).map(bytesOf);
        expect(found.map((each, step) => each === bytesOf(expected[step]))).not.toContain(false);
        expect(bytesOf(sender.snapshot()) === bytesOf(twin.snapshot())).toBe(true);
      },
    );
    await fc.assert(property, { numRuns: Number(process.env.DOGEAR_RUNS ?? 60) });
  });

  it('follow a tracked state', async () => {
    const make = (seed) => kit.fromBits(words(3000, seed));
    const state = tracked({
      rows: Array.from({ length: 500 }, (_, id) => ({ id })),
      model: { w: make(0) },
      queue: [make(1)],
    });
    const [sender, receiver] = [track(new IncrementalState()), new IncrementalState()];
    for (let step = 0; step < 6; step++) {
      state.rows[step * 7].id = -step;
      if (step % 2 === 0) state.model.w = make(step);
      if (step % 3 === 0) state.queue.push(make(step + 9));
      const delta = await sender.generateDeltaAsync({ state, step });
      receiver.applyDelta(delta);
      const received = receiver.getState().state;
      expect(received.rows).toEqual(state.rows.map(({ id }) => ({ id })));
      const tensors = (each) => Promise.all([each.model.w, ...each.queue].map(kit.contents));
      expect(await tensors(received)).toEqual(await tensors(state));
      if (step === 5)
        expect(delta.changes.map(([path]) => path.join())).toEqual(['state,rows', 'step']);
    }
  });

  it('see what the caller writes to its own buffer, up to the call and not after it', async () => {
    const buffers = [];
    const model = { dtype: 'int32', length: 1000, bits: new Uint32Array(1000), home: 'caller' };
    const tensor = tensorOf(model, buffers);
    await tensor.data(); // tfjs answers from this copy ever after.
    const [sender, receiver] = [track(new IncrementalState()), new IncrementalState()];
    const write = (value) =>
      tf.backend().device.queue.writeBuffer(buffers[0], 8, Int32Array.of(value));
    const deltas = [1, 2, 3].map((value) => (write(value), sender.generateDeltaAsync(tensor)));
    write(4);
    buffers[0].destroy();
    for (const [index, delta] of (await Promise.all(deltas)).entries()) {
      receiver.applyDelta(delta);
      expect(receiver.getState().dataSync()[2]).toBe(index + 1);
    }
  });

  it('stay right when synchronous calls change the baseline in between', async () => {
    const [a, b] = [words(9000), words(9000).fill(5, 600, 601)];
    const onHost = (bits) => tf.tensor(new Float32Array(bits.slice().buffer));
    const { sender, receiver, send } = await kit.follow(kit.fromBits(a));
    for (const change of [
      () => receiver.applyDelta(sender.generateDelta({ list: [onHost(b)] })),
      () => sender.applyDelta(receiver.generateDelta({ list: [onHost(b)] })),
      () => receiver.applyDelta(sender.update((draft) => void (draft.list[0] = onHost(b)))),
      () => send(onHost(b)),
    ]) {
      expect(await send(kit.fromBits(a))).toBe(0);
      await change();
      expect(await send(kit.fromBits(a))).toBeGreaterThan(0);
    }
  });

  it('leak no buffer and no memory of tfjs over 1,000 of them', async () => {
    const bits = words(3000);
    const sender = track(new IncrementalState());
    const held = new Set();
    for (let step = 0; step < 1000; step++) {
      if (step % 3 > 0) bits.fill(step, step, step + (step % 50 === 1 ? 2500 : 2));
      const state = {
        table: kit.fromBits(bits),
        [`key${(step % 7) >> 2}`]: kit.fromBits(bits.slice(0, 9)),
      };
      const delta = sender.generateDeltaAsync(state);
      tf.dispose(state);
      if (step % 10 === 0) continue;
      await delta;
      held.add([ownBuffers().length, tf.memory().numBytesInGPU, tf.backend().numDataIds()].join());
    }
    expect([...held]).toHaveLength(1);
  });
});
