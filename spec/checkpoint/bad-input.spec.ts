import { chmodSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { FileStorage } from '../../lib/storage/file/storage.js';
import { openStorage } from '../../lib/storage/index.js';
import { expectExact } from '../state/exact.js';
import { Disk } from '../storage/disk.js';
import { newFolder } from '../folders.js';
import { runWith } from '../storage/processes.js';
import { catchWarnings, contents, flipBit, memory, reading } from './stores.js';
import { rejection, saveSteps, stateAt } from './stores.js';

/** Makes a file say version 3, with the checksum that docs/contributing/checkpoint-format.md asks for. */
async function upgrade(storage, key) {
  const file = Buffer.from(await storage.get(key));
  const sum = (...spans) => crc32(Buffer.concat([Buffer.from(key), ...spans]));
  if (key.endsWith('.safetensors')) {
    file.write('3', file.indexOf('"dogear":"1"') + 10);
    file.write(sum(file.subarray(0, 34), file.subarray(42)).toString(16).padStart(8, '0'), 34);
  } else {
    file[8] = 3;
    file.writeUInt32BE(sum(file.subarray(0, -4)), file.length - 4);
  }
  await storage.put(key, file);
}

describe('a store, given bad input', () => {
  it('names a full disk at any write, frees what it took, and goes on once there is room', async () => {
    const failures = [];
    for (let room = 0; room < 4; room++) {
      const disk = new Disk();
      const storage = new FileStorage('/run', disk);
      const store = await saveSteps(storage, [1]);
      const before = await contents(storage);
      const full = Object.assign(new Error('ENOSPC: no space'), {
        code: 'ENOSPC',
        syscall: 'rename',
      });
      let writes = 0;
      disk.before = (call) =>
        ['rename', 'link'].includes(call) && writes++ >= room && Promise.reject(full);
      failures.push(await rejection(store.save(2, stateAt(2)), 'STORAGE_FULL'));
      if (room < 3) expect(await contents(storage)).toEqual(before);
      expectExact(await store.load(), { step: 1, state: stateAt(1) });
      disk.before = () => {};
      await store.save(3, stateAt(3));
      expectExact(await store.load(), { step: 3, state: stateAt(3) });
      expect(await storage.list('parts/0000000001/0000000002')).toEqual([]);
    }
    expect(failures.at(-1)).toContain('manifests/');
  });

  it('names a missing permission, and can still be read', async () => {
    const folder = newFolder();
    await saveSteps(folder, [1]);
    for (const path of [folder, join(folder, 'writers')]) chmodSync(path, 0o555);
    // Root may do anything, so the process gives up being root.
    const output = await runWith(
      folder,
      `const { CheckpointStore } = await import('dogear/checkpoint');
      if (process.getuid() === 0) process.setuid(65534);
      const refusal = await CheckpointStore.open(storage).catch((error) => error.code);
      const reader = await CheckpointStore.open(storage, { readOnly: true });
      console.log(refusal, String((await reader.load()).step));`,
    );
    for (const path of [folder, join(folder, 'writers')]) chmodSync(path, 0o700);
    expect(output).toBe('STORAGE_DENIED 1');
  });

  it.each([
    'manifests/0000000003',
    'parts/0000000001/0000000002/metadata.cbor',
    'parts/0000000001/0000000002/0.cbor',
    'parts/0000000001/0000000002/0-0.safetensors',
  ])('asks for an upgrade, and does not fall back, when %s is of a newer format', async (key) => {
    const storage = await memory();
    await saveSteps(storage, [1, 2]);
    await upgrade(storage, key);
    const before = await contents(storage);
    const loading = CheckpointStore.open(storage).then((store) => store.load());
    expect(await rejection(loading, 'UNSUPPORTED_VERSION')).toMatch(/format 3.*Upgrade/);
    if (key.startsWith('manifests')) expect(await contents(storage)).toEqual(before);
  });

  it('refuses a folder that holds something else, and leaves it alone', async () => {
    const folder = newFolder();
    mkdirSync(join(folder, 'manifests'));
    writeFileSync(join(folder, 'manifests', 'app.yaml'), '');
    for (const options of [{}, { readOnly: true }, { rank: 1, worldSize: 2 }]) {
      const opening = CheckpointStore.open(folder, options);
      expect(await rejection(opening, 'NOT_A_STORE')).toContain('manifests/app.yaml');
    }
    expect(readdirSync(folder, { recursive: true })).toHaveLength(2);
  });

  it('takes a folder with only hidden files for empty, and creates none to read', async () => {
    const folder = newFolder();
    writeFileSync(join(folder, '.gitignore'), '*');
    expect(await (await reading(join(folder, 'new'))).load()).toBeUndefined();
    expect(readdirSync(folder)).toEqual(['.gitignore']);
    expect(await (await saveSteps(folder, [1])).steps()).toEqual([1]);
  });

  it('takes the root of a new volume for empty, though it may not look into lost+found', async () => {
    const folder = newFolder();
    mkdirSync(join(folder, 'lost+found'), { mode: 0 });
    chmodSync(folder, 0o777);
    const output = await runWith(
      folder,
      `const { CheckpointStore } = await import('dogear/checkpoint');
      if (process.getuid() === 0) process.setuid(65534);
      const store = await CheckpointStore.open(storage);
      await store.save(1, 'saved');
      console.log((await store.load()).state);`,
    ).finally(() => chmodSync(join(folder, 'lost+found'), 0o700));
    expect(output).toBe('saved');
  });

  it('names a long location to its end', async () => {
    const warnings = catchWarnings();
    const folder = join(newFolder(), 'experiment'.repeat(10), 'run-7');
    const storage = await openStorage(folder);
    const earlier = await saveSteps(folder, [1, 2]);
    await flipBit(storage, 'parts/0000000001/0000000002/0.cbor');
    await (await CheckpointStore.open(folder)).load();
    await storage.deletePrefix('parts/');
    const messages = [
      ...warnings,
      await rejection(earlier.save(3, {}), 'FENCED'),
      await rejection(earlier.load(), 'DAMAGED_CHECKPOINT'),
      await rejection(CheckpointStore.open(join(folder, '..')), 'NOT_A_STORE'),
      await rejection(openStorage(join(folder, 'writers/0000000001')), 'INVALID_ARGUMENT'),
      await rejection(storage.put('writers', new Uint8Array()), 'INVALID_KEY'),
    ];
    expect(messages.filter((text) => text.includes('run-7') && !text.includes('…'))).toHaveLength(
      6,
    );
  });

  it('keeps a key of the state from becoming a key of the storage', async () => {
    const storage = await memory();
    const state = { '../../outside': new Uint8Array(5000) };
    const store = await CheckpointStore.open(storage);
    await store.save(0, state);
    expectExact((await store.load()).state, state);
    expect((await storage.list('')).join()).not.toContain('outside');
  });

  it('refuses wrong arguments and options before it writes', async () => {
    const storage = await memory();
    const wrong = [
      { keep: 0 },
      { kept: 1 },
      { rank: 1 },
      { writer: {} },
      { rankTimeoutMs: NaN },
      null,
    ];
    for (const options of wrong) {
      await rejection(CheckpointStore.open(storage, options), 'INVALID_ARGUMENT');
    }
    for (const location of [undefined, '', {}]) {
      await rejection(CheckpointStore.open(location), 'INVALID_ARGUMENT');
    }
    expect(await storage.list('')).toEqual([]);
    const store = await CheckpointStore.open(storage);
    for (const step of [-1, 1.5, '1', NaN, null]) {
      await rejection(store.save(step, {}), 'INVALID_ARGUMENT');
      await rejection(store.load(step), 'INVALID_ARGUMENT');
    }
    expect(await storage.list('parts/')).toEqual([]);
  });
});
