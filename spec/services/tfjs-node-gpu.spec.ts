import { setTimeout } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { loadTensorflow } from '../../bench/tensors/tensorflow.js';
import { IncrementalState } from '../../lib/state/index.js';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { refusal, times } from '../state/exact.js';
import { LARGE, tensorKit } from '../tfjs/tensor-kit.js';
import { tensorSuite } from '../tfjs/tensor-suite.js';
import { threadSuite } from '../tfjs/threads.js';

const { tf, binding, downloaded } = loadTensorflow();
const { produced, fromValues, follow, expectNoLeaks } = tensorKit(tf);
console.log(`The tensorflow backend runs on ${binding.isUsingGpuDevice() ? 'a GPU' : 'the CPU'}.`);

tensorSuite(tf);
tensorSuite(tf, 'generateDeltaAsync');
threadSuite(tf, '@tensorflow/tfjs-node-gpu');

const table = (seed, length = LARGE) =>
  fromValues(
    new Float32Array(length).map((_, i) => Math.sin(seed + 3 * i)),
    'float32',
  );

function bytesDownloadedBy(work) {
  const before = downloaded.bytes;
  work();
  return downloaded.bytes - before;
}

describe.each([false, true])('with the ops meant for a GPU: %s', (onGpu) => {
  expectNoLeaks();
  const { isUsingGpuDevice } = binding;
  beforeEach(() => void (binding.isUsingGpuDevice = () => onGpu));
  afterEach(() => void (binding.isUsingGpuDevice = isUsingGpuDevice));

  it.each([
    ['float32', () => table(0)],
    ['float32 and odd length', () => table(0, LARGE + 1)],
    ['int32', () => produced(tf.range(0, LARGE, 1, 'int32'))],
    ['bool', () => table(0, 4 * LARGE).greater(0)],
    ['complex64', () => tf.complex(table(0), table(1))],
  ])(
    'an unchanged tensor of %s costs one byte of download, from the first delta on',
    async (_, make) => {
      const { sender } = await follow(make());
      for (const list of [[make()], [make()]]) {
        expect(
          bytesDownloadedBy(() => expect(sender.generateDelta({ list }).changes).toEqual([])),
        ).toBe(1);
      }
    },
  );

  it('a few changed values cost a few blocks of download, and no upload of the whole', async () => {
    const values = new Float32Array(LARGE);
    const { sender, receiver, send } = await follow(fromValues(values.slice(), 'float32'));
    await send(fromValues(values.slice(), 'float32'));
    for (const at of [5, 300_000]) {
      const list = [fromValues(values.fill(1, at, at + 9).slice(), 'float32')];
      const uploads = vi.spyOn(binding, 'createTensor');
      expect(
        bytesDownloadedBy(() => receiver.applyDelta(sender.generateDelta({ list }))),
      ).toBeLessThan(4096);
      expect(Math.max(...uploads.mock.calls.map(([, , array]) => array.length))).toBeLessThan(1024);
      uploads.mockRestore();
      expect(await send(...list)).toBe(0);
    }
  });

  it.each([
    ['beside a much larger new one', ([a], fresh) => [[a], [a, fresh]]],
    [
      'in a Map that gains a much larger one',
      ([a], fresh) => [
        new Map([[0, a]]),
        new Map([
          [0, a],
          [1, fresh],
        ]),
      ],
    ],
    [
      'in rows that move and age',
      ([a, b, c], fresh) =>
        [
          [a, b, c],
          [b, c, fresh],
        ].map((all) => all.map((tensor, age) => ({ age, tensor }))),
    ],
  ])('an unchanged tensor %s is not downloaded', async (_, arrange) => {
    const [before, after] = arrange(times(3, table), table(9, 6 * LARGE));
    using sender = new IncrementalState(before);
    expect(bytesDownloadedBy(() => sender.generateDelta(after)) - 24 * LARGE).toBeLessThan(32_768);
  });

  it('in a list that shifts, only the new tensor is downloaded, and only once', async () => {
    const tensors = times(6, table);
    const { sender } = await follow(...tensors.slice(0, 5));
    const bytes = bytesDownloadedBy(() => sender.generateDelta({ list: tensors.slice(3) }));
    expect(bytes - 4 * LARGE).toBeLessThan(4096);
  });
});

