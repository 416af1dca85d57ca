import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { FileStorage } from '../../lib/storage/file/storage.js';
import { openStorage } from '../../lib/storage/index.js';
import { Disk, systemError } from './disk.js';
import { newFolder } from '../folders.js';
import { runWith, startWith } from './processes.js';
import { bytes, contents, failure, text } from './storage-suite.js';

describe('File storage', () => {
  it('creates nothing until it writes, and leaves no folder that it has emptied', async () => {
    const folder = newFolder();
    const storage = await openStorage(join(folder, 'run'));
    await Promise.all([storage.get('a/b'), storage.list('a/'), storage.delete('a/b')]);
    expect(fs.readdirSync(folder)).toEqual([]);
    for (const key of ['a/b/1', 'a/c/1', 'a/c/1']) await storage.putIfAbsent(key, bytes(''));
    await storage.delete('a/b/1');
    expect(fs.readdirSync(folder, { recursive: true }).sort()).toEqual([
      'run',
      'run/a',
      'run/a/c',
      'run/a/c/1',
    ]);
  });

  it('gives each key to one of several processes, while they empty each other’s folders', async () => {
    const storage = await openStorage(newFolder());
    const race = `
      for (let key = 0; key < 40; key++) {
        if (await storage.putIfAbsent('won/' + key, Buffer.from(args[0]))) console.log(key + ':' + args[0]);
        await storage.put('a/b/' + args[0], Buffer.from(''));
        await storage.delete('a/b/' + args[0]);
      }`;
    const claims = await Promise.all(
      ['x', 'y', 'z'].map((name) => runWith(storage.url, race, name)),
    );
    const owners = Object.entries(await contents(storage)).map(
      ([key, name]) => `${key.slice(4)}:${name}`,
    );
    expect(owners).toHaveLength(40);
    expect(claims.join('\n').split('\n').filter(Boolean).sort()).toEqual(owners.sort());
  });

  it('holds a whole value, no older than the last confirmed, after its writer is killed', async () => {
    const storage = await openStorage(newFolder());
    const writer = startWith(
      storage.url,
      `for (let count = 1; ; count++) {
        await storage.put('a', new Uint8Array(new Int32Array(250_000).fill(count).buffer));
        if (count === 5) console.log(count);
      }`,
    );
    await once(writer.stdout, 'data');
    writer.kill('SIGKILL');
    await once(writer, 'exit');
    const value = new Int32Array((await storage.get('a'))?.buffer ?? []);
    expect([value.length, new Set(value).size, value[0] >= 5]).toEqual([250_000, 1, true]);
    expect(await storage.list('')).toEqual(['a']);
  });

  it('clears the old temporary files of killed writers, and no other file', async () => {
    const folder = newFolder();
    const [old, fresh] = [0, 1].map(() => `.dogear-${randomUUID()}.tmp`);
    for (const name of [old, fresh, 'mine.tmp']) fs.writeFileSync(join(folder, name), '');
    for (const name of [old, 'mine.tmp']) fs.utimesSync(join(folder, name), 0, 0);
    const storage = await openStorage(folder);
    expect(await storage.list('')).toEqual(['mine.tmp']);
    expect(fs.readdirSync(folder)).toHaveLength(3);
    await storage.put('a', bytes(''));
    expect(fs.readdirSync(folder).sort()).toEqual([fresh, 'a', 'mine.tmp']);
    await expect(storage.put(old, bytes(''))).rejects.toMatchObject(failure('INVALID_KEY'));
  });

  it('never lists or deletes through a link to another folder', async () => {
    const [folder, outside] = [newFolder(), newFolder()];
    fs.writeFileSync(join(outside, 'precious'), '');
    fs.symlinkSync(outside, join(folder, 'link'));
    const storage = await openStorage(folder);
    expect(await storage.list('')).toEqual(['link']);
    await storage.deletePrefix('');
    expect([fs.readdirSync(folder), fs.readdirSync(outside)]).toEqual([[], ['precious']]);
  });

  it('refuses a key that is the folder of another, and the reverse', async () => {
    const storage = await openStorage(newFolder());
    await storage.put('a/b', bytes('1'));
    for (const key of ['a', 'a/b/c', 'a/b/c/d']) {
      await expect(storage.put(key, bytes(''))).rejects.toMatchObject(failure('INVALID_KEY'));
      await expect(storage.putIfAbsent(key, bytes(''))).rejects.toMatchObject(
        failure('INVALID_KEY'),
      );
    }
    expect(await contents(storage)).toEqual({ 'a/b': '1' });
  });

  it('reads ranges past 4 GiB', async () => {
    const folder = newFolder();
    const file = fs.openSync(join(folder, 'sparse'), 'w');
    fs.writeSync(file, 'far', 2 ** 32 + 5);
    fs.closeSync(file);
    const storage = await openStorage(folder);
    expect(text(await storage.get('sparse', { start: 2 ** 32 + 5, end: 2 ** 33 }))).toBe('far');
  });

  it('names a missing permission, where an empty storage would be a lie', async () => {
    const folder = newFolder();
    await (await openStorage(folder)).put('closed/a', bytes('1'));
    fs.chmodSync(join(folder, 'closed'), 0o000);
    fs.chmodSync(folder, 0o555);
    // Root may do anything, so the process gives up being root.
    const output = await runWith(
      folder,
      `if (process.getuid() === 0) process.setuid(65534);
      const calls = [storage.get('closed/a'), storage.list(''), storage.put('b', Buffer.of()), storage.delete('closed/a')];
      console.log((await Promise.allSettled(calls)).map((call) => call.reason?.code).join());`,
    );
    for (const path of [folder, join(folder, 'closed')]) fs.chmodSync(path, 0o700);
    expect(output.split(',')).toEqual(Array(4).fill('STORAGE_DENIED'));
  });
});

