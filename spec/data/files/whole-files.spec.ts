import { renameSync, truncateSync } from 'node:fs';
import { relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { wholeFiles } from '../../../lib/data/files/formats/whole-files.js';
import { expectRefusal, fileOf, fingerprint, folderOf, read, rowsOf, sharesOf } from './reading.js';

const names = Array.from({ length: 12 }, (_, i) => `${i % 3}/${i}.txt`).sort();
const tree = folderOf(Object.fromEntries(names.map((name) => [name, name])));
const textsOf = (rows) => rows.map(({ bytes }) => new TextDecoder().decode(bytes));

describe('wholeFiles', () => {
  it('gives the bytes as they are stored, under the path as the pattern spells it', async () => {
    const packed = new Uint8Array(gzipSync('text'));
    const folder = relative('.', folderOf({ 'a/é.gz': packed, 'b/empty': '' }));
    expect(await rowsOf(wholeFiles(`${folder}/**`))).toStrictEqual([
      { path: `${folder}/a/é.gz`, bytes: packed },
      { path: `${folder}/b/empty`, bytes: new Uint8Array() },
    ]);
  });

  it.each([1, 5, 20])('gives each file once over %i partitions', async (partitions) => {
    const shares = await sharesOf(wholeFiles(`${tree}/**`), partitions, { shuffle: true });
    expect(textsOf(shares.flat()).sort()).toEqual(names);
    expect(textsOf(shares.flat())).not.toEqual(names);
  });

  it('resumes after any file', async () => {
    const source = wholeFiles(`${tree}/**`);
    const share = { partition: 1, partitions: 2, shuffle: true };
    const all = await rowsOf(source, share);
    for (let limit = 0; limit <= all.length; limit++) {
      const { rows, state } = await read(source, { ...share, limit });
      expect([...rows, ...(await rowsOf(source, { ...share, state }))]).toEqual(all);
    }
  });

  it('takes a file under another name for other data', async () => {
    const folder = folderOf({ 'cat/a': 'image' });
    const before = await fingerprint(wholeFiles(`${folder}/**`));
    renameSync(`${folder}/cat`, `${folder}/dog`);
    expect(await fingerprint(wholeFiles(`${folder}/**`))).not.toEqual(before);
  });

  it('refuses a pointer that Git LFS has left, and a file of over 1 GiB', async () => {
    const file = fileOf('version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n');
    await expectRefusal(wholeFiles(file), 'UNREADABLE_FILE', /git lfs pull/);
    truncateSync(file, 2 ** 30 + 1);
    await expectRefusal(wholeFiles(file), 'ROW_TOO_LARGE', /1 GiB/);
  });
});
