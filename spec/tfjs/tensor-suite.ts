import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import {
  decodeDelta,
  encodeDelta,
  IncrementalState,
  IncrementalWorkerState,
} from '../../lib/state/index.js';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { refusal, times } from '../state/exact.js';

/** Enough float32 values to be compared on a device. A bool tensor needs four times as many. */
export const LARGE = 2 ** 19;

/** Ways to make and judge tensors, on whichever backend is current. */
export function tensorKit(tf) {
  /** A copy that an op made, so that a native backend holds it in its own memory. */
  const produced = (tensor) =>
    tf.tidy(() => (tf.getBackend() === 'cpu' ? tensor.clone() : tensor.reverse().reverse()));
  const fromValues = (values, dtype, shape = [values.length]) =>
    tf.tidy(() => produced(tf.tensor(values, shape, dtype)));
  const fromBits = (bits, shape) =>
    fromValues(new Float32Array(bits.buffer.slice(0)), 'float32', shape);

  /** Dtype, shape and raw bytes, read without the library. */
  function contents(tensor) {
    expect(tensor).toBeInstanceOf(tf.Tensor);
    const data = tf.engine().readSync(tensor.dataId);
    const parts = [data]
      .flat()
      .map((part) => Buffer.from(part.buffer, part.byteOffset, part.byteLength).toString('latin1'));
    return `${tensor.dtype} [${tensor.shape}] ${parts.join('|')}`;
  }

  const trackers = [];
  /** Follows a list of tensors at both ends of a wire. `send` checks them, and returns the size. */
  function follow(...first) {
    const [sender, receiver] = [
      new IncrementalState({ list: first }),
      new IncrementalState({ list: first }),
    ];
    trackers.push(sender, receiver);
    function send(...list) {
      const delta = sender.generateDelta({ list });
      const bytes = encodeDelta(structuredClone(delta));
      receiver.applyDelta(decodeDelta(bytes));
      const received = receiver.getState().list;
      expect(received.map(contents).join() === list.map(contents).join()).toBe(true);
      tf.dispose(received);
      return delta.changes.length > 0 ? bytes.length : 0;
    }
    return { sender, receiver, send };
  }

  /** Each test runs in a scope of its own, and must leave nothing behind, also outside tfjs. */
  function expectNoLeaks() {
    const count = () => [tf.memory().numTensors, tf.backend().getNumOfTFTensors?.()];
    let before;
    let warnings;
    beforeEach(() => {
      useTensorflow(tf);
      warnings = vi.spyOn(process, 'emitWarning');
      before = count();
      tf.engine().startScope();
    });
    afterEach(() => {
      tf.engine().endScope();
      tf.disposeVariables();
      for (const tracker of trackers.splice(0)) tracker.dispose();
      const warned = [...warnings.mock.calls];
      warnings.mockRestore();
      expect(warned).toEqual([]); // A failed op would fall back to the host, and pass unnoticed.
      expect(count()).toEqual(before);
    });
  }

  return { produced, fromValues, fromBits, contents, follow, expectNoLeaks };
}

