import { readdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { openStorage } from '../../lib/storage/index.js';
import { newFolder } from '../folders.js';
import { bytes, contents, failure } from './storage-suite.js';

describe('openStorage', () => {
  it('gives one URL for every way to name a folder', async () => {
    const path = join(newFolder(), 'run:1 ?#%20');
    const url = pathToFileURL(path);
    for (const location of [
      path,
      `${path}/`,
      relative('.', path),
      url,
      url.href,
      `file:${url.pathname}`,
    ]) {
      expect((await openStorage(location)).url).toBe(url.href);
    }
  });

  it('gives a new storage for memory:, and the same one for a name', async () => {
    for (const url of ['memory:', 'memory:one'])
      await (await openStorage(url)).put('a', bytes('1'));
    expect(await contents(await openStorage('memory:'))).toEqual({});
    expect(await contents(await openStorage('memory:one'))).toEqual({ a: '1' });
  });

  it('refuses a file, which would read as an empty storage', async () => {
    const file = join(newFolder(), 'file');
    writeFileSync(file, '');
    for (const path of [file, join(file, 'run')]) {
      await expect(openStorage(path)).rejects.toMatchObject(
        failure('INVALID_ARGUMENT', /found a file/),
      );
    }
  });

  it.each([
    undefined,
    '',
    'a\0b',
    'https://me:hush@example.invalid/run',
    'gs:/bucket/hush',
    'file://me:hush@host/run',
    'file:',
    'file://',
    'file://localhost',
    'file:runs/7',
    'FILE:./runs/7',
    'file:///runs/7#hush',
    'file:///runs/7?hush',
    'debug:logs?storage=file:runs/7',
    's3://me:hush@bucket/run',
    's3://me:hush/hush@bucket/run',
    's3://bucket?key=hush',
    's3:/bucket/run',
    's3://',
    'debug:logs',
    'debug:logs?storage=s3://me:hush@bucket',
  ])('refuses the location %j, and shows no password', async (location) => {
    const error = await openStorage(location as string).catch((error) => error);
    expect(error).toMatchObject(failure('INVALID_ARGUMENT'));
    expect(inspect(error)).not.toContain('hush');
  });

  it('refuses a prefix that leaves its bucket, and an unknown option', async () => {
    await expect(openStorage('s3://bucket/../other')).rejects.toMatchObject(failure('INVALID_KEY'));
    const opening = openStorage('memory:', { region: 'x' } as never);
    await expect(opening).rejects.toMatchObject(failure('INVALID_ARGUMENT', /"region"/));
  });

  it('creates nothing for a debug: URL, nor to read its log', async () => {
    const folder = newFolder();
    const storage = await openStorage(`debug:${folder}/log?storage=${folder}/run`);
    expect([await storage.length(), (await storage.counts()).get]).toEqual([0, {}]);
    expect(readdirSync(folder)).toEqual([]);
  });
});
