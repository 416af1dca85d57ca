import { expect, it } from 'vitest';
import { flipBit, recordingStore, rejection } from './stores.js';

it('stores a huge array in small files, and notices a damaged slice', async () => {
  const { storage, store, parts } = await recordingStore();
  const data = new Float32Array(2 ** 26 + 2);
  for (let at = 0; at < data.length; at += 1001) data[at] = at;
  data[data.length - 1] = -1;
  const huge = { $dogear: 'tensor', dtype: 'float32', shape: [2, data.length / 2], data };
  await store.save(0, { before: new Uint8Array(5000), huge, after: new Uint8Array(5000).fill(1) });
  for (const { byteLength } of parts[0].tensors) expect(byteLength).toBeLessThan(2e7);

  const { state } = await store.load();
  expect(state.huge.shape).toEqual(huge.shape);
  expect(Buffer.from(state.huge.data.buffer).equals(Buffer.from(data.buffer))).toBe(true);
  expect([state.before[0], state.after[0]]).toEqual([0, 1]);

  await flipBit(storage, parts[0].tensors[2].key);
  await rejection(store.load(0), 'DAMAGED_CHECKPOINT');
});