/** What must hold on every backend. */
export function tensorSuite(tf) {
  const { produced, fromValues, fromBits, contents, follow, expectNoLeaks } = tensorKit(tf);

  describe('tensors', () => {
    expectNoLeaks();

    describe.each([3, LARGE, LARGE + 1])('of %i values', (length) => {
      it.each([
        ['0 and -0', 0, 0x80000000],
        ['two denormals', 1, 2],
        ['a denormal and 0', 1, 0],
        ['two NaNs', 0x7fc00000, 0x7fc00001],
        ['neighbouring floats', 0x3f800000, 0x3f800001],
      ])('differ by %s, and are each equal to their like', (_, one, other) => {
        const bits = new Uint32Array(length).fill(one);
        const { send } = follow(fromBits(bits));
        expect(send(fromBits(bits))).toBe(0);
        for (const at of [0, length >> 1, length - 1]) {
          bits[at] = other;
          expect(send(fromBits(bits))).toBeGreaterThan(0);
        }
        expect(send(fromBits(bits))).toBe(0);
      });

      it.each([
        ['int32', () => new Int32Array(length).fill(2 ** 24), 2 ** 24 + 1],
        ['bool', () => new Uint8Array(4 * length + 1), 1],
        ['bool', () => new Uint8Array(4 * length).fill(2), 3],
      ])('of %s differ by one', (dtype, make, other) => {
        const values = make();
        const { send } = follow(fromValues(values.slice(), dtype));
        for (const at of [1, values.length - 1]) {
          expect(send(fromValues(values.slice(), dtype))).toBe(0);
          values[at] = other;
          expect(send(fromValues(values.slice(), dtype))).toBeGreaterThan(0);
        }
      });

      it('of complex64 differ by the sign of an imaginary zero', () => {
        const real = tf.fill([length], NaN);
        const complex = (zero) =>
          tf.complex(real, tf.tensor(new Float32Array(length).fill(zero, 1, 2)));
        const { send } = follow(complex(0));
        expect(send(complex(0))).toBe(0);
        expect(send(complex(-0))).toBeGreaterThan(0);
        expect(send(complex(-0))).toBe(0);
      });

      it('differ by dtype or shape alone', () => {
        const zeros = (shape, dtype) => produced(tf.zeros(shape, dtype));
        const { send } = follow(zeros([length], 'float32'));
        for (const next of [
          zeros([length], 'int32'),
          zeros([length, 1], 'int32'),
          zeros([1, length], 'int32'),
        ]) {
          expect(send(next)).toBeGreaterThan(0);
        }
      });

      it('are seen to change through the array that they alias, their buffer, or assign', () => {
        const array = new Float32Array(length);
        const [aliasing, buffered, variable] = [
          tf.tensor(array),
          tf.zeros([length]),
          tf.variable(produced(tf.zeros([length]))),
        ];
        const { send } = follow(aliasing, buffered, variable);
        const changes = [
          () => (array[1] = 1),
          () => buffered.bufferSync().set(2, 1),
          () => variable.assign(variable.add(1)),
        ];
        for (const change of changes) {
          expect(send(aliasing, buffered, variable)).toBe(0);
          change();
          expect(send(aliasing, buffered, variable)).toBeGreaterThan(0);
        }
      });
    });

    it('of strings differ by bytes that are not UTF-8, or by a byte-order mark', () => {
      const strings = (...bytes) =>
        tf.tensor([Uint8Array.from(bytes), Uint8Array.of(97)], [2], 'string');
      const { send } = follow(strings(0xff));
      expect(send(strings(0xff))).toBe(0);
      for (const bytes of [[0xfe], [0xef, 0xbb, 0xbf], []]) {
        expect(send(strings(...bytes))).toBeGreaterThan(0);
      }
      expect(send(tf.concat([tf.tensor(['a', 'é']), tf.tensor(['b'])]))).toBeGreaterThan(0);
    });

    it.each(['float32', 'int32', 'bool', 'complex64', 'string'])(
      'of %s may be empty or scalar',
      (dtype) => {
        const make = (shape) => {
          if (dtype === 'string') return tf.tensor(shape.length > 0 ? [] : ['a'], shape, dtype);
          return tf.ones(shape, dtype);
        };
        const { send } = follow(make([0]));
        expect(send(make([0]))).toBe(0);
        for (const shape of [[0, 3], [3, 0], []]) expect(send(make(shape))).toBeGreaterThan(0);
        expect(send(make([]))).toBe(0);
      },
    );

    it('that were cast to a wider dtype come back in that dtype', () => {
      const flags = tf.tensor([true, false]);
      const state = [
        flags.cast('int32'),
        flags.cast('float32'),
        flags.cast('int32').cast('float32'),
      ];
      const values = new IncrementalState(state).getState().map((tensor) => tensor.dataSync());
      expect(values).toEqual([Int32Array.of(1, 0), Float32Array.of(1, 0), Float32Array.of(1, 0)]);
    });

    it('give patches that follow the change, over any run of changes and replies', () => {
      const edit = fc.tuple(fc.nat(LARGE + 2), fc.constantFrom(1, 3, 700, LARGE >> 2));
      const step = fc.tuple(fc.array(edit, { maxLength: 3 }), fc.boolean());
      const property = fc.property(
        fc.nat(3),
        fc.array(step, { minLength: 3, maxLength: 4 }),
        (extra, steps) => {
          const values = new Float32Array(LARGE + extra).map((_, i) => Math.sin(i));
          const current = () => fromValues(values.slice(), 'float32');
          const { sender, receiver, send } = follow(current());
          for (const [index, [edits, reply]] of steps.entries()) {
            const previous = current();
            for (const [at, length] of edits) values.fill(index + 2, at, at + length);
            if (reply) {
              sender.applyDelta(receiver.generateDelta({ list: [current()] }));
              send(previous);
            }
            const changed = edits.reduce((sum, [, length]) => sum + 4.3 * length + 24, 0);
            expect(send(current())).toBeLessThan(80 + changed);
          }
        },
      );
      fc.assert(property, { numRuns: 6 });
    });

    it('that gain rows, or move in a list, are not sent again', () => {
      const [a, b, c] = times(3, (seed) =>
        produced(tf.randomUniform([LARGE / 64, 64], 0, 1, 'float32', seed + 1)),
      );
      const { send } = follow(a, b, c);
      expect(send(c, a)).toBeLessThan(80);
      expect(send(c, tf.concat([a, tf.ones([2, 64])]))).toBeLessThan(80 + 2 * 64 * 4);
    });

    it('are tracked inside and outside tidy, and are never disposed or kept', () => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      let send;
      tf.tidy(() => void (send = follow(make(1)).send));
      expect(tf.tidy(() => send(make(1)))).toBe(0);
      const mine = make(2);
      expect(send(mine)).toBeGreaterThan(0);
      expect(tf.tidy(() => send(mine))).toBe(0);
      expect(mine.isDisposed).toBe(false);
      mine.dispose();
      expect(send(make(2))).toBe(0);
    });

    it('leave the baseline as it was when the call throws after comparing them', () => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      const { sender, send } = follow(make(1));
      refusal(() => sender.generateDelta({ list: [make(2)], bad: /x/ }), 'UNSUPPORTED_VALUE');
      expect(send(make(1))).toBe(0);
      expect(send(make(2))).toBeGreaterThan(0);
    });

    it('come back as copies that the caller owns, and may write to', () => {
      const weights = tf.tensor([1, 2]);
      const tracker = new IncrementalWorkerState({
        workerId: 0,
        datasetState: new Map([['w', weights]]),
      });
      tracker.getState().datasetState.get('w').bufferSync().set(9, 0);
      expect(contents(tracker.getState().datasetState.get('w'))).toBe(contents(weights));
    });

    it('are lent to a recipe, and taken back even if it throws', () => {
      const tracker = new IncrementalState({ kept: tf.ones([2]), replaced: tf.ones([2]) });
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

    it.each([2, LARGE])('of %i values that are disposed are refused with their path', (length) => {
      const tensor = produced(tf.ones([length]));
      const { sender } = follow(tensor);
      tensor.dispose();
      const error = refusal(() => sender.generateDelta({ list: [tensor] }), 'UNREADABLE_TENSOR');
      expect(error.message).toMatch(/^state\.list\[0\] is a disposed tensor\. Keep it alive/);
    });
  });
}
