import { isUtf8 } from 'node:buffer';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { END, PLAN } from '../../../lib/data/plan.js';
import { expectRefusal, fileOf, read, rowsOf } from './reading.js';

const ROWS = [{ a: 'Zoë\u2028x' }, { a: 2 }];
const [ONE, TWO] = ROWS.map((row) => JSON.stringify(row));

describe('jsonl', () => {
  it.each([
    ['a byte-order mark', `\ufeff${ONE}\n${TWO}\n`],
    ['marks left by joining files', `\ufeff${ONE}\n\ufeff${TWO}\n`],
    ['UTF-16', Buffer.from(`\ufeff${ONE}\r\n${TWO}\r\n`, 'utf16le')],
    ['CR alone', `${ONE}\r${TWO}\r`],
    ['blank lines and no final newline', `\n \t\r\n${ONE}\r\n\n${TWO}`],
    ['gzip in several members', Buffer.concat([gzipSync(`${ONE}\n`), gzipSync(TWO)])],
  ])('reads a file with %s like a clean one', async (_, content) => {
    expect(await rowsOf(jsonl(fileOf(content)))).toEqual(ROWS);
  });

  it('gives any JSON value as a row', async () => {
    const rows = await rowsOf(jsonl(fileOf('[1,2]\nnull\n0\n""\nfalse\n{"then":1}')));
    expect(rows).toEqual([[1, 2], null, 0, '', false, { then: 1 }]);
  });

  it('gives a row that is at hand without a promise', async () => {
    const pass = { partition: 0, partitions: 1, shuffle: false, key: [0, 0] as const, skip() {} };
    const cursor = await (await jsonl(fileOf('1\n2\n'))[PLAN]()).open(pass, undefined);
    expect([await cursor.next(), cursor.next(), await cursor.next()]).toEqual([1, 2, END]);
    await cursor.close();
  });

  it('rounds no integer unless it is told to', async () => {
    const file = fileOf(
      '{"id":9007199254740993,"in":[{"__proto__":-12345678901234567890}],' +
        '"same":[9007199254740991,1e300,0.12345678901234567890,"\\" 12345678901234567890"]}',
    );
    const [row] = await rowsOf(jsonl(file));
    expect(row.id).toBe(9007199254740993n);
    expect(Object.entries(row.in[0])).toEqual([['__proto__', -12345678901234567890n]]);
    expect(row.same).toEqual([2 ** 53 - 1, 1e300, 0.12345678901234568, '" 12345678901234567890']);
    expect((await rowsOf(jsonl(file, { largeIntegers: 'string' })))[0].id).toBe('9007199254740993');
    expect((await rowsOf(jsonl(file, { largeIntegers: 'number' })))[0].id).toBe(2 ** 53);
  });

  it('keeps a large integer beside a string of millions of escapes', async () => {
    const file = fileOf(`{"text":"${'\\n'.repeat(4e6)}\\\\","id":9007199254740993}`);
    const [{ id, text }] = await rowsOf(jsonl(file));
    expect([id, text.length]).toEqual([9007199254740993n, 4e6 + 1]);
  });

  it.each([
    ['on one line', JSON.stringify(ROWS)],
    ['on many lines', `\n${JSON.stringify(ROWS, null, 2)}\n`],
  ])('refuses a JSON array %s until an option settles it', async (_, content) => {
    const file = fileOf(content);
    await expectRefusal(jsonl(file, { onError: 'skip' }), 'AMBIGUOUS_FILE', /JSON array.*layout/);
    expect(await rowsOf(jsonl(file, { layout: 'array' }))).toEqual(ROWS);
  });

  it.each([
    ['shift_jis', '955c', '表'],
    ['shift_jis', 'b1', 'ｱ'],
    ['big5', 'b35c', '許'],
    ['gbk', '815c', '乗'],
    ['gb18030', '815c', '乗'],
  ])('finds the items of an array in %s around the bytes %s', async (encoding, hex, text) => {
    const bytes = Buffer.from(hex, 'hex').toString('latin1');
    const file = fileOf(Buffer.from(`["${bytes}","${bytes}\\",","${bytes}"]`, 'latin1'));
    const rows = await rowsOf(jsonl(file, { layout: 'array', encoding }));
    expect(rows).toEqual([text, `${text}",`, text]);
  });

  it('takes a lone array for a row when told that rows are lines', async () => {
    expect(await rowsOf(jsonl(fileOf('[1,2]\n'), { layout: 'lines' }))).toEqual([[1, 2]]);
  });

  it.each(['[1,2', '[1,2]\n[3]', '{"a":1}'])('does not take %j for an array', async (content) => {
    await expectRefusal(jsonl(fileOf(content), { layout: 'array' }), 'UNREADABLE_FILE', /does not/);
  });

  it('refuses JSON that is spread over lines', async () => {
    await expectRefusal(jsonl(fileOf('{\n  "a": 1\n}\n')), 'AMBIGUOUS_FILE', /several lines/);
  });
});

