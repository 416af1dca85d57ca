/** An NFS client remembers that a name is missing, while the server decides who makes one. */
import fs from 'node:fs/promises';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { FileStorage } from '../../lib/storage/file/storage.js';
import { newFolder } from '../folders.js';
import { expectExact, times } from '../state/exact.js';
import { intercept, memory, rejection, saveOnAll, saveSteps, stateAt } from './stores.js';

/** Never asks again for a key that it once missed, unless it writes that key itself. */
function withStaleReads(storage) {
  const missing = new Set();
  return intercept(storage, async (method, key, proceed) => {
    if (method.startsWith('put')) missing.delete(key);
    if (method !== 'get') return proceed();
    const found = missing.has(key) ? undefined : await proceed();
    if (!found) missing.add(key);
    return found;
  });
}

/** One machine's view of a folder. It forgets a folder's missing names when it opens that folder. */
function mount(root) {
  const missing = new Set<string>();
  const exists = (path) => fs.lstat(path).then(Boolean, () => false);
  const refresh = (folder) => missing.forEach((at) => dirname(at) === folder && missing.delete(at));
  async function walk(path) {
    if (path !== dirname(path)) await walk(dirname(path));
    if (!missing.has(path) && (await exists(path))) return;
    missing.add(path);
    throw Object.assign(new Error('No such file'), { code: 'ENOENT' });
  }
  const opening = (call) => async (path, how) => {
    await walk(how === 'wx' ? dirname(path) : path);
    refresh(path);
    return call(path, how);
  };
  const naming = (call) => async (from, to) => {
    await walk(dirname(to));
    await call(from, to);
    missing.delete(to);
  };
  return new FileStorage(root, {
    ...fs,
    open: opening(fs.open),
    readdir: opening(fs.readdir),
    lstat: async (path) => (await walk(path), fs.lstat(path)),
    link: naming(fs.link),
    rename: naming(fs.rename),
  });
}

const SETUPS = {
  'a storage whose failed reads are remembered': async () => {
    const server = await memory();
    return () => withStaleReads(server);
  },
  'a folder whose missing names are remembered': async () => {
    const root = `${newFolder()}/runs/7`;
    return () => mount(root);
  },
};

describe.each(Object.entries(SETUPS))('on %s', (_, serve) => {
  it('a writer that was taken over cannot save, and costs the new one nothing', async () => {
    const client = await serve();
    const first = await saveSteps(client(), [1]);
    await saveSteps(client(), [5, 6, 7, 8]);
    await rejection(first.save(2, stateAt(2)), 'FENCED');
    const reader = await CheckpointStore.open(client(), { readOnly: true });
    expectExact(await reader.load(), { step: 8, state: stateAt(8) });
  });

  it('ranks hear each other, also in a second run on the same machines', async () => {
    const client = await serve();
    const machines = times(3, client);
    for (const steps of [
      [1, 2],
      [3, 4],
    ]) {
      const stores = await Promise.all(
        machines.map((storage, rank) =>
          CheckpointStore.open(storage, { rank, worldSize: 3, rankTimeoutMs: 30_000 }),
        ),
      );
      for (const step of steps) await saveOnAll(stores, step);
      expectExact((await stores[2].load()).state, stateAt(steps[1], 2));
    }
  });
});

describe('the fence', () => {
  it('holds though no listing shows the later writer', async () => {
    const server = await memory();
    const blind = intercept(withStaleReads(server), (method, key, proceed) =>
      method === 'list' && key.startsWith('writers/') ? [] : proceed(),
    );
    const first = await saveSteps(blind, [1]);
    await server.put('writers/0000000002', Buffer.of(0)); // One that died as it claimed.
    await saveSteps(server, [5, 6, 7, 8]);
    expect(await rejection(first.save(2, stateAt(2)), 'FENCED')).toContain('Another writer');
  });

  it('holds against a writer of the first release, which only adds its claim', async () => {
    const server = await memory();
    const first = await saveSteps(withStaleReads(server), [1]);
    await server.put('writers/0000000002', Buffer.of(0));
    await rejection(first.save(2, stateAt(2)), 'FENCED');
  });
});

it('a folder finds, lists and deletes what another machine has made since it looked', async () => {
  const root = `${newFolder()}/a/b`;
  const [here, there] = [mount(root), mount(root)];
  expect([await here.get('x/y/1'), await here.list('x/y/')]).toEqual([undefined, []]);
  await there.put('x/y/1', Buffer.of(1));
  expect(await here.list('x/y/')).toEqual(['x/y/1']);
  for (const act of ['get', 'putIfAbsent', 'delete']) {
    expect(await here.get(`x/${act}`)).toBeUndefined();
    await there.put(`x/${act}`, Buffer.of(2));
    const result = await here[act](`x/${act}`, ...(act === 'putIfAbsent' ? [Buffer.of(3)] : []));
    expect(result).toEqual({ get: Uint8Array.of(2), putIfAbsent: false }[act]);
  }
  expect(await there.get('x/delete')).toBeUndefined();
});