describe('on the tensorflow backend', () => {
  expectNoLeaks();
  const handles = () => tf.backend().getNumOfTFTensors();

  it("a tensor that TensorFlow keeps in the caller's own array is seen to change", async () => {
    // TensorFlow adopts an array in place of copying it if that is aligned to 64 bytes.
    const memory = new ArrayBuffer(4 * LARGE + 64);
    const sharing = [];
    for (const array of times(16, (i) => new Float32Array(memory, 4 * i, LARGE))) {
      const tensor = tf.tensor(array).reshape([2, -1]);
      const { send } = await follow(tensor);
      await send(tensor);
      array[7]++;
      const isShared = tensor.dataSync()[7] === array[7];
      expect((await send(tensor)) > 0).toBe(isShared);
      if (isShared) sharing.push(array);
    }
    expect(sharing).toHaveLength(binding.isUsingGpuDevice() ? 0 : 1);
  });

  it('an int64 tensor, which tfjs passes off as int32, is refused', async () => {
    const { sender } = await follow(produced(tf.ones([LARGE], 'int32')));
    const toInt64 = [{ name: 'DstT', type: binding.TF_ATTR_TYPE, value: binding.TF_INT64 }];
    const list = [tf.backend().executeSingleOutput('Cast', toInt64, [tf.ones([LARGE])])];
    const error = refusal(() => sender.generateDelta({ list }), 'UNSUPPORTED_VALUE');
    expect(error.message).toContain('"BigInt64Array" as its data');
  });

  it('a baseline leaves the device with its tensor, or when the tracker is disposed', async () => {
    const [a, b] = [table(0), table(1)];
    const before = handles();
    const { sender } = await follow(a, b);
    const heldAfter = (work) => (work(), handles() - before);
    expect(heldAfter(() => sender.generateDelta({ list: [a, b] }))).toBe(2);
    expect(heldAfter(() => sender.generateDelta({ list: [a] }))).toBe(1);
    expect(heldAfter(() => sender[Symbol.dispose]())).toBe(0);
  });

  it('a baseline leaves the device when its tracker is forgotten', async () => {
    setFlagsFromString('--expose-gc');
    const tensor = table(0);
    const before = handles();
    (() => new IncrementalState(tensor).generateDelta(tensor))();
    expect(handles()).toBe(before + 1);
    for (let tries = 0; tries < 50 && handles() > before; tries++) {
      runInNewContext('gc')();
      await setTimeout(10);
    }
    expect(handles()).toBe(before);
  });

  it("baselines: 'host' takes no device memory, also in a tracker that had some", async () => {
    const tensor = table(0);
    const before = handles();
    const { sender, send } = await follow(tensor);
    await send(tensor);
    useTensorflow(tf, { baselines: 'host' });
    expect(await send(tensor)).toBe(0);
    expect(handles()).toBe(before);
    expect(bytesDownloadedBy(() => sender.generateDelta({ list: [tensor] }))).toBe(4 * LARGE);
  });

  it.each(['NotEqual', 'Gather', 'InplaceUpdate'])(
    'when %s fails, the host takes over with one warning',
    async (failing) => {
      const make = (first) => fromValues(new Float32Array(LARGE).fill(first, 0, 1), 'float32');
      const { send } = await follow(make(0));
      const { executeOp } = binding;
      const ops = vi.spyOn(binding, 'executeOp').mockImplementation((name, ...rest) => {
        if (name === failing) throw new Error('out of memory');
        return executeOp(name, ...rest);
      });
      process.emitWarning.mockImplementation(() => undefined);
      expect([(await send(make(1))) > 0, await send(make(1)), (await send(make(0))) > 0]).toEqual([
        true,
        0,
        true,
      ]);
      ops.mockRestore();
      expect(process.emitWarning.mock.calls).toEqual([
        [expect.any(String), expect.objectContaining({ code: 'DEVICE_FAILED' })],
      ]);
      process.emitWarning.mockClear();
    },
  );
});
