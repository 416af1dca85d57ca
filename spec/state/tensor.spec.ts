import * as tf from '@tensorflow/tfjs';
import { describe, expect, it } from 'vitest';
import { decodeDelta, encodeDelta, flatten, IncrementalState } from '../../lib/state/index.js';
import { expectExact, link, refusal, times } from './exact.js';

tf.enableProdMode();
await tf.setBackend('cpu');

const record = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });

describe('without useTensorflow', () => {
  it.each([
    ['float32', tf.tensor([[NaN, -0]]), [1, 2], Float32Array.of(NaN, -0)],
    ['int32', tf.scalar(2 ** 24 + 1, 'int32'), [], Int32Array.of(2 ** 24 + 1)],
    ['bool', tf.tensor([true, false]), [2], Uint8Array.of(1, 0)],
    ['complex64', tf.complex([1, 2], [3, 4]), [2], Float32Array.of(1, 3, 2, 4)],
    ['string', tf.tensor([Uint8Array.of(0xff)], [1], 'string'), [1], [Uint8Array.of(0xff)]],
  ])(
    'a %s tensor comes back as a record that counts as the same tensor',
    (dtype, tensor, shape, data) => {
      const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
      receiver.applyDelta(decodeDelta(encodeDelta(sender.generateDelta({ tensor }))));
      const state = structuredClone(receiver.getState());
      expectExact(state, { tensor: record(dtype, shape, data) });
      expect(sender.generateDelta(state).changes).toEqual([]);
      expect(receiver.generateDelta({ tensor: tensor.clone() }).changes).toEqual([]);
      expect(() =>
        new IncrementalState(state).applyDelta(new IncrementalState({ tensor }).generateDelta(1)),
      ).not.toThrow();
      expect([...flatten(state).keys(), ...flatten({ tensor }).keys()]).toEqual([
        ['tensor'],
        ['tensor'],
      ]);
    },
  );

  it('an object that merely looks like a record stays an object', () => {
    const lookalike = { dtype: 'float32', shape: [1], data: Float32Array.of(1) };
    const { send } = link(record('float32', [1], Float32Array.of(1)));
    send(lookalike);
    expect(flatten(lookalike).size).toBe(3);
  });

  it('a few changed strings, or a window that slides, give a small delta', () => {
    const words = times(500, (i) => new TextEncoder().encode(`word ${i}`));
    const strings = (data) => record('string', [data.length], data);
    expect(link(strings(words)).send(strings(words.with(9, Uint8Array.of(1))))).toBeLessThan(60);
    const window = (start) =>
      record('float32', [500, 4], Float32Array.from(times(2000, (i) => Math.sin(start + i))));
    expect(link(window(0)).send(window(8))).toBeLessThan(60 + 8 * 4);
  });

  it.each([8192, 2 ** 19])(
    'many padded tensors of %i values are not sent again when reordered',
    (length) => {
      const rows = times(80, (i) =>
        record('int32', [length], new Int32Array(length).fill(i, 1, 200)),
      );
      expect(
        encodeDelta(new IncrementalState(rows).generateDelta(rows.toReversed())).length,
      ).toBeLessThan(400);
    },
  );

  it.each([
    ['its dtype', record('float64', [1], new Float64Array(1))],
    ['a shape that', record('float32', [-1], new Float32Array(1))],
    ['needs Float32Array', record('float32', [1], [1])],
    ['needs Uint8Array[]', record('string', [1], ['text'])],
    ['3 values, where its shape needs 20', record('float32', [20], new Float32Array(3))],
    ['other keys', { ...record('float32', [20], new Float32Array(20)), name: 'weights' }],
  ])('a record is refused for "%s"', (problem, bad) => {
    for (const first of [undefined, record('float32', [20], new Float32Array(20))]) {
      const error = refusal(
        () => new IncrementalState([first]).generateDelta([bad]),
        'UNSUPPORTED_VALUE',
      );
      expect([error.path, error.message]).toEqual([[0], expect.stringContaining(problem)]);
    }
  });

  it('a tensor on a backend that cannot be read synchronously is refused with what to do', async () => {
    const { constructor: CpuBackend } = tf.backend();
    class AsyncOnly extends CpuBackend {
      readSync() {
        throw new Error('only data() works here');
      }
    }
    tf.registerBackend('async-only', () => new AsyncOnly());
    await tf.setBackend('async-only');
    const weights = tf.tensor([1]);
    await tf.setBackend('cpu');
    const error = refusal(() => new IncrementalState({ model: { weights } }), 'UNREADABLE_TENSOR');
    expect(error.message).toMatch(/^state\.model\.weights .* synchronously\. .*generateDeltaAsync/);
    expect(error.cause.message).toBe('only data() works here');
  });
});