describe('text', () => {
  it('gives lines as they are, and blank ones if asked', async () => {
    const file = fileOf(' one \r\n\r\ntwo\rstill\u2028two\n\t\nlast\n');
    expect(await rowsOf(text(file))).toEqual([' one ', 'two\rstill\u2028two', 'last']);
    const all = [' one ', '', 'two\rstill\u2028two', '\t', 'last'];
    expect(await rowsOf(text(file, { keepBlank: true }))).toEqual(all);
  });

  it('decodes each line as a decoder would, wherever its ASCII starts and ends', async () => {
    const ascii = fc.nat(20).map((length) => Buffer.from('0123456789abcdefghij'.slice(0, length)));
    const sound = fc.constantFrom('é', '—', '😀', '\ufeff').map((sign) => Buffer.from(sign));
    const broken = fc.constantFrom('80', 'e280', 'ff').map((hex) => Buffer.from(hex, 'hex'));
    const parts = fc.array(fc.oneof(ascii, ascii, ascii, sound, sound, broken), { maxLength: 6 });
    const lines = [[Buffer.from('first')], ...fc.sample(parts, 3000)].map((p) => Buffer.concat(p));
    const file = fileOf(Buffer.concat(lines.flatMap((line) => [line, Buffer.from('\n')])));
    const { rows, skipped } = await read(text(file, { keepBlank: true, onError: 'skip' }));
    expect(rows).toEqual(lines.filter(isUtf8).map((line) => new TextDecoder().decode(line)));
    expect(skipped).toHaveLength(lines.length - rows.length);
  });

  it('gives no rows for an empty file', async () => {
    expect(await rowsOf(text(fileOf(''), { keepBlank: true }))).toEqual([]);
  });

  it.each([
    ['windows-1252', '636166e92080', 'café €'],
    ['shift_jis', '93fa967b', '日本'],
    ['utf-16le', '61006200', 'ab'],
  ])('refuses %s until it is named', async (encoding, hex, line) => {
    const file = fileOf(Buffer.from(hex, 'hex'));
    await expectRefusal(text(file), 'AMBIGUOUS_FILE', /UTF-8.*option encoding/);
    expect(await rowsOf(text(file, { encoding }))).toEqual([line]);
  });
});

