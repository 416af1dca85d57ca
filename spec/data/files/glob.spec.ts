import { renameSync, symlinkSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { matchGlob } from '../../../lib/data/files/locate/glob.js';
import { KeyTree } from '../../../lib/data/files/locate/key-tree.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { range } from '../read.js';
import { expectRefusal, folderOf, rowsOf } from './reading.js';

const named = (...names: string[]) =>
  folderOf(Object.fromEntries(names.map((name) => [name, name])));

function onDisk(names: string[], glob: string): Promise<string[]> {
  return rowsOf(text(`${named(...names)}/${glob}`));
}

async function inBucket(keys: string[], glob: string): Promise<string[]> {
  const tree = new KeyTree(
    keys.map((key) => ({ key })),
    String,
  );
  return (await matchGlob(tree, glob)).flatMap((path) => tree.at(path)).map(({ key }) => key);
}

describe.each([
  ['on a disk', onDisk],
  ['in a bucket', inBucket],
])('a glob %s', (_, matches) => {
  const parts = range(32).map((i) => `part-${i}.txt`);
  const padded = range(32).map((i) => `s-${String(i).padStart(3, '0')}.txt`);

  it.each([
    ['part-{0..31}.txt', parts],
    ['part-{8..11}.txt', parts.slice(8, 12)],
    ['part-{20..0..10}.txt', [parts[20], parts[10], parts[0]]],
    ['s-{000..031}.txt', padded],
    ['s-0{09..10}.*', padded.slice(9, 11)],
    [`{${parts.join()}}`, parts],
  ])('reads the shards %s in the order written', async (glob, expected) => {
    expect(await matches([...parts, ...padded], glob)).toEqual(expected);
  });

  it.each([
    ['*/report (1).txt', ['p/report (1).txt'], ['p/report 1.txt']],
    ['*(1).txt', ['a(1).txt'], ['1.txt']],
    ['*/a|b+.txt', ['p/a|b+.txt'], ['p/a', 'p/b.txt']],
    ['!*', ['!a'], ['b']],
    ['#*', ['#a'], ['b']],
    ['x[!a].txt', ['xb.txt'], ['xa.txt']],
    ['*/[[]1].txt', ['p/[1].txt'], ['p/1.txt']],
    ['{b,a/in}/*.txt', ['b/1.txt', 'b/2.txt', 'a/in/1.txt'], ['a/1.txt', 'c/1.txt']],
    ['d/{,in}/*.txt', ['d/1.txt', 'd/in/1.txt'], ['1.txt']],
    ['{1..2}.txt', ['1.TXT', '2.txt'], ['3.txt']],
    ['{a,b}/{1,2}.txt', ['{a,b}/1.txt', '{a,b}/2.txt'], ['a/1.txt']],
    ['{a [1],b}/*', ['a [1]/x', 'b/x'], ['a 1/x']],
    ['d/**', ['d/a', 'd/in/most/b'], ['d/.git/a', 'd/.a', 'e/a']],
    ['*/**/in/*.txt', ['a/b/c/in/1.txt', 'a/in/1.txt'], ['in/1.txt', 'a/in/b/1.txt']],
    ['*.{tsv,csv,txt}', ['a.CSV', 'b.tsv', 'c.csv'], ['a.json']],
    ['{b,a}/*.{x,x.gz}', ['b/1.x.gz', 'a/1.x'], ['a/1.gz']],
    ['*.[ct]sv', ['B.CSV', 'a.csv', 'c.Tsv'], ['d.psv']],
    ['*.[A-C]sv.gz', ['a.csv.GZ', 'b.CSV.gz'], ['c.tsv.gz']],
    ['*.[!t]sv', ['a.CSV'], ['b.TSV', 'c.tsv']],
    ['*.csv-[[:digit:]]', ['a.CSV-1'], ['a.csv-d']],
    ['[.a]b*.x', ['ab.X'], ['Ab.x', 'aB.x']],
    ['v1.0 a*.x', ['v1.0 a.X'], ['v1.0 A.x']],
    ['*/./a', ['d/a'], ['a']],
  ])('%s finds %j and not %j', async (glob, wanted, others) => {
    expect(await matches([...others, ...wanted], glob)).toEqual(wanted);
  });

  it.each([
    ['part-{0..32}.txt', /part-32\.txt", one of the 33 names/],
    ['{part,prat}-*.{txt,md}', /prat-\*\.\{txt,md\}", one of the 2 names/],
    ['{part,prat}-*.txt', /prat-\*\.txt", one of the 2 names/],
  ])('is refused when an entry of %s matches nothing', async (glob, message) => {
    const refusal = { code: 'NO_FILES', message: expect.stringMatching(message) };
    await expect(matches(parts, glob)).rejects.toMatchObject(refusal);
  });

  it.each(['{0..99999999999}', `${'long'.repeat(20)}{0..999}{0..999}`])(
    'is refused when %s makes too many names',
    async (glob) => {
      const refusal = { code: 'INVALID_ARGUMENT', message: expect.stringMatching(/over 100000/) };
      await expect(matches(parts, glob)).rejects.toMatchObject(refusal);
    },
  );
});

describe('a glob', () => {
  it('may leave its folder inside braces', async () => {
    const names = ['g/c/1.txt', 'g/p/2023/2.txt', 'g/p/2024/3.txt', 'g/other/4.txt'];
    expect(await onDisk(names, 'g/{../g/c,p/2023}/*.txt')).toEqual(names.slice(0, 2));
    expect(await onDisk(names, 'g/p/{../../g/c,2023}/*.txt')).toEqual(names.slice(0, 2));
  });

  it('starts from the working directory of its making, unless an entry is absolute', async () => {
    const cwd = vi.spyOn(process, 'cwd').mockReturnValue(`${named('{1,2}/in/a')}/{1,2}`);
    onTestFinished(() => cwd.mockRestore());
    const source = text(`{${named('b')},in}/*`);
    cwd.mockRestore();
    expect(await rowsOf(source)).toEqual(['b', '{1,2}/in/a']);
  });

  it('follows a link to a folder whose name starts like that of another', async () => {
    const folder = named('data/0', 'mnt/corpus/1', 'mnt/corpus-extra/2', 'mnt/other/3');
    symlinkSync(`${folder}/mnt/corpus`, `${folder}/data/corpus`);
    symlinkSync(`${folder}/mnt/corpus-extra`, `${folder}/mnt/corpus/extra`);
    symlinkSync(`${folder}/mnt/other`, `${folder}/mnt/corpus/other`);
    expect(await rowsOf(text(`${folder}/data/**/*`))).toEqual([
      'data/0',
      'mnt/corpus/1',
      'mnt/corpus-extra/2',
      'mnt/other/3',
    ]);
  });

  it('ends where links go round in a circle', async () => {
    const folder = named('a/1', 'b/2');
    symlinkSync('.', `${folder}/a/self`);
    symlinkSync('../b', `${folder}/a/to-b`);
    symlinkSync('../a', `${folder}/b/to-a`);
    expect(await rowsOf(text(`${folder}/a/**`))).toEqual(['a/1', 'b/2']);
    expect(await rowsOf(text(`${folder}/*/self/?`))).toEqual(['a/1']);
  });

  // A link to itself fails as a forbidden one does, but for root too.
  it.each([
    ['leads nowhere', '../unmounted/two', /d\/two".*ENOENT.*link.*narrow the glob/],
    ['cannot be followed', 'two', /d\/two".*ELOOP.*link.*narrow the glob/],
  ])('is refused only if it would look behind a link that %s', async (_, target, message) => {
    const folder = named('d/a.txt', 'd/one/a.txt');
    symlinkSync(target, `${folder}/d/two`);
    symlinkSync(target, `${folder}/d/one/.lock`);
    for (const glob of ['d/**/*.txt', 'd/*/a.txt', 'd/*']) {
      await expectRefusal(text(`${folder}/${glob}`), 'UNREADABLE_FILE', message);
    }
    expect(await rowsOf(text(`${folder}/d/*.txt`))).toEqual(['d/a.txt']);
    expect(await rowsOf(text(`${folder}/d/o*/**`))).toEqual(['d/one/a.txt']);
  });

  it.each([
    ['folder', 'd/old/a.txt', ['d/**/*.txt', 'd/*/a.txt']],
    ['file', 'd/old', ['d/*', 'd/**']],
  ])('is refused only if it needs a %s whose name is not UTF-8', async (_, path, globs) => {
    const folder = named(path, 'd/a.txt', 'd/bonn/a.txt', 'd/b\ufffd/a.txt');
    const name = Buffer.concat([Buffer.from(folder), Buffer.from('/d/münchen', 'latin1')]);
    renameSync(`${folder}/d/old`, name);
    for (const glob of globs) {
      await expectRefusal(text(`${folder}/${glob}`), 'UNREADABLE_FILE', /m.nchen".*UTF-8.*Rename/);
    }
    expect(await rowsOf(text(`${folder}/d/*.txt`))).toEqual(['d/a.txt']);
    expect(await rowsOf(text(`${folder}/d/b*/*`))).toEqual(['d/bonn/a.txt', 'd/b\ufffd/a.txt']);
  });

  it('finds keys that have a doubled slash', async () => {
    expect(await inBucket(['d//a', 'd/a', 'd/b'], 'd/*')).toEqual(['d//a', 'd/a', 'd/b']);
  });
});
