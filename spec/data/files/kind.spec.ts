import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { toPatterns } from '../../../lib/data/files/locate/pattern.js';
import { findFileSet } from '../../../lib/data/files/read/file-set.js';
import { expectRefusal, fileOf, folderOf, rowsOf } from './reading.js';
import { storedFrame } from './zstd-frames.js';

const bytes = (latin1: string) => Buffer.from(latin1, 'latin1');
const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 9\n`;

describe('a file of another kind', () => {
  it.each([
    ['Git LFS pointer', bytes(pointer)],
    ['Git LFS pointer', bytes(pointer.replaceAll('\n', '\r\n'))],
    ['git-annex pointer', bytes('/annex/objects/SHA256E-s9--00ff.csv\n')],
    ['tar archive', bytes(`${'a.txt'.padEnd(257, '\0')}ustar  \0`.padEnd(1024, '\0'))],
    ['tar archive', bytes(`${'a.txt'.padEnd(257, '\0')}ustar\x0000`.padEnd(1024, '\0'))],
    [
      'tar archive',
      bytes(
        'a.txt'.padEnd(100, '\0') +
          '0000644 0000000 0000000 00000000003 15114571412 '.replaceAll(' ', '\0') +
          '006120\0 '.padEnd(876, '\0'),
      ),
    ],
    ['Parquet', bytes('PAR1\x15\x04\x15')],
    ['zip archive', bytes('PK\x03\x04\x14\0')],
    ['xz', bytes('\xfd7zXZ\0\0')],
    ['bzip2', bytes('BZh91AY&SY')],
    ['LZ4', bytes('\x04\x22\x4d\x18\x64')],
    ['zlib', deflateSync(Array.from({ length: 500 }, (_, i) => i).join())],
    ['Arrow', bytes('ARROW1\0\0')],
    ['SQLite', bytes('SQLite format 3\0')],
    ['Excel', bytes('\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1')],
  ])('is named as %s, also when it is compressed', async (name, content) => {
    for (const packed of [content, gzipSync(content), storedFrame(content)]) {
      const file = fileOf(packed, 'train.csv');
      for (const source of [text, csv, jsonl]) {
        await expectRefusal(source(file, { onError: 'skip' }), 'UNREADABLE_FILE', RegExp(name));
      }
    }
  });

  it('is named when it is compressed twice', async () => {
    await expectRefusal(text(fileOf(gzipSync(gzipSync('a')))), 'UNREADABLE_FILE', /second time/);
  });

  it('is a web page only where rows are expected', async () => {
    const file = fileOf('\n<!DOCTYPE html>\n<p>Sign in</p>\n', 'train.csv');
    await expectRefusal(csv(file), 'UNREADABLE_FILE', /web page/);
    await expectRefusal(jsonl(file, { onError: 'skip' }), 'UNREADABLE_FILE', /web page/);
    expect(await rowsOf(text(file))).toHaveLength(2);
  });

  it.each([
    'PAR1,PAR2',
    'ORCID,name',
    'PK,value',
    'BZh9',
    'version 2',
    'Obj',
    'a'.repeat(257) + 'ustard',
  ])('is not seen in text that only starts like one: %#', async (line) =>
    expect(await rowsOf(text(fileOf(line)))).toEqual([line]),
  );
});

describe('a folder as Spark leaves it', () => {
  const left = ['_SUCCESS', '_metadata', '_committed_12', '_temporary/0/part-1', 'a=1_$folder$'];
  const table = () => folderOf(Object.fromEntries([...left, '_a', 'part-0'].map((n) => [n, n])));
  const namesIn = async (folder: string, glob: string) => {
    const { files } = await findFileSet(toPatterns('test', `${folder}/${glob}`));
    return files.map(({ path }) => path.slice(folder.length + 1));
  };

  it('has its markers and unfinished output left out, unless they are named', async () => {
    const folder = table();
    expect(await namesIn(folder, '**')).toEqual(['_a', 'part-0']);
    expect(await namesIn(folder, '_temporary/**')).toEqual(['_temporary/0/part-1']);
    expect(await namesIn(folder, '_SUCCESS')).toEqual(['_SUCCESS']);
    await expect(namesIn(folder, '_S*')).rejects.toMatchObject({ code: 'NO_FILES' });
  });

  it('gives text the rows that it always did, with a warning if a marker has some', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    expect(await rowsOf(text(`${folderOf({ _SUCCESS: '', 'part-0': 'a' })}/*`))).toEqual(['a']);
    expect(warn).not.toHaveBeenCalled();
    const folder = folderOf({ _committed_1: '{}', 'part-0': 'a' });
    expect(await rowsOf(text(`${folder}/*`))).toEqual(['{}', 'a']);
    expect(warn.mock.calls).toMatchObject([[/_committed_1/, { code: 'LEFTOVER_FILE' }]]);
    expect(await rowsOf(text(`${folder}/[!_]*`))).toEqual(['a']);
  });
});
