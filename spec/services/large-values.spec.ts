import { constants } from 'node:buffer';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { openStorage } from '../../lib/storage/index.js';
import { dogear } from '../cli/dogear.js';
import { newFolder } from '../folders.js';
import { type Minio, startMinio } from './minio.js';

let minio: Minio;
beforeAll(async () => void (minio = await startMinio()), 60_000);
afterAll(() => minio?.stop());

it.each([
  ['a folder', async () => newFolder()],
  ['S3', async () => `s3://${await minio.createBucket()}`],
])('A value over 2 GiB goes to %s and back', { timeout: 600_000 }, async (_, newLocation) => {
  const value = Buffer.alloc(2 ** 31 + 12_345);
  for (let at = 0; at < value.length - 8; at += 999_983) value.writeDoubleLE(at, at);
  value.write('end', value.length - 3);
  const storage = await openStorage(await newLocation());
  expect(await storage.putIfAbsent('large', value)).toBe(true);
  expect(value.equals((await storage.get('large')) ?? Buffer.of())).toBe(true);
  const tail = await storage.get('large', { start: value.length - 3, end: 2 ** 40 });
  expect(new TextDecoder().decode(tail)).toBe('end');
  await storage.delete('large');
});

it.each([
  ['UTF-8', () => '語'.repeat(180e6)],
  ['UTF-16', () => '\ud800'.padEnd(270e6, 'a')],
])('A string of over 512 MiB in %s is saved and loaded', { timeout: 600_000 }, async (_, make) => {
  const text = make();
  const store = await CheckpointStore.open('memory:');
  await store.save(1, { text });
  expect((await store.load()).state.text === text).toBe(true);
});

it(
  'A state is exported whose JSON is longer than a string can be',
  { timeout: 600_000 },
  async () => {
    const [folder, output] = [newFolder(), newFolder()];
    // Each number is on a line of its own, behind 200 spaces.
    let state = Array(3e6).fill(7);
    for (let depth = 1; depth < 100; depth++) state = [state];
    await (await CheckpointStore.open(folder)).save(1, state);
    expect(await dogear('export', folder, output)).toMatchObject({ status: 0, stderr: '' });
    const json = await (await openStorage(output)).get('state.json');
    expect(json.length).toBeGreaterThan(constants.MAX_STRING_LENGTH);
    expect(json.reduce((count, byte) => count + Number(byte === 0x37), 0)).toBe(3e6);
  },
);
