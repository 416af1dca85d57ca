import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { IncrementalState, IncrementalWorkerState } from '../../lib/state/index.js';
import { times } from '../state/exact.js';
import { LARGE, tensorKit } from './tensor-kit.js';

/** What must hold on every backend. */
export function tensorSuite(tf, method = 'generateDelta') {
  const { produced, fromValues, fromBits, contents, trackerOf, follow, expectNoLeaks } = tensorKit(
    tf,
    method,
  );
  const failure = (work) =>
    (async () => work())().then(
      () => undefined,
      (error) => error,
    );

  describe(`tensors, by ${method},`, () => {
    expectNoLeaks();

    describe.each([3, LARGE, LARGE + 1])('of %i values', (length) => {
      it.each([
        ['0 and -0', 0, 0x80000000],
        ['two denormals', 1, 2],
        ['a denormal and 0', 1, 0],
        ['two NaNs', 0x7fc00000, 0x7fc00001],
        ['neighbouring floats', 0x3f800000, 0x3f800001],
      ])('differ by %s, and are each equal to their like', async (_, one, other) => {
        const bits = new Uint32Array(length).fill(one);
        const { send } = await follow(fromBits(bits));
        expect(await send(fromBits(bits))).toBe(0);
        for (const at of [0, length >> 1, length - 1]) {
          bits[at] = other;
          expect(await send(fromBits(bits))).toBeGreaterThan(0);
        }
        expect(await send(fromBits(bits))).toBe(0);
      });

      it.each([
        ['int32', () => new Int32Array(length).fill(2 ** 24), 2 ** 24 + 1],
        ['bool', () => new Uint8Array(4 * length + 1), 1],
        ['bool', () => new Uint8Array(4 * length).fill(2), 3],
      ])('of %s differ by one', async (dtype, make, other) => {
        const values = make();
        const { send } = await follow(fromValues(values.slice(), dtype));
        for (const at of [1, values.length - 1]) {
          expect(await send(fromValues(values.slice(), dtype))).toBe(0);
          values[at] = other;
          expect(await send(fromValues(values.slice(), dtype))).toBeGreaterThan(0);
        }
      });

      it('of complex64 differ by the sign of an imaginary zero', async () => {
        const real = tf.fill([length], NaN);
        const complex = (zero) =>
          tf.complex(real, tf.tensor(new Float32Array(length).fill(zero, 1, 2)));
        const { send } = await follow(complex(0));
        expect(await send(complex(0))).toBe(0);
        expect(await send(complex(-0))).toBeGreaterThan(0);
        expect(await send(complex(-0))).toBe(0);
      });

      it('differ by dtype or shape alone', async () => {
        const zeros = (shape, dtype) => produced(tf.zeros(shape, dtype));
        const { send } = await follow(zeros([length], 'float32'));
        for (const next of [
          zeros([length], 'int32'),
          zeros([length, 1], 'int32'),
          zeros([1, length], 'int32'),
        ]) {
          expect(await send(next)).toBeGreaterThan(0);
        }
      });

      it('are seen to change through the array that they alias, their buffer, or assign', async () => {
        const array = new Float32Array(length);
        const [aliasing, buffered, variable] = [
          tf.tensor(array),
          tf.zeros([length]),
          tf.variable(produced(tf.zeros([length]))),
        ];
        const { send } = await follow(aliasing, buffered, variable);
        const changes = [
          () => (array[1] = 1),
          () => buffered.bufferSync().set(2, 1),
          () => variable.assign(variable.add(1)),
        ];
        for (const change of changes) {
          expect(await send(aliasing, buffered, variable)).toBe(0);
          change();
          expect(await send(aliasing, buffered, variable)).toBeGreaterThan(0);
        }
      });
    });

    it('of strings differ by bytes that are not UTF-8, or by a byte-order mark', async () => {
      const strings = (...bytes) =>
        tf.tensor([Uint8Array.from(bytes), Uint8Array.of(97)], [2], 'string');
      const { send } = await follow(strings(0xff));
      expect(await send(strings(0xff))).toBe(0);
      for (const bytes of [[0xfe], [0xef, 0xbb, 0xbf], []]) {
        expect(await send(strings(...bytes))).toBeGreaterThan(0);
      }
      expect(await send(tf.concat([tf.tensor(['a', 'é']), tf.tensor(['b'])]))).toBeGreaterThan(0);
    });

    it.each(['float32', 'int32', 'bool', 'complex64', 'string'])(
      'of %s may be empty or scalar',
      async (dtype) => {
        const make = (shape) => {
          if (dtype === 'string') return tf.tensor(shape.length > 0 ? [] : ['a'], shape, dtype);
          return tf.ones(shape, dtype);
        };
        const { send } = await follow(make([0]));
        expect(await send(make([0]))).toBe(0);
        for (const shape of [[0, 3], [3, 0], []])
          expect(await send(make(shape))).toBeGreaterThan(0);
        expect(await send(make([]))).toBe(0);
      },
    );

    it.each(['float32', 'int32', 'bool'])('of %s may be left empty by an op', async (dtype) => {
      const none = tf.zeros([0], dtype);
      const state = [tf.ones([4], dtype).slice(0, 0), tf.concat([none, none])];
      const tracker = await trackerOf(state);
      expect((await tracker[method](state)).changes).toEqual([]);
      const back = await Promise.all(tracker.getState().map(contents));
      expect(back).toEqual(Array(2).fill(await contents(none)));
    });

    it('of int32 come back as integers where an op has kept them as floats', async () => {
      const tensor = tf.engine().makeTensor(Float32Array.of(7, -(2 ** 30)), [2], 'int32');
      const tracker = await trackerOf([tensor]);
      expect(tracker.getState()[0].dataSync()).toEqual(Int32Array.of(7, -(2 ** 30)));
    });

    it('that were cast to a wider dtype come back in that dtype', async () => {
      const flags = produced(tf.tensor([true, false]));
      const state = [
        flags.cast('int32'),
        flags.cast('float32'),
        flags.cast('int32').cast('float32'),
      ];
      const values = (await trackerOf(state)).getState().map((tensor) => tensor.dataSync());
      expect(values).toEqual([Int32Array.of(1, 0), Float32Array.of(1, 0), Float32Array.of(1, 0)]);
    });

    it('give patches that follow the change, over any run of changes and replies', async () => {
      const edit = fc.tuple(fc.nat(LARGE + 2), fc.constantFrom(1, 3, 700, LARGE >> 2));
      const step = fc.tuple(fc.array(edit, { maxLength: 3 }), fc.boolean());
      const property = fc.asyncProperty(
        fc.nat(3),
        fc.array(step, { minLength: 3, maxLength: 4 }),
        async (extra, steps) => {
          const values = new Float32Array(LARGE + extra).map((_, i) => Math.sin(i));
          const current = () => fromValues(values.slice(), 'float32');
          const { sender, receiver, send } = await follow(current());
          for (const [index, [edits, reply]] of steps.entries()) {
            const previous = current();
            for (const [at, length] of edits) values.fill(index + 2, at, at + length);
            if (reply) {
              sender.applyDelta(await receiver[method]({ list: [current()] }));
              await send(previous);
            }
            const changed = edits.reduce((sum, [, length]) => sum + 4.3 * length + 24, 0);
            expect(await send(current())).toBeLessThan(80 + changed);
          }
        },
      );
      await fc.assert(property, { numRuns: 6 });
    });

    it('that gain rows, or move in a list, are not sent again', async () => {
      const [a, b, c] = times(3, (seed) =>
        produced(tf.randomUniform([LARGE / 64, 64], 0, 1, 'float32', seed + 1)),
      );
      const { send } = await follow(a, b, c);
      expect(await send(c, a)).toBeLessThan(80);
      expect(await send(c, tf.concat([a, tf.ones([2, 64])]))).toBeLessThan(80 + 2 * 64 * 4);
    });

    it('are tracked inside and outside tidy, and are never disposed or kept', async () => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      const inTidy = (start) => {
        let result;
        tf.tidy(() => void (result = start()));
        return result;
      };
      const { sender, receiver, send } = await inTidy(() => follow(make(1)));
      const sendInTidy = async (take) => {
        const delta = await inTidy(() => sender[method]({ list: [take()] }));
        receiver.applyDelta(delta);
        return delta.changes.length;
      };
      expect(await sendInTidy(() => make(1))).toBe(0);
      const mine = make(2);
      expect(await send(mine)).toBeGreaterThan(0);
      expect(await sendInTidy(() => mine)).toBe(0);
      expect(mine.isDisposed).toBe(false);
      mine.dispose();
      expect(await send(make(2))).toBe(0);
    });

    it('leave the baseline as it was when the call throws after comparing them', async () => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      const { sender, send } = await follow(make(1));
      const error = await failure(() => sender[method]({ list: [make(2)], bad: /x/ }));
      expect(error.code).toBe('UNSUPPORTED_VALUE');
      expect(await send(make(1))).toBe(0);
      expect(await send(make(2))).toBeGreaterThan(0);
    });

    it('are captured as they were, if they are assigned or disposed right after the call', async () => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      const [variable, aliased] = [tf.variable(make(0)), new Float32Array(LARGE)];
      const onHost = tf.tensor(aliased);
      const { sender, receiver } = await follow(variable, make(0), onHost);
      const deltas = [1, 2, 3].map((step) => {
        const [next, loose] = [make(step), make(-step)];
        variable.assign(next);
        aliased[0] = 10 * step;
        const delta = sender[method]({ list: [variable, loose, onHost] });
        tf.dispose([next, loose]);
        return delta;
      });
      variable.assign(make(9)); // The backend may give it the memory of those that were disposed.
      for (const [index, delta] of (await Promise.all(deltas)).entries()) {
        receiver.applyDelta(delta);
        const firsts = receiver.getState().list.map((tensor) => tensor.dataSync()[0]);
        expect(firsts).toEqual([1, -1, 10].map((factor) => factor * (index + 1)));
      }
    });

    it('come back as copies that the caller owns, and may write to', async () => {
      const weights = tf.tensor([1, 2]);
      const tracker = new IncrementalWorkerState({
        workerId: 0,
        datasetState: new Map([['w', weights]]),
      });
      tracker.getState().datasetState.get('w').bufferSync().set(9, 0);
      expect(await contents(tracker.getState().datasetState.get('w'))).toBe(
        await contents(weights),
      );
    });

    it('are lent to a recipe, and taken back even if it throws', () => {
      const tracker = new IncrementalState({
        kept: tf.tensor([1, 1]),
        replaced: tf.tensor([1, 1]),
      });
      const replacement = tf.zeros([2]);
      const before = tf.memory().numTensors;
      const delta = tracker.update((draft) => {
        expect(draft.kept).toBeInstanceOf(tf.Tensor);
        draft.replaced = replacement;
      });
      expect(() => tracker.update((draft) => draft.missing.key)).toThrow(TypeError);
      expect(delta.changes.map(([path]) => path)).toEqual([['replaced']]);
      expect([tf.memory().numTensors, replacement.isDisposed]).toEqual([before, false]);
    });

    it.each([2, LARGE])(
      'of %i values that are disposed are refused with their path',
      async (length) => {
        const tensor = produced(tf.ones([length]));
        const { sender } = await follow(tensor);
        tensor.dispose();
        const error = await failure(() => sender[method]({ list: [tensor] }));
        expect(error.code).toBe('UNREADABLE_TENSOR');
        expect(error.message).toMatch(/^state\.list\[0\] is a disposed tensor\. Keep it alive/);
      },
    );
  });
}