describe('bad input', () => {
  it('names the file and place of a broken row, after the rows before it', async () => {
    const name = `${'long-'.repeat(30)}name.jsonl`;
    const source = jsonl(fileOf(`${'{}\n'.repeat(30_000)}\n{"a":\u001b[2J\n`, name));
    expect(await rowsOf(source, { limit: 30_000 })).toHaveLength(30_000);
    await expectRefusal(
      source,
      'BROKEN_ROW',
      /^\P{Cc}*line 30002 \(byte 90001\).*name.jsonl"\P{Cc}*$/u,
    );
  });

  it('reports each skipped row once, wherever it stops', async () => {
    const content = Buffer.from('x\n1\nx\n"\xff"\n2\n3\n{"cut":', 'latin1');
    const source = jsonl(fileOf(content), { onError: 'skip' });
    for (let limit = 0; limit <= 3; limit++) {
      const before = await read(source, { limit });
      const after = await read(source, { state: before.state });
      expect([...before.rows, ...after.rows]).toEqual([1, 2, 3]);
      const lines = [...before.skipped, ...after.skipped].map(
        ({ message }) => /line (\d)/.exec(message)?.[1],
      );
      expect(lines).toEqual(['1', '3', '4', '7']);
    }
  });

  it('refuses a row past the limit, even when skipping', async () => {
    const options = { maxRowBytes: 5, onError: 'skip' } as const;
    expect(await rowsOf(text(fileOf('12345\r\n'), options))).toEqual(['12345']);
    await expectRefusal(
      text(fileOf('1\n123456\n'), options),
      'ROW_TOO_LARGE',
      /line 2.*maxRowBytes/,
    );
  });

  it('gives up on a row without end at 64 MiB', async () => {
    const gigabyte = Buffer.concat(Array(1024).fill(gzipSync('a'.repeat(2 ** 20))));
    await expectRefusal(text(fileOf(gigabyte)), 'ROW_TOO_LARGE', /67108864 bytes/);
  });

  it('refuses gzip that is cut short or damaged, even when skipping', async () => {
    const packed = gzipSync('1\n'.repeat(500_000));
    const damaged = Buffer.from(packed).fill(0, packed.length - 8, packed.length - 4);
    for (const content of [packed.subarray(0, -20), damaged]) {
      await expectRefusal(text(fileOf(content), { onError: 'skip' }), 'UNREADABLE_FILE', /gzip/);
    }
  });

  it.each([1, 512, 3 * 2 ** 20])('loses no gzip member that follows %i zeros', async (zeros) => {
    const padded = Buffer.concat([gzipSync('a\n'), Buffer.alloc(zeros)]);
    expect(await rowsOf(text(fileOf(padded)))).toEqual(['a']);
    const holed = Buffer.concat([padded, gzipSync('b\n')]);
    await expectRefusal(text(fileOf(holed)), 'UNREADABLE_FILE', /follows zeros at byte 22.*gzip/);
  });

  it.each([
    ['BROKEN_ROW', 'x', 'utf8'],
    ['BROKEN_ROW', 'x', 'utf16le'],
    ['ROW_TOO_LARGE', '1'.repeat(2000), 'utf8'],
    ['ROW_TOO_LARGE', '1'.repeat(200_000), 'utf8'],
  ] as const)('names the line of a %s from mid-file too (%#)', async (code, row, encoding) => {
    const content = `\ufeff${`${'1'.padEnd(998)}\n\n`.repeat(2500)}${row}\n`;
    const source = jsonl(fileOf(Buffer.from(content, encoding)), { maxRowBytes: 1999 });
    const refusal = { code, message: expect.stringContaining('line 5001 (byte') };
    await expect(read(source, { partition: 1, partitions: 2 })).rejects.toMatchObject(refusal);
    await expect(read(source, { shuffle: true })).rejects.toMatchObject(refusal);
  });

  it.each([
    ['28b52ffd0400', /zstd/],
    ['504b03041400', /workbook/],
    ['504152311504', /parquet\(\)/],
  ])('says what a file that starts with %s is', async (hex, message) => {
    await expectRefusal(text(fileOf(Buffer.from(hex, 'hex'))), 'UNREADABLE_FILE', message);
  });

  it('refuses wrong arguments at the call', () => {
    expect(() => jsonl('a', { onerror: 'skip' } as never)).toThrow(/no option "onerror"/);
    expect(() => text('a', { encoding: 'klingon' })).toThrow(/name of an encoding/);
    expect(() => jsonl([])).toThrow(/takes a path/);
    expect(() => jsonl(undefined as never)).toThrow(/takes a path/);
    expect(() => jsonl('ftp://user:secret@localhost/a')).toThrow(/^(?!.*secret).*"ftp:\/\/"/);
  });
});
