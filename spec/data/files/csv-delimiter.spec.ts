import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { csv, type CsvOptions } from '../../../lib/data/files/formats/csv/csv.js';
import { range } from '../read.js';
import { expectRefusal, fileOf, read, rowsOf } from './reading.js';

const lines = (line: (i: number) => string, count = 100) =>
  `${range(count).map(line).join('\n')}\n`;
const rowsIn = (content: string, options?: CsvOptions) => rowsOf(csv(fileOf(content), options));
const NO_HEADER = { header: false };

describe('the delimiter of a CSV file', () => {
  it.each<[string, string, CsvOptions, object]>([
    ['id,"City, State"\n', '0,"Austin, TX"', {}, { id: '0', 'City, State': 'Austin, TX' }],
    ['"id"," name"\n', '0, Ann', {}, { id: '0', name: ' Ann' }],
    ['id, a,"b, c"\n', '0, x,"y, z"', {}, { id: '0', a: 'x', 'b, c': 'y, z' }],
    ['', '0,"a|b|c"', NO_HEADER, { 0: '0', 1: 'a|b|c' }],
    ['', '0,"[0.1, 0.2]"', NO_HEADER, { 0: '0', 1: '[0.1, 0.2]' }],
    ['', '0;"a,b,c"', NO_HEADER, { 0: '0', 1: 'a,b,c' }],
    ['', '0, Ann', NO_HEADER, { 0: '0', 1: 'Ann' }],
    ['id\tjson\n', '0\t{"a":1,"b":2}', {}, { id: '0', json: '{"a":1,"b":2}' }],
    ['user id\ttags\n', '0\t{a,"b c"}', {}, { 'user id': '0', tags: '{a,"b c"}' }],
    ['id\ttext\n', '0\tHe said, "no"', {}, { id: '0', text: 'He said, "no"' }],
    ['id,size\n', '0,5" by 3"', {}, { id: '0', size: '5" by 3"' }],
    ['Tag;Betrag in EUR\n', '1.2.;0,50;', {}, { Tag: '1.2.', 'Betrag in EUR': '0,50' }],
    ['Tag;Betrag in EUR;\n', '1.2.;0,50', {}, { Tag: '1.2.', 'Betrag in EUR': '0,50' }],
    ['film id,genres\n', '0,Action|Drama,', {}, { 'film id': '0', genres: 'Action|Drama' }],
    ['ip,agent\n', '::1,Moz (X11; Linux),', {}, { ip: '::1', agent: 'Moz (X11; Linux)' }],
    ['Staff list\n\nid;name\n', '0;Lee;', {}, { id: '0', name: 'Lee' }],
    ['Umsätze, März\n\nTag;Betrag\n', '1.2.;0,50', {}, { Tag: '1.2.', Betrag: '0,50' }],
    ['Umsätze, März\nTag;Betrag\n', '1.2.;0,50', {}, { Tag: '1.2.', Betrag: '0,50' }],
    ['Staff, March\n\nid\tname\n', '0\tLee, Ann', {}, { id: '0', name: 'Lee, Ann' }],
    ['film id,genres\n\n', '0,Action|Drama,', {}, { 'film id': '0', genres: 'Action|Drama' }],
    ['name;city\n\n', 'Lee, Ann;Bonn', {}, { name: 'Lee, Ann', city: 'Bonn' }],
    ['id, genres\n', '0, Action|Drama', {}, { id: '0', genres: 'Action|Drama' }],
    ['id,"tags, all"\n\n', '0,a|b', {}, { id: '0', 'tags, all': 'a|b' }],
    ['Staff list\nid;name\n', '0;Lee,Ann', {}, { id: '0', name: 'Lee,Ann' }],
  ])('is found below %j in rows like %j', async (head, line, options, row) => {
    expect(await rowsIn(head + lines(() => line), options)).toEqual(Array(100).fill(row));
  });

  it('is not taken from inside quotes because a row is broken', async () => {
    const file = fileOf(lines((i) => (i === 5 ? '0,1,"a|b|c"' : '0,"a|b|c"')));
    const { rows } = await read(csv(file, { header: false, onError: 'skip' }));
    expect(rows).toEqual(Array(99).fill({ 0: '0', 1: 'a|b|c' }));
  });

  it.each(['Smith, "Bud"', '5" x\t3", y'])('is not settled by the quotes in %j', async (rare) => {
    const usual = rare.replaceAll('"', '');
    const file = fileOf(lines((i) => `${i}\t${i === 7 ? rare : usual}`));
    await expectRefusal(csv(file, NO_HEADER), 'AMBIGUOUS_FILE', /option delimiter/);
  });

  it('is found though another would leave a quote open for good', async () => {
    const content = `1,"red;green;"\n${lines(() => `2,${'x'.repeat(1000)}`, 5000)}`;
    expect(await rowsIn(content, { header: false, maxRowBytes: 2000 })).toHaveLength(5001);
  });

  it('is not taken from Markdown tables in its cells', async () => {
    const table = `| city | people |\n|---|---|\n${lines((i) => `| town number ${i} | 1000 |`, 60)}`;
    const rows = await rowsIn(`id,table\n${lines((i) => `${i},"${table.trim()}"`)}`);
    expect(rows).toEqual(range(100).map((i) => ({ id: `${i}`, table: table.trim() })));
  });

  it('does not take in a space because the first row of data has one', async () => {
    const rows = await rowsIn('0, the\n1,ory\n2, of\n', NO_HEADER);
    expect(rows.map((row) => row[1])).toEqual([' the', 'ory', ' of']);
  });

  it.each([
    ['', 'doc0\t0.1,0.2,0.3', '\t'],
    ['', '0,5;2,25;3,75', ';'],
    ['Länge, cm;Breite, cm\n', '0,5;2,25', ';'],
  ])('is asked for below %j in rows like %j', async (head, line, delimiter) => {
    const [content, header] = [head + lines(() => line), head !== ''];
    await expectRefusal(csv(fileOf(content), { header }), 'AMBIGUOUS_FILE', /option delimiter/);
    const fields = line.split(delimiter);
    for (const settled of [{ delimiter }, { names: fields.map((_, i) => `c${i}`) }]) {
      const rows = await rowsIn(content, { header, ...settled });
      expect(rows.map(Object.values)).toEqual(Array(100).fill(fields));
    }
  });

  it('is asked for though the rows end in it and the header does not', async () => {
    const content = `Länge, cm;Breite, cm\n${lines(() => '0,5;2,25;')}`;
    await expectRefusal(csv(fileOf(content)), 'AMBIGUOUS_FILE', /option delimiter/);
    const row = { 'Länge, cm': '0,5', 'Breite, cm': '2,25' };
    expect(await rowsIn(content, { delimiter: ';' })).toEqual(Array(100).fill(row));
  });

  describe.each([
    ['0,Film,a|b', '7,Film, The,a|b', ','],
    ['doc\tcat\t0.1,0.2,0.3,0.4', 'doc\t0.1,0.2,0.3,0.4', '\t'],
    ['0\thello, big, world', '7\t"Hi" she said, ok, go', '\t'],
    ['0;1,5,7', '1,5,7', ';'],
  ])('in rows like %j, of which one is %j', (usual, broken, delimiter) => {
    it.each([
      [7, 100],
      [0, 100],
      [2, 4],
    ])('is asked for if that is row %i of %i', async (at, count) => {
      const file = fileOf(lines((i) => (i === at ? broken : usual), count));
      await expectRefusal(csv(file, NO_HEADER), 'AMBIGUOUS_FILE', /option delimiter/);
      const fields = usual.split(delimiter);
      const names = fields.map((_, i) => `c${i}`);
      const { rows } = await read(csv(file, { header: false, names, onError: 'skip' }));
      expect(rows.map(Object.values)).toEqual(Array(count - 1).fill(fields));
    });
  });

  it.each(['', 'Sizes\n'])(
    'is asked for below %j and a header if a row is broken',
    async (title) => {
      const rows = lines((i) => (i === 7 ? '0,5;2,25;1' : '0,5;2,25'));
      const file = fileOf(`${title}Länge, cm;Breite, cm\n${rows}`);
      await expectRefusal(csv(file), 'AMBIGUOUS_FILE', /option delimiter/);
    },
  );

  it('is found if another fits only four rows in five', async () => {
    const genres = (i: number) => (i % 5 === 4 ? 'a' : 'a|b');
    const rows = await rowsIn(
      lines((i) => `${i},${genres(i)}`),
      NO_HEADER,
    );
    expect(rows).toEqual(range(100).map((i) => ({ 0: `${i}`, 1: genres(i) })));
  });

  it.each([
    [';', '\n'],
    ['\t', '\n'],
    [';', ''],
  ])(
    'is asked for if a comma fits a title and a table split at %j, %j apart',
    async (mark, gap) => {
      const content = `Sales, 2024\n${gap}id${mark}price, EUR\n${lines(() => `0${mark}2,5`)}`;
      await expectRefusal(csv(fileOf(content)), 'AMBIGUOUS_FILE', /option delimiter/);
      const row = { id: '0', 'price, EUR': '2,5' };
      expect(await rowsIn(content, { delimiter: mark })).toEqual(Array(100).fill(row));
    },
  );

  it.each(['\nid;price, EUR\n0;2,5\n1;3,5\n', 'id;price, EUR;n\n0;2,5;1\n1;3,5;1\n'])(
    'is asked for if a comma fits a title of words and %j',
    async (table) => {
      const file = fileOf(`Sales, March\n${table}`);
      await expectRefusal(csv(file), 'AMBIGUOUS_FILE', /option delimiter/);
    },
  );

  it('is not taken from notes below the table', async () => {
    const content = `id,name\n${lines(() => '0,Ann', 20)}\nSource: a; b\nNote: c; d\n`;
    const { rows } = await read(csv(fileOf(content), { onError: 'skip' }));
    expect(rows).toEqual(Array(20).fill({ id: '0', name: 'Ann' }));
  });
});

