import { renameSync } from 'node:fs';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import { csv, jsonl, parquet } from '../../../lib/data/index.js';
import { expectRefusal, fileOf, fingerprint, folderOf, rowsOf } from './reading.js';
import { collectWarnings } from './warnings.js';

const warnings = collectWarnings();
const asParquet = (name, value) =>
  new Uint8Array(parquetWriteBuffer({ columnData: [{ name, data: [value] }] }));

describe.each([
  ['parquet', parquet, asParquet],
  ['csv', csv, (name, value) => `${name}\n${value}\n`],
  ['jsonl', jsonl, (name, value) => JSON.stringify({ [name]: value })],
])('folders named key=value, read by %s', (_, source, write) => {
  const tableOf = (...folders: string[]) =>
    folderOf({
      _SUCCESS: '',
      ...Object.fromEntries(folders.map((name, i) => [`${name}/p=0`, write('text', `row ${i}`)])),
    });

  it('become columns of strings, as Hive escapes them', async () => {
    const table = tableOf(
      'lang=a%2Fb%C3%A9 100%/day=007',
      'lang=en/day=__HIVE_DEFAULT_PARTITION__',
    );
    expect(await rowsOf(source(`${table}/**`, { hive: true }))).toEqual([
      { text: 'row 0', lang: 'a/bé 100%', day: '007' },
      { text: 'row 1', lang: 'en', day: null },
    ]);
    expect(await rowsOf(source(`${table}/lang=en/*/*`, { hive: true }))).toEqual([
      { text: 'row 1', lang: 'en', day: null },
    ]);
    expect(warnings).toEqual([]);
  });

  it('get one warning below a wildcard, until the option is set', async () => {
    const table = tableOf('lang=de', 'lang=en');
    await rowsOf(source(`${table}/lang=en/*`));
    await rowsOf(source(`${table}/*/*`, { hive: false }));
    expect(warnings).toEqual([]);
    expect(await rowsOf(source(`${table}/*/*`))).toEqual([{ text: 'row 0' }, { text: 'row 1' }]);
    expect(warnings).toEqual([expect.stringMatching(/^HIVE_FOLDERS.*"lang".*hive: true/)]);
  });

  it('leave a column that the file has itself', async () => {
    const table = folderOf({ 'lang=en/a': write('lang', 'en-GB') });
    expect(await rowsOf(source(`${table}/*/*`, { hive: true }))).toEqual([{ lang: 'en-GB' }]);
  });

  it('are in the fingerprint only with the option', async () => {
    const table = tableOf('lang=de');
    const prints = () =>
      Promise.all(
        [undefined, false, true].map((hive) => fingerprint(source(`${table}/*/*`, { hive }))),
      );
    const [unset, off, on] = await prints();
    expect(off).toEqual(unset);
    renameSync(`${table}/lang=de`, `${table}/lang=fr`);
    expect(await prints()).toEqual([unset, off, expect.not.objectContaining(on)]);
  });

  it('are refused if two give one column different values', async () => {
    const files = `${tableOf('lang=de/lang=en')}/**`;
    await expectRefusal(source(files, { hive: true }), 'AMBIGUOUS_FILE', /two folders.*"lang"/);
  });
});

describe('a table from Spark', () => {
  it('has the columns of its folders among those to choose from', async () => {
    const files = `${folderOf({ 'a=1/b=2/p': asParquet('text', 'x') })}/**`;
    const chosen = async (...columns) =>
      Object.entries((await rowsOf(parquet(files, { hive: true, columns })))[0]);
    expect(await chosen('b', 'text')).toEqual([['b', '2'], ['text', 'x']]); // prettier-ignore
    expect(await chosen('a')).toEqual([['a', '1']]);
    await expect(chosen('c')).rejects.toThrow(/no column "c".*"text", "a", "b"/);
  });

  it('has no columns added to a JSON row that is no object', async () => {
    const files = `${folderOf({ 'a=1/p': '"text"' })}/**`;
    await expectRefusal(jsonl(files, { hive: true }), 'BROKEN_ROW', /is no object/);
  });

  it('is not a pointer that Git LFS has left', async () => {
    const pointer = 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n';
    await expectRefusal(parquet(fileOf(pointer)), 'UNREADABLE_FILE', /git lfs pull/);
  });
});
