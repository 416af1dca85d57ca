import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { expectRefusal, expectSameRows, fileOf, fingerprint, read } from './reading.js';
import { rowsOf, sharesOf } from './reading.js';
import { collectWarnings } from './warnings.js';

const warnings = collectWarnings();
const escape = '\\';

/** Spark quotes a field only if it must, and escapes only in quotes. */
const asSpark = (field: string) =>
  /[",\n]|^\s*$/.test(field) ? `"${field.replace(/["\\]/g, '\\$&')}"` : field;
const fields = fc.string({ unit: fc.constantFrom('a', 'é', '"', '\\', ',', '\n', ';', ' ') });
const sparkFile = (texts: string[]) =>
  fileOf(`id,text\n${texts.map((text, id) => `${id},${asSpark(text)}\n`).join('')}`);
const rowsFor = (texts: string[]) => texts.map((text, id) => ({ id: String(id), text }));

describe('csv with escaped quotes', () => {
  it('reads what Spark writes', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(fields), async (texts) => {
        expect(await rowsOf(csv(sparkFile(texts), { escape }))).toEqual(rowsFor(texts));
      }),
      { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 4) },
    );
  });

  it('is cut between rows only, and resumes', async () => {
    const texts = fc.sample(fields, 300).map((text) => text.repeat(600));
    const source = csv(sparkFile(texts), { escape });
    expectSameRows((await sharesOf(source, 23)).flat(), rowsFor(texts));
    const { state } = await read(source, { limit: 150 });
    expectSameRows(await rowsOf(source, { state }), rowsFor(texts).slice(150));
  });

  it.each([
    ['in the header', '"a \\"b\\", c",d\n1,2\n', { 'a "b", c': '1', d: '2' }],
    ['after a space', 'a, b\n1, "x\\",y"\n', { a: '1', b: 'x",y' }],
    ['beside doubled ones', 'a,b\n1,"x""\\""\n', { a: '1', b: 'x""' }],
    ['and keeps other backslashes', 'a,b\nC:\\\\x\\,"\\n"\n', { a: 'C:\\\\x\\', b: '\\n' }],
  ])('takes them %s', async (_, content, row) => {
    expect(await rowsOf(csv(fileOf(content), { escape }))).toEqual([row]);
  });

  it.each([
    'id,text\n1,"say \\"hi\\", twice"\n',
    'id,text\n1,"15\\", or more"\n2,b\n',
    'id,text\n1,"15\\""\n2,b\n',
    '"the \\"id\\"",text\n1,a\n',
  ])('names the option for %j', async (content) => {
    await expect(read(csv(fileOf(content)))).rejects.toThrow(/option escape to '\\\\'/);
  });

  it('has the option in its fingerprint only when it is set', async () => {
    const file = fileOf('a\n1\n');
    expect(await fingerprint(csv(file))).not.toHaveProperty('escape');
    expect(await fingerprint(csv(file, { escape }))).toHaveProperty('escape');
  });

  it('refuses an escape that could not work', async () => {
    for (const options of [{ escape: '' }, { escape: ',' }, { escape, quotes: false }]) {
      expect(() => csv('a.csv', options)).toThrow(/escape/);
    }
    const source = csv(fileOf('a\n1\n'), { escape, encoding: 'shift_jis' });
    await expectRefusal(source, 'AMBIGUOUS_FILE', /Convert it to UTF-8/);
  });
});

describe('csv with stray quotes', () => {
  const reviews = 'text\tlabel\n"Never again\t0\nfine\t1\na screen of 15"\t1\n';

  it.each(['\t', '|', ','])('warns once of rows of %j that they join', async (delimiter) => {
    const file = fileOf(reviews.replaceAll('\t', delimiter));
    expect(await rowsOf(csv(file, { quotes: false }))).toHaveLength(3);
    expect(await rowsOf(csv(file, { quotes: true }))).toHaveLength(1);
    expect(warnings).toEqual([]);
    expect(await rowsOf(csv(file))).toHaveLength(1);
    await rowsOf(csv(file));
    expect(warnings).toEqual([expect.stringMatching(/^ROWS_JOINED.*3 lines.*quotes: false/)]);
  });

  it.each([
    'text\tlabel\n"one\ntwo"\t1\n',
    'id,text\n1,"Dear Ann\nYes, we can\nRegards, Bo"\n',
    'id,text\n1,"Total\n1,000"\n',
  ])('does not warn of the field in %j', async (content) => {
    expect(await rowsOf(csv(fileOf(content)))).toHaveLength(1);
    expect(warnings).toEqual([]);
  });

  it('gives up on a quote in the header at 4 MiB, though a later one would close it', async () => {
    const file = fileOf(`id,"text\n${'1,a line of a table\n'.repeat(300_000)}"\n`);
    await expectRefusal(csv(file), 'AMBIGUOUS_FILE', /never closed.*4 MiB/);
  });
});