describe('a file that follows RFC 4180', () => {
  const unit = fc.constantFrom(...'ab1,;|\t "\n\r', ', ', '; ', '\r\n');
  const cell = fc.string({ unit, maxLength: 6 });
  /** Real columns repeat their shape, which is what makes a wrong delimiter fit. */
  const column = fc.record({
    shapes: fc.array(cell, { minLength: 1, maxLength: 3 }),
    name: fc.option(cell),
    alwaysQuoted: fc.boolean(),
  });
  const tables = fc.record({
    columns: fc.array(column, { minLength: 2, maxLength: 4 }),
    length: fc.integer({ min: 1, max: 80 }),
    header: fc.boolean(),
    newline: fc.constantFrom('\r\n', '\n'),
    isEnded: fc.boolean(),
  });

  it('gives its rows, or seldom asks for its delimiter', async () => {
    const outcomes = { read: 0, refused: 0 };
    const property = fc.asyncProperty(tables, async (table) => {
      const { columns, length, header, newline, isEnded } = table;
      const names = columns.map(({ name, shapes }, i) => `${name ?? shapes[0]}c${i}`);
      const values = range(length).map((i) =>
        columns.map(({ shapes }) => shapes[i % shapes.length]),
      );
      const written = (header ? [names, ...values] : values).map((row) =>
        row.map((text, i) =>
          columns[i].alwaysQuoted || /[",\r\n]/.test(text)
            ? `"${text.replaceAll('"', '""')}"`
            : text,
        ),
      );
      // A space after each comma is dropped on purpose.
      const isSpaced = ([, ...rest]: string[]) =>
        rest.every((text) => /^[ "]/.test(text)) && rest.some((text) => text.startsWith(' '));
      const telling = header ? written.slice(0, 1) : written.slice(0, 64);
      fc.pre(telling.filter(isSpaced).length < 0.9 * telling.length);

      const content = written.join(newline) + (isEnded ? newline : '');
      const found = await rowsIn(content, { header, keepEmpty: true }).catch((error) => error);
      if (found instanceof Error) {
        const message = expect.stringMatching(/option delimiter/);
        expect(found).toMatchObject({ code: 'AMBIGUOUS_FILE', message });
        outcomes.refused++;
        return;
      }
      const keys = names.map((name, i) => (header ? name.trim() : `${i}`));
      expect(found.map(Object.entries)).toEqual(
        values.map((row) => row.map((text, i) => [keys[i], text])),
      );
      outcomes.read++;
    });
    await fc.assert(property);
    expect(outcomes.refused).toBeLessThan(outcomes.read / 20);
  });

  it('may start with a row of empty fields', async () => {
    expect(await rowsIn(',\na,b\n', { header: false, keepEmpty: true })).toEqual([
      { 0: '', 1: '' },
      { 0: 'a', 1: 'b' },
    ]);
  });
});
