import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { DebugStorage, openStorage } from '../../lib/storage/index.js';
import { newFolder } from '../folders.js';
import { runWith } from './processes.js';
import { bytes, contents, failure, text } from './storage-suite.js';

const create = async (logDir = newFolder()) =>
  new DebugStorage(await openStorage('memory:'), logDir);

async function entries(storage: DebugStorage): Promise<string[]> {
  const lines = [];
  for (let index = 0; index < (await storage.length()); index++) {
    const { operation, key } = await storage.getLog(index);
    lines.push(`${operation} ${key} ${text(await storage.getValue(index))}`);
  }
  return lines;
}

describe('DebugStorage', () => {
  it('logs every write and no read, and replays to each state that there was', async () => {
    const storage = await create();
    const states = [];
    for (const write of [
      () => storage.put('a/1', bytes('x')),
      () => storage.putIfAbsent('a/1', bytes('lost')),
      () => storage.putIfAbsent('b', bytes('')),
      () => storage.deletePrefix('a/'),
      () => storage.delete('b'),
    ]) {
      await write();
      states.push(await contents(storage));
    }
    expect(await entries(storage)).toEqual([
      'put a/1 x',
      'putIfAbsent a/1 lost',
      'putIfAbsent b ',
      'deletePrefix a/ undefined',
      'delete b undefined',
    ]);
    const copy = await openStorage('memory:');
    for (const [index, state] of states.entries()) {
      await storage.replay(index, copy);
      expect(await contents(copy)).toEqual(state);
    }
    await storage.replay(0);
    expect([await contents(storage.wrapped), await storage.length()]).toEqual([{ 'a/1': 'x' }, 5]);
  });

  it('logs a write before it is made, also one that then fails', async () => {
    const storage = await create();
    vi.spyOn(storage.wrapped, 'put').mockImplementationOnce(async () => {
      throw new Error(`Seen: ${await entries(storage)}`);
    });
    await expect(storage.put('a', bytes('1'))).rejects.toThrow('Seen: put a 1');
    await storage.put('a', bytes('2'));
    expect(await entries(storage)).toEqual(['put a 1', 'put a 2']);
  });

  it('makes overlapping writes in the order of their entries', async () => {
    const storage = await create();
    await Promise.all([500_000, 1, 2].map((size) => storage.put('a', new Uint8Array(size))));
    expect([await storage.getValue(2), await storage.get('a')]).toEqual([
      new Uint8Array(2),
      new Uint8Array(2),
    ]);
  });

  it('counts calls by key, also while logging is off', async () => {
    const storage = await create();
    storage.logging = false;
    const unlogged = storage.put('__proto__', bytes('1'));
    storage.logging = true;
    await Promise.all([unlogged, storage.put('__proto__', bytes('2'))]);
    await Promise.all([storage.get('a'), storage.get('a'), storage.list('')]);
    const { put, ...rest } = await storage.counts();
    expect(Object.entries(put)).toEqual([['__proto__', 2]]);
    expect(rest).toEqual({
      get: { a: 2 },
      list: { '': 1 },
      putIfAbsent: {},
      delete: {},
      deletePrefix: {},
    });
    expect(await entries(storage)).toEqual(['put __proto__ 2']);
  });

  it('keeps one log for the processes that open its URL', async () => {
    const folder = join(newFolder(), 'odd ?&#%20');
    const storage = new DebugStorage(await openStorage(join(folder, 'run')), join(folder, 'log'));
    const write = `for (let i = 0; i < 20; i++) await storage.put(args[0], Buffer.from(String(i)));`;
    await Promise.all(['x', 'y', 'z'].map((key) => runWith(storage.url, write, key)));
    const lines = await entries(storage);
    for (const key of ['x', 'y', 'z']) {
      const expected = Array.from({ length: 20 }, (_, index) => `put ${key} ${index}`);
      expect(lines.filter((line) => line[4] === key)).toEqual(expected);
    }
    expect((await storage.counts()).put).toEqual({ x: 20, y: 20, z: 20 });
    expect(await contents(storage.wrapped)).toEqual({ x: '19', y: '19', z: '19' });
  });

  it('keeps the logs of two storages apart in one folder', async () => {
    const folder = newFolder();
    const [one, other] = [await create(folder), await create(folder)];
    await one.put('a', bytes(''));
    expect([await one.length(), await other.length()]).toEqual([1, 0]);
  });

  it('refuses an index outside the log, a damaged entry, and a location in place of a storage', async () => {
    const folder = newFolder();
    const storage = await create(folder);
    for (const key of ['a', 'b', 'c']) await storage.put(key, bytes(''));
    for (const index of [3, -1, 0.5]) {
      await expect(storage.replay(index)).rejects.toMatchObject(failure('INVALID_ARGUMENT'));
    }
    const log = join(folder, readdirSync(folder)[0]);
    rmSync(join(log, 'values'), { recursive: true });
    writeFileSync(join(log, 'entries/1.json'), '{');
    writeFileSync(join(log, 'entries/2.json'), '{"operation":"get","key":"c"}');
    for (const index of [0, 1, 2]) {
      await expect(storage.replay(index)).rejects.toMatchObject(failure('DAMAGED_BYTES'));
    }
    expect(() => new DebugStorage('memory:' as never, folder)).toThrow(/openStorage/);
  });
});
