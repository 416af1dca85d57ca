import { randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { openStorage } from '../../lib/storage/index.js';
import { PART_BYTES } from '../../lib/storage/s3/upload.js';
import { killAndResume } from '../checkpoint/kills.js';
import { catchWarnings, flipBit, reading, rejection } from '../checkpoint/stores.js';
import { saveSteps, stateAt } from '../checkpoint/stores.js';
import { dogear } from '../cli/dogear.js';
import { expectExact } from '../state/exact.js';
import { startMinio } from './minio.js';
import { startProxy } from './s3-proxy.js';

let minio, url;
beforeAll(async () => void (minio = await startMinio()), 60_000);
beforeEach(async () => void (url = `s3://${await minio.createBucket()}/runs/7`));
afterAll(() => minio?.stop());

describe('a checkpoint store on MinIO', () => {
  it('saves, fences, collects, falls back, and is verified by the command', async () => {
    const warnings = catchWarnings();
    const earlier = await saveSteps(url, [1, 2, 3]);
    const store = await saveSteps(url, [4, 5], { keep: 1 });
    await rejection(earlier.save(4, {}), 'FENCED');
    expect(await store.steps()).toEqual([3, 5]);
    expect((await dogear('verify', url)).status).toBe(0);
    const storage = await openStorage(url);
    expect(await storage.list('parts/0000000001/0000000001')).toEqual([]);
    await flipBit(storage, 'parts/0000000002/0000000001/0-0.safetensors');
    expectExact(await store.load(), { step: 3, state: stateAt(3) });
    expect([warnings.length, (await dogear('verify', url)).status]).toEqual([1, 1]);
  });

  it('finds the same place by a URL object as by its text', async () => {
    await saveSteps(new URL(`${url}/my run`), [1]);
    expect(await (await reading(`${url}/my run`)).steps()).toEqual([1]);
  });

  it('saves a tensor that takes a multipart upload', async () => {
    const weights = randomBytes(PART_BYTES + 1000);
    await (await CheckpointStore.open(url)).save(1, { weights });
    expect((await (await reading(url)).load()).state.weights.equals(weights)).toBe(true);
  });

  it('confirms its saves when the first reply to each claim and manifest is lost', async () => {
    const lost = new Set();
    const { endpoint } = await startProxy(minio.endpoint, (call) => {
      const isLost = /^PUT .*\/(writers|manifests)\//.test(call.line) && !lost.has(call.line);
      return isLost ? (lost.add(call.line), call.loseReply()) : call.pass();
    });
    await saveSteps(await openStorage(url, { s3: { endpoint } }), [1, 2, 3]);
    expectExact(await (await reading(url)).load(), { step: 3, state: stateAt(3) });
    expect(lost.size).toBe(5);
  });

  it('lets at most one of several writers that open at once confirm a save', async () => {
    const opened = await Promise.allSettled([1, 2, 3, 4].map(() => CheckpointStore.open(url)));
    const saves = await Promise.allSettled(
      opened.map(({ value, reason }, index) => value?.save(1, index) ?? Promise.reject(reason)),
    );
    const codes = saves.map(({ reason }) => reason?.code ?? 'saved');
    expect(codes.toSorted()).toEqual(['FENCED', 'FENCED', 'FENCED', 'saved']);
    expect((await (await reading(url)).load()).state).toBe(codes.indexOf('saved'));
  });

  it('resumes after each SIGKILL of three real ranks', () => killAndResume(url, 3, [0, 20, 45]));

  it('names a missing bucket and a wrong secret, and shows no credentials', async () => {
    await rejection(CheckpointStore.open('s3://no-such-bucket/run'), 'STORAGE_NOT_FOUND');
    const credentials = {
      accessKeyId: process.env.AWS_ACCESS_KEY_ID,
      secretAccessKey: 'wrong-4711',
    };
    const error = await openStorage(url, { s3: { credentials } })
      .then((storage) => CheckpointStore.open(storage))
      .catch((thrown) => thrown);
    expect(error.code).toBe('STORAGE_DENIED');
    for (const secret of Object.values(credentials)) {
      expect(inspect(error, { depth: null })).not.toContain(secret);
    }
  });
});
