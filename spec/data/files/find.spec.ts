import { appendFileSync, cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { PLAN } from '../../../lib/data/plan.js';
import { expectRefusal, fileOf, fingerprint, folderOf, read, rowsOf } from './reading.js';

const named = (...names: string[]) =>
  folderOf(Object.fromEntries(names.map((name) => [name, name])));

describe('files', () => {
  it('match a glob in the order of their names, with the extension in any case', async () => {
    const folder = named('b.txt', 'a.TXT', 'Z.txt', 'in/c.txt', '.hidden.txt', 'd.csv');
    expect(await rowsOf(text(`${folder}/**/*.txt`))).toEqual([
      'Z.txt',
      'a.TXT',
      'b.txt',
      'in/c.txt',
    ]);
    expect(await rowsOf(text(`${folder}/[a-z].{txt,csv}`))).toEqual(['a.TXT', 'b.txt', 'd.csv']);
    expect(await rowsOf(text(`${folder}/[a-z].txt*`))).toEqual(['a.TXT', 'b.txt']);
  });

  it('come in the order of a list, and once each', async () => {
    const folder = named('a', 'b', 'c');
    expect(await rowsOf(text([pathToFileURL(`${folder}/c`), `${folder}/*`]))).toEqual([
      'c',
      'a',
      'b',
    ]);
  });

  it('may have brackets in their names and folders', async () => {
    const folder = named('x (copy) [2]/a[1].txt', 'x (copy) [2]/a1.txt');
    expect(await rowsOf(text(`${folder}/x (copy) [2]/a[1].txt`))).toEqual([
      'x (copy) [2]/a[1].txt',
    ]);
    expect(await rowsOf(text(`${folder}/x (copy) [2]/*.txt`))).toHaveLength(2);
  });

  it('are found through links', async () => {
    const folder = named('a.txt');
    symlinkSync(fileOf('linked'), join(folder, 'b.txt'));
    expect(await rowsOf(text(`${folder}/*.txt`))).toEqual(['a.txt', 'linked']);
  });

  it('are refused when a link leads nowhere', async () => {
    const folder = named('a.txt');
    symlinkSync(join(folder, 'gone'), join(folder, 'b.txt'));
    await expectRefusal(text(`${folder}/*.txt`), 'UNREADABLE_FILE', /b\.txt/);
  });

  it('are refused when any one pattern matches nothing', async () => {
    const folder = named('a');
    await expectRefusal(text([`${folder}/a`, `${folder}/*.txt`]), 'NO_FILES', /\*\.txt/);
    await expectRefusal(text(`${folder}/no/b`), 'NO_FILES', /no\/b/);
    await expectRefusal(text(folder), 'NO_FILES', /is a folder.*glob/);
  });

  it('are refused when they change while they are read', async () => {
    const file = fileOf('a\n');
    const plan = await text(file)[PLAN]();
    appendFileSync(file, 'b\n');
    await expect(read({ [PLAN]: () => plan })).rejects.toMatchObject({ code: 'WRONG_DATA' });
  });
});

describe('a fingerprint', () => {
  it('stays when files are copied and renamed, and when broken rows are now skipped', async () => {
    const [folder, copy] = [named('a', 'b'), folderOf({})];
    cpSync(`${folder}/a`, `${copy}/1`);
    cpSync(`${folder}/b`, `${copy}/2`);
    const moved = await fingerprint(text(`${copy}/*`, { onError: 'skip' }));
    expect(moved).toEqual(await fingerprint(text(`${folder}/*`)));
    expect(moved).toMatchInlineSnapshot(`
      {
        "bytes": 2,
        "content": "dff3b534906d8988",
        "files": 2,
        "keepBlank": false,
        "source": "text",
      }
    `);
  });

  it('differs with the files, their order, and options that decide what a row is', async () => {
    const folder = named('a', 'b');
    const [a, b] = [`${folder}/a`, `${folder}/b`];
    const sources = [
      text(a),
      text(b),
      text([a, b]),
      text([b, a]),
      text(a, { keepBlank: true }),
      csv(a),
      csv(a, { skipLines: 1 }),
    ];
    const prints = await Promise.all(sources.map(fingerprint));
    expect(new Set(prints.map((print) => JSON.stringify(print))).size).toBe(sources.length);
  });

  it.each([
    ['anywhere in a file of 3 MiB', 3 * 2 ** 20, 1_234_567],
    ['at the end of a larger one', 17 * 2 ** 20, 17 * 2 ** 20 - 1],
  ])('sees one byte changed %s', async (_, size, at) => {
    const file = fileOf(Buffer.alloc(size, 'row\n'));
    const before = await fingerprint(text(file));
    writeFileSync(file, readFileSync(file).fill('x', at, at + 1));
    expect(await fingerprint(text(file))).not.toEqual(before);
  });
});
