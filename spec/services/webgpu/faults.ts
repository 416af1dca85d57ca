import { describe, expect, it, vi } from 'vitest';
import { IncrementalState } from '../../../lib/state/index.js';
import { modelState, useTensorflow } from '../../../lib/tfjs/index.js';
import { expectNoLeaks, kit, MIB, recordOf, tf, words } from './backend.js';

const { fromBits, follow, track } = kit;

/** Runs `work` while the device has no room for the buffers that `isRefused` picks. */
async function whileFull(isRefused, work) {
  const { device } = tf.backend();
  const { createBuffer } = device;
  // A size above the limit gives what a full device does: an error scope's report, and a dead buffer.
  device.createBuffer = (wanted) =>
    createBuffer.call(device, isRefused(wanted) ? { ...wanted, size: 2 ** 50 } : wanted);
  try {
    return await work();
  } finally {
    delete device.createBuffer;
  }
}

/** The codes of the warnings since the last call, which then do not fail the test. */
function takeWarnings() {
  const codes = process.emitWarning.mock.calls.map(([, { code }]) => code);
  process.emitWarning.mockClear();
  return codes;
}

describe('A WebGPU device that is full', () => {
  expectNoLeaks();
  const bits = (first) => words(MIB).fill(first, 0, 1);

  it.each([
    ['a mirror', ({ size }) => size >= 4 * MIB],
    ['the flags', ({ size, usage }) => size < MIB && usage & GPUBufferUsage.STORAGE],
    [
      'the gathered blocks',
      ({ usage }) => usage === (GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC),
    ],
  ])(
    'and has no room for %s leaves the compare to the host, with one warning',
    async (_, isRefused) => {
      const { sender, receiver, send } = await follow(fromBits(bits(0)));
      process.emitWarning.mockImplementation(() => undefined);
      const list = [fromBits(bits(1))];
      const delta = await whileFull(isRefused, () => {
        const pending = sender.generateDeltaAsync({ list });
        tf.dispose(list);
        return pending;
      });
      receiver.applyDelta(delta);
      expect(await send(fromBits(bits(1)))).toBe(0);
      expect(await send(fromBits(bits(0)))).toBeGreaterThan(0);
      expect(takeWarnings()).toEqual(['DEVICE_FAILED']);
    },
  );

  it('and has no room to read anything fails the call, and leaves the tracker as it was', async () => {
    const { sender, send } = await follow(fromBits(bits(0)));
    await send(fromBits(bits(0)));
    const list = [fromBits(bits(1))];
    const isToRead = ({ usage }) => usage & GPUBufferUsage.MAP_READ;
    const failed = whileFull(isToRead, () => sender.generateDeltaAsync({ list }));
    await expect(failed).rejects.toMatchObject({ code: 'UNREADABLE_TENSOR' });
    // The failed call had brought the mirror up to date, and that must not hide the change now.
    expect(await send(...list)).toBeGreaterThan(0);
  });

  it("and has no room to copy the caller's buffer fails the call, and takes no later values", async () => {
    const { device } = tf.backend();
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = device.createBuffer({ size: 4 * MIB, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, bits(1));
    const list = [tf.tensor({ buffer, zeroCopy: true }, [MIB], 'float32')];
    const { sender, send } = await follow(fromBits(bits(0)));
    const failed = whileFull(
      ({ size }) => size >= 4 * MIB,
      () => sender.generateDeltaAsync({ list }),
    );
    device.queue.writeBuffer(buffer, 0, bits(2));
    await expect(failed).rejects.toMatchObject({ code: 'UNREADABLE_TENSOR' });
    buffer.destroy();
    expect(await send(fromBits(bits(0)))).toBe(0);
  });

  it('refuses a tensor whose buffer the caller has destroyed, and does not take it for zeros', async () => {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
    const buffer = tf.backend().device.createBuffer({ size: 4000, usage });
    const tensor = tf.tensor({ buffer, zeroCopy: true }, [1000], 'float32');
    buffer.destroy();
    const failed = track(new IncrementalState()).generateDeltaAsync(tensor);
    await expect(failed).rejects.toMatchObject({ code: 'UNREADABLE_TENSOR' });
  });
});

describe('A WebGPU device that is lost', () => {
  async function restartBackend() {
    const factory = tf.findBackendFactory('webgpu');
    tf.removeBackend('webgpu');
    tf.registerBackend('webgpu', factory);
    await tf.setBackend('webgpu');
  }

  /** Runs a test that may destroy the device, and gives the next one another. */
  const withDevice = (name, test) =>
    it(name, async () => {
      useTensorflow(tf);
      const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
      tf.engine().startScope();
      try {
        await test(tf.backend().device);
      } finally {
        warnings.mockRestore();
        tf.engine().endScope();
        tf.disposeVariables();
        await restartBackend();
      }
    });

  for (const when of ['before', 'during']) {
    withDevice(`${when} a call fails it, and the tracker goes on with another`, async (device) => {
      const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
      receiver.applyDelta(await sender.generateDeltaAsync([fromBits(words(9000))]));
      const next = [fromBits(words(9000, 1))];
      if (when === 'before') device.destroy();
      const failed = sender.generateDeltaAsync(next);
      device.destroy();
      await expect(failed).rejects.toMatchObject({ code: 'DEVICE_LOST' });
      expect(sender.snapshot().hash).toBe(receiver.snapshot().hash);

      await restartBackend();
      const again = fromBits(words(9000, 1));
      receiver.applyDelta(await sender.generateDeltaAsync([again]));
      expect(receiver.generateDelta([recordOf(words(9000, 1))]).changes).toEqual([]);
      expect(takeWarnings()).toEqual([]);
      sender.dispose();
    });
  }

  withDevice('leaves a tensor that has been read to the host, with a warning', async (device) => {
    const sender = new IncrementalState();
    await sender.generateDeltaAsync([fromBits(words(9000))]);
    const next = fromBits(words(9000, 1));
    await next.data();
    device.destroy();
    await device.lost;
    await sender.generateDeltaAsync([next]);
    expect(sender.generateDelta([recordOf(words(9000, 1))]).changes).toEqual([]);
    expect(takeWarnings()).toEqual(['DEVICE_FAILED']);
  });

  withDevice("fails the copy of a model's state", async (device) => {
    const model = tf.sequential({ layers: [tf.layers.dense({ units: 2, inputShape: [2] })] });
    await model.predict(tf.ones([1, 2])).data();
    device.destroy();
    await expect(modelState(model)).rejects.toMatchObject({ code: 'DEVICE_LOST' });
  });
});
