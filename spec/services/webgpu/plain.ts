/** These run first, since `useTensorflow` cannot be undone. */
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../../lib/checkpoint/index.js';
import { IncrementalState } from '../../../lib/state/index.js';
import { MemoryStorage } from '../../../lib/storage/memory.js';
import { expectExact, refusal } from '../../state/exact.js';
import { kit, recordOf, tf, words } from './backend.js';

describe('Without useTensorflow, tensors on WebGPU', () => {
  it('are downloaded as they were at the call, for a tracker and for a store', async () => {
    const before = tf.memory().numTensors;
    const tracker = new IncrementalState();
    await using store = await CheckpointStore.open(new MemoryStorage());
    const calls = [];
    for (const step of [1, 2]) {
      tf.tidy(() => {
        const state = () => ({
          table: kit.fromBits(words(999, step)),
          flags: tf.ones([2]).greater(0).toInt(),
        });
        calls.push(tracker.generateDeltaAsync(state()), store.save(step, state()));
      });
    }
    await Promise.all(calls);
    const flags = { $dogear: 'tensor', dtype: 'int32', shape: [2], data: Int32Array.of(1, 1) };
    expectExact(tracker.getState(), { table: recordOf(words(999, 2)), flags });
    expectExact((await store.load(1)).state, { table: recordOf(words(999, 1)), flags });
    expect(tf.memory().numTensors).toBe(before);
  });

  it('are refused by a synchronous call, which names the one that takes them', () => {
    const { message } = tf.tidy(() =>
      refusal(
        () => new IncrementalState().generateDelta([kit.fromBits(words(9))]),
        'UNREADABLE_TENSOR',
      ),
    );
    expect(message).toMatch(/^state\[0\] .*generateDeltaAsync/);
  });
});