describe('File storage on a failing disk', () => {
  it.each([
    ['write', 'ENOSPC', 'STORAGE_FULL', /ENOSPC.*full/],
    ['sync', 'ENOSPC', 'STORAGE_FULL', /full/],
    ['close', 'EDQUOT', 'STORAGE_FULL', /quota/],
    ['open', 'EROFS', 'STORAGE_DENIED', /read-only/],
    ['sync', 'EIO', 'STORAGE_FAILED', /EIO/],
    ['link', 'EPERM', 'STORAGE_UNSUPPORTED', /hard links/],
  ])(
    'explains a %s that gives %s, and leaves only what was there',
    async (failing, found, code, message) => {
      const disk = new Disk();
      const storage = new FileStorage('/run', disk);
      await storage.put('a', bytes('old'));
      disk.before = (call) => call === failing && Promise.reject(systemError(found, call));
      const write =
        failing === 'link'
          ? storage.putIfAbsent('b', bytes('new'))
          : storage.put('a', bytes('new'));
      await expect(write).rejects.toMatchObject(failure(code, message));
      disk.before = () => {};
      expect(await contents(storage)).toEqual({ a: 'old' });
      expect(await disk.readdir('/run')).toHaveLength(1);
    },
  );

  it('knows that it won when the reply to a link is lost, as on NFS', async () => {
    const disk = new Disk();
    const link = disk.link.bind(disk);
    disk.link = (from, to) => link(from, to).then(() => link(from, to));
    const storage = new FileStorage('/run', disk);
    expect(await storage.putIfAbsent('a', bytes('1'))).toBe(true);
    expect(await storage.putIfAbsent('a', bytes('1'))).toBe(false);
  });

  it.each([
    ['its folder', (disk: Disk) => disk.rmdir('/run/a')],
    [
      'its temporary file',
      async (disk: Disk) => disk.unlink(`/run/${(await disk.readdir('/run'))[0].name}`),
    ],
  ])('writes again when another process removes %s at the last moment', async (_, remove) => {
    const disk = new Disk();
    let links = 0;
    disk.before = (call) => call === 'link' && links++ === 0 && remove(disk);
    const storage = new FileStorage('/run', disk);
    expect(await storage.putIfAbsent('a/b', bytes('1'))).toBe(true);
    expect([links, await contents(storage)]).toEqual([2, { 'a/b': '1' }]);
  });

  it.each(['/runs/first', '/runs/first/a/b'])(
    'writes again when Node calls a folder that vanished on the way to %s a file',
    async (folder) => {
      const disk = new Disk();
      let tries = 0;
      disk.before = (call, path) =>
        call === 'mkdir' &&
        path === folder &&
        tries++ === 0 &&
        Promise.reject(systemError('ENOTDIR', call));
      const storage = new FileStorage('/runs/first', disk);
      expect(await storage.putIfAbsent('a/b/c', bytes('1'))).toBe(true);
      expect(await contents(storage)).toEqual({ 'a/b/c': '1' });
    },
  );
});
