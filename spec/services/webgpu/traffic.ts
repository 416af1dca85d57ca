import { setTimeout } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../../lib/state/index.js';
import { useTensorflow } from '../../../lib/tfjs/index.js';
import { times } from '../../state/exact.js';
import {
  costOf,
  expectNoLeaks,
  KIB,
  kit,
  MIB,
  ownBuffers,
  recordOf,
  tf,
  words,
} from './backend.js';

const { fromBits, track } = kit;

/** A sender, and a `send` that checks each delta against that of the same words on the host. */
function follow(arrange = (all) => all) {
  const [sender, twin] = [track(new IncrementalState()), new IncrementalState()];
  return async (...list) => {
    const tensors = list.map((bits) => fromBits(bits));
    const cost = await costOf(() => sender.generateDeltaAsync(arrange(tensors)));
    tf.dispose(tensors);
    expect(cost.result.hash).toBe(
      twin.generateDelta(arrange(list.map((bits) => recordOf(bits)))).hash,
    );
    return cost;
  };
}

describe('The traffic of a delta on WebGPU', () => {
  expectNoLeaks();

  it.each([
    ['one tensor', 1, undefined],
    ['200 in a list', 200, undefined],
    ['200 by name', 200, (all) => Object.fromEntries(all.entries())],
  ])('is small for 64 MiB in %s, with few submissions and waits', async (_, count, arrange) => {
    const list = times(count, (seed) => words(Math.floor((16 * MIB) / count), seed));
    const send = follow(arrange);
    expect(await send(...list)).toMatchObject({ submissions: 1, waits: 1 });

    const unchanged = await send(...list);
    expect(unchanged).toMatchObject({ submissions: 1, waits: 1, result: { changes: [] } });
    expect(unchanged.bytesRead).toBeLessThanOrEqual(16 * KIB);

    for (let i = 1; i <= 8; i++) {
      const bits = list[(23 * i) % count];
      bits[Math.floor((i * bits.length) / 8) - 1] ^= 1;
    }
    const changed = await send(...list);
    expect(changed).toMatchObject({ submissions: 2, waits: 2 });
    expect(changed.bytesRead + changed.bytesWritten).toBeLessThanOrEqual(128 * KIB);
  });

  it('is right for a tensor that takes several bindings, dispatches and buffers to read', async () => {
    // The limits are lowered where Dogear reads them, to those of a device that is 1,000 times smaller.
    const { device } = tf.backend();
    const real = Object.getOwnPropertyDescriptor(device, 'limits');
    const { minUniformBufferOffsetAlignment } = device.limits;
    for (const [binding, groups] of [
      [128 * KIB, 65],
      [32 * KIB, 65_535],
    ]) {
      const limits = {
        minUniformBufferOffsetAlignment,
        maxBufferSize: 256 * KIB,
        maxStorageBufferBindingSize: binding,
        maxComputeWorkgroupsPerDimension: groups,
      };
      Object.defineProperty(device, 'limits', { value: limits, configurable: true });
      try {
        const [bits, send] = [words(500_001), follow()];
        await send(bits, bits.slice(0, 99));
        for (const stride of [100_000, 3000, 700, 200]) {
          for (let at = 0; at < bits.length; at += stride) bits[at]++;
          expect((await send(bits, bits.slice(0, 99))).waits).toBe(2);
        }
      } finally {
        Object.defineProperty(device, 'limits', real);
      }
    }
  });

  it('is small for a tensor above the default limits of a binding and a dispatch', async () => {
    const [bits, send] = [words(33 * MIB + 1), follow()];
    await send(bits);
    for (const at of [0, 65_535 * 256 - 1, 65_535 * 256, 32 * MIB, 33 * MIB]) bits[at]++;
    expect((await send(bits)).bytesRead).toBeLessThan(32 * KIB);
  });

  it('is only the new tensor when a list shifts', async () => {
    const tensors = times(6, (seed) => fromBits(words(MIB / 4, seed)));
    const sender = track(new IncrementalState());
    await sender.generateDeltaAsync(tensors.slice(0, 5));
    const { bytesRead } = await costOf(() => sender.generateDeltaAsync(tensors.slice(2)));
    expect(bytesRead).toBeLessThan(MIB + 4 * KIB);
  });

  it('is small from the first delta on, for a tracker that was given the values on the host', async () => {
    const bits = words(MIB / 4);
    const sender = track(new IncrementalState(recordOf(bits)));
    const { bytesRead, result } = await costOf(() => sender.generateDeltaAsync(fromBits(bits)));
    expect([result.changes, bytesRead < KIB]).toEqual([[], true]);
  });

  it("is all of each tensor with baselines: 'host', which keeps nothing on the device", async () => {
    const [bits, send, before] = [words(MIB / 4), follow(), ownBuffers().length];
    await send(bits);
    useTensorflow(tf, { baselines: 'host' });
    expect(await send(bits, bits)).toMatchObject({ bytesRead: 2 * MIB, submissions: 1, waits: 1 });
    expect(ownBuffers()).toHaveLength(before);
  });

  it('leaves nothing on the device once the tracker is disposed, also in a call, or forgotten', async () => {
    const [tensor, before] = [fromBits(words(1000)), ownBuffers().length];
    const sender = new IncrementalState();
    const deltas = times(2, () => sender.generateDeltaAsync(tensor));
    sender.dispose();
    await Promise.all(deltas);
    await setTimeout();
    expect(ownBuffers()).toHaveLength(before);

    setFlagsFromString('--expose-gc');
    await new IncrementalState().generateDeltaAsync(tensor);
    for (let tries = 0; tries < 50 && ownBuffers().length > before; tries++) {
      runInNewContext('gc')();
      await setTimeout(10);
    }
    expect(ownBuffers()).toHaveLength(before);
  });
});
