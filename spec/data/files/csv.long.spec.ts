import { describe, expect, it } from 'vitest';
import { csv, type CsvOptions } from '../../../lib/data/files/formats/csv/csv.js';
import { expectRefusal, expectSameRows, fileOf, read, rowsOf } from './reading.js';
import { collectWarnings } from './warnings.js';

const CLEAN = 'id,name\n007,"Zoë, ""Z""\nA"\n2,Bob\n';
const ROWS = [
  { id: '007', name: 'Zoë, "Z"\nA' },
  { id: '2', name: 'Bob' },
];
const separatedBy = (delimiter: string) => CLEAN.replace(/,(?! )/g, delimiter);
const endedBy = (end: string) => CLEAN.replace(/\n(?!A)/g, end);
const rowsIn = (content: string, options?: CsvOptions) => rowsOf(csv(fileOf(content), options));

const warnings = collectWarnings();

describe('csv', () => {
  it.each([
    ['nothing odd', CLEAN],
    ['a byte-order mark', `\ufeff${CLEAN.replace('id', '"id"')}`],
    ['UTF-16 and tabs', Buffer.from(`\ufeff${separatedBy('\t')}`, 'utf16le')],
    ['CRLF', endedBy('\r\n')],
    ['CR doubled before LF', endedBy('\r\r\n')],
    ['CR alone', endedBy('\r')],
    ['blank lines', `\n${endedBy('\n \n')}`],
    ['no final newline', CLEAN.trimEnd()],
    ['semicolons', separatedBy(';')],
    ['bars', separatedBy('|')],
    ['a space after each comma', separatedBy(', ')],
    ['a space after some commas', CLEAN.replace('id,', 'id, ').replace('2,', '2, ')],
    ['a space after a closing quote', CLEAN.replace('A"', 'A" ')],
    ['spaces around names', CLEAN.replace('id,name', ' id ,name ')],
    ['a line that names the separator', `sep=:\n${separatedBy(':')}`],
    ['a title', `Staff\n${CLEAN}`],
    ['a title and an empty line', `Staff list\n\n${CLEAN}`],
    ['a title with a comma', `Staff, by number\n\n${separatedBy(';')}`],
    ['a title that a spreadsheet padded', `Staff,\n,\n${CLEAN}`],
    ['an empty last column', endedBy(',\n')],
    ['rows of bare separators', `${CLEAN},\n,\n`],
  ])('reads a file with %s like a clean one', async (_, content) => {
    expect(await rowsOf(csv(fileOf(content, 'A.CSV')))).toEqual(ROWS);
  });

  it.each([
    ['name,\nann,x\nbob,y\n', /line 2, "ann,x".*skipLines.*: 1 /],
    ['film genres\nAction|Comedy\nDrama|Crime\n', /line 2, "Action\|Comedy"/],
    ['id,name\n1,a\n\nx,y,z\nq,r,s\n', /line 4, "x,y,z".*: 3 /],
  ])('warns once that what it leaves out of %j may be no title', async (content, message) => {
    const file = fileOf(content);
    await rowsOf(csv(file, { skipLines: 0, onError: 'skip' }));
    await rowsIn(`Staff\n${CLEAN}`);
    expect(warnings).toEqual([]);
    await rowsOf(csv(file));
    await rowsOf(csv(file));
    expect(warnings).toEqual([expect.stringMatching(message)]);
  });

  it.each([
    ['a;b\n1,5;2,5\n', [{ a: '1,5', b: '2,5' }]],
    [
      'a,b\n1,x;y;z\n2,u;v;w\n',
      [
        { a: '1', b: 'x;y;z' },
        { a: '2', b: 'u;v;w' },
      ],
    ],
    ['a\nx\n""\ny;z\n', [{ a: 'x' }, { a: '' }, { a: 'y;z' }]],
    ['a,b\n 1 , x\n', [{ a: ' 1 ', b: ' x' }]],
    [',a\n0,x\n', [{ '': '0', a: 'x' }]],
    ['Made:,today\nBy:,me\n\na,b,c\n1,2,3\n', [{ a: '1', b: '2', c: '3' }]],
    ['"a\rb",c\n1,2\n', [{ 'a\rb': '1', c: '2' }]],
    ['a\nx\n\ny;z\nw\n', [{ a: 'x' }, { a: 'y;z' }, { a: 'w' }]],
    ['a,b\n', []],
    ['', []],
  ])('finds the table in %j', async (content, rows) => {
    expect(await rowsIn(content)).toEqual(rows);
  });

  it.each<[string, RegExp, CsvOptions, object[]]>([
    [
      'a,a\n1,2\n',
      /duplicate column "a".*names/,
      { header: true, names: ['a', 'b'] },
      [{ a: '1', b: '2' }],
    ],
    ['a,b;c\n1,2;3\n', /option delimiter/, { delimiter: ';' }, [{ 'a,b': '1,2', c: '3' }]],
    [
      'Who,What,\na,b,c\n1,2,3\n',
      /fewer fields.*skipLines/,
      { skipLines: 1 },
      [{ a: '1', b: '2', c: '3' }],
    ],
    ['1,2\n', /option header/, { header: false }, [{ 0: '1', 1: '2' }]],
    ['1,2\n3,4\n', /option header/, { header: true }, [{ 1: '3', 2: '4' }]],
    ['tags\na;b\nc;d\n', /title.*skipLines/, { skipLines: 0 }, [{ tags: 'a;b' }, { tags: 'c;d' }]],
    ['Staff\na;b\nc;d\n', /title.*skipLines/, { skipLines: 1 }, [{ a: 'c', b: 'd' }]],
    [
      'a,b\nx,1,2\ny,3,4\n',
      /fewer fields.*names/,
      { header: true, names: ['n', 'a', 'b'] },
      [
        { n: 'x', a: '1', b: '2' },
        { n: 'y', a: '3', b: '4' },
      ],
    ],
  ])(
    'refuses %j, and names the option that settles it',
    async (content, message, options, rows) => {
      await expectRefusal(csv(fileOf(content), { onError: 'skip' }), 'AMBIGUOUS_FILE', message);
      expect(await rowsIn(content, options)).toEqual(rows);
    },
  );

  it('refuses a header in a legacy encoding until it is named', async () => {
    const file = fileOf(Buffer.from('café,b\n1,2\n', 'latin1'));
    await expectRefusal(csv(file), 'AMBIGUOUS_FILE', /option encoding/);
    expect(await rowsOf(csv(file, { encoding: 'latin1' }))).toEqual([{ café: '1', b: '2' }]);
  });

  it('refuses names that leave open whether the first row is data', () => {
    expect(() => csv('a.csv', { names: ['a'] })).toThrow(/names without header/);
  });

  it('takes quotes for text when told to', async () => {
    const content = 'a\tb\n"Hi" she said\t"\n';
    await expectRefusal(csv(fileOf(content)), 'BROKEN_ROW', /line 2.*quotes to false/);
    expect(await rowsIn(content, { quotes: false })).toEqual([{ a: '"Hi" she said', b: '"' }]);
  });

  it('keeps rows of empty fields when told to', async () => {
    expect(await rowsIn('a,b\n,\n\n', { keepEmpty: true })).toEqual([{ a: '', b: '' }]);
  });

  it.each([
    ['SEP', 'SSEPP', { a: 'S', b: 'P' }],
    ['~|~', '|~|~~', { a: '|', b: '~' }],
  ])('takes no row for blank that only shares characters with %s', async (delimiter, line, row) => {
    const content = `a${delimiter}b\n${line}\n ${delimiter}\n`;
    expect(await rowsIn(content, { delimiter })).toEqual([row]);
  });

  it.each([',', ';'])('sees a quote after a %s that lacks the usual space', async (mark) => {
    const marked = (text) => text.replaceAll('|', mark);
    const content = marked('id| name| note\n007| Zoë|"a| b"\n2| "c|""d"" "| e|f\n3| Ann| g\n');
    expect(await rowsIn(content)).toEqual([
      { id: '007', name: 'Zoë', note: marked('a| b') },
      { id: '2', name: marked('c|"d" '), note: marked('e|f') },
      { id: '3', name: 'Ann', note: 'g' },
    ]);
  });

  it.each([
    ['80, Ann,', ['80', 'Ann', '']],
    ['80,, x', ['80', '', 'x']],
    ['80,,', ['80', '', '']],
    ['80,,x', ['80', '', 'x']],
    ['80,, x, ', ['80', '', 'x']],
    ['80, Ann, x,', ['80', 'Ann', 'x']],
    ['80, "a,,b,",', ['80', 'a,,b,', '']],
  ])('needs no space for the empty field of %j, early or late', async (line, fields) => {
    for (const mark of ',;') {
      const marked = (text: string) => text.replaceAll(',', mark);
      for (const at of [10, 80]) {
        const content = `id, name, text\n${'1, Bo, y\n'.repeat(at)}${line}\n`;
        expect(Object.values((await rowsIn(marked(content)))[at])).toEqual(fields.map(marked));
      }
    }
  });

  it('asks about a title whose first line has quotes that no field could have', async () => {
    const file = fileOf('"Sales" report\nsecond\na,b\nx,y\nz,w\n');
    await expectRefusal(csv(file), 'AMBIGUOUS_FILE', /skipLines.*: 2 for a title/);
  });

  it('takes the quotes off a header that has spaces where the rows have none', async () => {
    expect(await rowsIn('"id", "name"\n"1","Ann"\n"2","Bo"\n')).toEqual([
      { id: '1', name: 'Ann' },
      { id: '2', name: 'Bo' },
    ]);
  });

  it.each<[string, string, CsvOptions]>([
    ['LF', '\n', {}],
    ['CRLF', '\r\n', {}],
    ['LF and no quoting', '\n', { delimiter: '\t', quotes: false }],
  ])('keeps a lone CR in the first row of a file with %s', async (_, end, options) => {
    const content = `0\thello\rworld${end}1\ttext${end}`;
    expect(await rowsIn(content, { header: false, ...options })).toEqual([
      { 0: '0', 1: 'hello\rworld' },
      { 0: '1', 1: 'text' },
    ]);
  });

  it.each([
    ['\n', 'a\rb\rc'],
    ['\r', 'a\nb\nc'],
  ])('finds the line end %j though the header has an inch mark', async (end, text) => {
    const content = `size ("),text${end}${`5,"${text}"${end}`.repeat(3)}`;
    expect(await rowsIn(content)).toEqual(Array(3).fill({ 'size (")': '5', text }));
  });

  it('keeps a column called __proto__', async () => {
    expect(Object.entries((await rowsIn('__proto__,b\n1,2\n'))[0])).toEqual([
      ['__proto__', '1'],
      ['b', '2'],
    ]);
  });

  it('reads a header of more than 64 KiB', async () => {
    const line = Array.from({ length: 12_000 }, (_, i) => `gene${i}`).join();
    expect((await rowsIn(`${line}\n${line}\n`))[0].gene11999).toBe('gene11999');
  });

  it.each([
    ['many lines', 'a line of a book\n'.repeat(6000)],
    ['lines that look like a table', 'a|b|c\n'.repeat(20_000)],
    ['megabytes of lines', 'a line of a book\n'.repeat(300_000)],
    ['megabytes in one line', 'word '.repeat(1_000_000)],
    ['millions of quotes', '"'.repeat(5_000_000)],
  ])('reads a first row of %s', async (_, text) => {
    const content = `0,"${text.replaceAll('"', '""')}"\n1,short\n`;
    expectSameRows(await rowsIn(content, { header: false, names: ['id', 'text'] }), [
      { id: '0', text },
      { id: '1', text: 'short' },
    ]);
  });

  it('finds the header below a title when the rows are long', async () => {
    const text = 'a line of a book\n'.repeat(6000);
    expectSameRows(await rowsIn(`Books\nid,text\n0,"${text}"\n`), [{ id: '0', text }]);
  });

  it('skips more lines than fit in 64 KiB', async () => {
    expect(await rowsIn('# note\n'.repeat(20_000) + CLEAN, { skipLines: 20_000 })).toEqual(ROWS);
  });

  it('refuses a first row past the limit, though its lines look like a table', async () => {
    const file = fileOf(`0,"${'a long cell|and another\n'.repeat(200_000)}"\n`);
    const source = csv(file, { header: false, maxRowBytes: 1000 });
    await expectRefusal(source, 'AMBIGUOUS_FILE', /no whole row.*maxRowBytes/);
  });

  it('counts the lines inside quotes and between rows, however far it has read', async () => {
    const content = `a,b\n${'"1\n\n",2\n\n'.repeat(20_000)}short\n`;
    await expectRefusal(csv(fileOf(content)), 'BROKEN_ROW', /line 80002 /);
  });

  it('reports broken rows by their lines, and how far an open quote runs', async () => {
    const content = 'a,b\n"1\n",2\nshort\n3,4\n5,6,7\n8,9\n"open,1\n2,3\n';
    const { rows, skipped } = await read(csv(fileOf(content), { onError: 'skip' }));
    expect(rows.map(({ b }) => b)).toEqual(['2', '4', '9']);
    expect(skipped.map(({ message }) => message)).toEqual([
      expect.stringMatching(/line 4 .*has 1 fields where the table has 2/),
      expect.stringMatching(/line 6 .*has 3 fields/),
      expect.stringMatching(/line 8 .*runs over 2 lines/),
    ]);
  });
});
