import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { parquet } from '../../../lib/data/files/formats/parquet/parquet.js';
import { text } from '../../../lib/data/files/formats/text.js';
import type { Plannable } from '../../../lib/data/plan.js';
import { epochKey } from '../../../lib/data/random.js';
import { expectSameRows, fileOf, folderOf, read, rowsOf, sharesOf } from './reading.js';

type Row = { id: string; value: string };

const quoted = (value: string) =>
  /^"|[,\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value;
const FORMATS = {
  jsonl: {
    write: (rows: Row[]) => rows.map((row) => JSON.stringify(row)),
    open: (files: string) => jsonl(files),
  },
  array: {
    write: (rows: Row[]) => [
      '[',
      ...rows.map((row, i) => (i ? ',' : '') + JSON.stringify(row)),
      ']',
    ],
    open: (files: string) => jsonl(files, { layout: 'array' }),
  },
  csv: {
    write: (rows: Row[]) => ['value,id', ...rows.map(({ id, value }) => `${quoted(value)},${id}`)],
    open: (files: string) => csv(files),
  },
};
const ENCODERS = {
  utf8: (content: string) => Buffer.from(content),
  marked: (content: string) => Buffer.from(`\ufeff${content}`),
  utf16le: (content: string) => Buffer.from(`\ufeff${content}`, 'utf16le'),
  utf16be: (content: string) => Buffer.from(`\ufeff${content}`, 'utf16le').swap16(),
};
const keyOf = <T extends object>(object: T) =>
  fc.constantFrom(...(Object.keys(object) as (keyof T)[]));

// U+220A and U+0A22 are a quote and a line end when UTF-16 is read a byte at a time.
const unit = fc.constantFrom(
  'a',
  ' ',
  '"',
  '""',
  ',',
  '\n',
  '\r\n',
  '\\',
  ']',
  'é',
  '\u2028',
  '\u220a',
  '\u0a22',
  '😀',
  '\n1,2\n',
);
const values = fc.array(fc.string({ unit, maxLength: 8 }), { minLength: 1, maxLength: 6 });
const savedAs = fc.record({
  newline: fc.constantFrom('\n', '\r\n', '\n\n'),
  endsLine: fc.boolean(),
  encoding: keyOf(ENCODERS),
  gzip: fc.integer({ min: 0, max: 3 }).map((n) => n === 3),
});
const readAs = fc.record({
  partitions: fc.integer({ min: 1, max: 9 }),
  shuffle: fc.boolean(),
  stops: fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { minLength: 1, maxLength: 2 }),
});
type ValueOf<T> = T extends fc.Arbitrary<infer Value> ? Value : never;
const runs = (share: number) => ({
  numRuns: Math.ceil(share * (fc.readConfigureGlobal().numRuns ?? 100)),
});
const plain = ({ id, value }: Row) => ({ id, value });

async function checkEachRowOnce(source: Plannable<Row>, all: Row[], how: ValueOf<typeof readAs>) {
  const { partitions, shuffle, stops } = how;
  const shares = await sharesOf(source, partitions, { shuffle });
  const given = shares.flat().map(plain);
  if (partitions > 1 || shuffle) given.sort((a, b) => Number(a.id) - Number(b.id));
  expectSameRows(given, all);
  for (const [partition, share] of shares.entries()) {
    const rows: Row[] = [];
    let state: unknown;
    for (const stop of [...stops, Infinity]) {
      const limit = stop > 1 ? stop : Math.round(stop * (share.length - rows.length));
      const part = await read(source, { partition, partitions, shuffle, state, limit });
      rows.push(...part.rows);
      state = part.state;
    }
    expectSameRows(rows, share);
  }
}

function anyTextFiles(count: fc.Arbitrary<number>, repeat: fc.Arbitrary<number>) {
  const files = fc.array(fc.record({ count, repeat, values, savedAs }), {
    minLength: 1,
    maxLength: 3,
  });
  return fc.asyncProperty(keyOf(FORMATS), files, readAs, async (format, files, how) => {
    const all: Row[] = [];
    const contents = files.map(({ count, repeat, values, savedAs }, name) => {
      const rows = Array.from({ length: count }, (_, i) => ({
        id: String(all.length + i),
        value: values[i % values.length].repeat(i % 97 === 5 ? 40 * repeat : repeat),
      }));
      all.push(...rows);
      const content = FORMATS[format].write(rows).join(savedAs.newline);
      const bytes = ENCODERS[savedAs.encoding](content + (savedAs.endsLine ? savedAs.newline : ''));
      return [name, savedAs.gzip ? gzipSync(bytes, { level: name % 2 }) : bytes];
    });
    await checkEachRowOnce(
      FORMATS[format].open(`${folderOf(Object.fromEntries(contents))}/*`),
      all,
      how,
    );
  });
}

describe('with any files, any number of partitions and a stop after any row', () => {
  it('small text files give each row once', async () => {
    await fc.assert(anyTextFiles(fc.nat(12), fc.constant(1)), runs(0.2));
  });

  it('text files that are cut by bytes give each row once', async () => {
    const property = anyTextFiles(
      fc.integer({ min: 300, max: 700 }),
      fc.integer({ min: 150, max: 300 }),
    );
    await fc.assert(property, { ...runs(0.03), endOnFailure: true });
  });

  it('Parquet files give each row once, in shares that differ by one at most', async () => {
    const files = fc.array(
      fc.record({ count: fc.integer({ min: 1, max: 40 }), group: fc.integer({ min: 1, max: 30 }) }),
      { minLength: 1, maxLength: 3 },
    );
    const property = fc.asyncProperty(files, readAs, async (files, how) => {
      const all: Row[] = [];
      const contents = files.map(({ count, group }, name) => {
        const ids = Array.from({ length: count }, (_, i) => String(all.length + i));
        all.push(...ids.map((id) => ({ id, value: `v${id}` })));
        const columnData = [
          { name: 'id', data: ids },
          { name: 'value', data: ids.map((id) => `v${id}`) },
        ];
        return [
          name,
          new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: group, pageSize: 32 })),
        ];
      });
      const source = parquet<Row>(`${folderOf(Object.fromEntries(contents))}/*`);
      await checkEachRowOnce(source, all, how);
      for (const share of await sharesOf(source, how.partitions, how)) {
        expect(Math.abs(share.length - all.length / how.partitions)).toBeLessThan(1);
      }
    });
    await fc.assert(property, runs(0.1));
  });
});

describe('a large CSV file that is split', () => {
  it('gives the same rows and skips as when it is whole, however broken its quotes', async () => {
    const unit = fc.constantFrom('"', '""', ',', '\n', '\r\n', 'a', ' ', '",', ',"', '\n"');
    const parts = fc.array(fc.string({ unit, maxLength: 5 }), { minLength: 3, maxLength: 40 });
    const property = fc.asyncProperty(
      parts,
      fc.integer({ min: 2, max: 13 }),
      async (parts, partitions) => {
        const body = Array.from(
          { length: 300 },
          (_, i) => parts[i % parts.length] + `${i}`.padEnd(4000, 'x'),
        );
        const options = { delimiter: ',', skipLines: 0, onError: 'skip' } as const;
        const source = csv(fileOf(`a,b\n${body.join('')}`), options);
        const readings = [];
        for (let partition = 0; partition < partitions; partition++) {
          readings.push(await read(source, { partition, partitions }));
        }
        const whole = await read(source);
        expectSameRows(
          readings.flatMap(({ rows }) => rows),
          whole.rows,
        );
        const offsetOf = ({ message }: Error) => /byte (\d+)/.exec(message)?.[1];
        expect(readings.flatMap(({ skipped }) => skipped.map(offsetOf))).toEqual(
          whole.skipped.map(offsetOf),
        );
      },
    );
    await fc.assert(property, { ...runs(0.03), endOnFailure: true });
  });

  it.each([
    [', ', ','],
    [',', ', '],
    ['; ', ';'],
    [';', '; '],
  ])('keeps the lines of a field together where rows have %j or %j', async (usual, rare) => {
    const value = `${'x'.repeat(3000)}${`\n7${usual}looks like a row`.repeat(150)}`;
    const rows = Array.from({ length: 400 }, (_, id) => ({ id: `${id}`, value }));
    const lines = rows.map(({ id }, i) => `${id}${i < 70 || i % 2 ? usual : rare}"${value}"`);
    const source = csv<Row>(fileOf(`id${usual[0]} value\n${lines.join('\n')}`));
    await checkEachRowOnce(source, rows, { partitions: 5, shuffle: false, stops: [0.5] });
  });

  const lookalike = '1,looks like a row\n'.repeat(140_000);
  it.each([
    ['a field of megabytes that looks like rows', `0,x\n1,"${lookalike}"\n2,y\n3,"${lookalike}"\n`],
    ['quotes that could all open a field', `0,",${'a'.repeat(300)}\n1,2\n"\n`.repeat(8000)],
    ['only empty quoted fields', `${'a'.repeat(300)},""\n`.repeat(8000)],
    ['inch marks among quoted lines', `5" disk,"${'a'.repeat(300)}\n7,8"\n`.repeat(8000)],
  ])('agrees with csv-parse on %s', async (_, body) => {
    const expected = parse(`a,b\n${body}`, { columns: true, relax_quotes: true });
    const source = csv(fileOf(`a,b\n${body}`));
    expectSameRows((await sharesOf(source, 7)).flat(), expected);
    expect((await sharesOf(source, 2, { shuffle: true })).flat().length).toBe(expected.length);
  });
});

const lines = (count: number, from = 0, width = 0) =>
  Array.from({ length: count }, (_, i) => `${String(from + i).padEnd(width)}\n`).join('');

describe('shares', () => {
  it('differ by one row at most in small files, whatever their rows are like', async () => {
    const folder = folderOf({ a: `${'long'.repeat(500)}\n\n\nb\n`, b: '', c: gzipSync(lines(9)) });
    const shares = await sharesOf(text(`${folder}/*`), 4);
    expect(shares.map((share) => share.length)).toEqual([3, 3, 3, 2]);
  });

  const stored = (content: string) => gzipSync(content, { level: 0 });
  it.each([
    ['one file', () => ({ a: lines(6000, 0, 400) })],
    ['one gzip file', () => ({ a: stored(lines(6000, 0, 100)) })],
    [
      'unequal gzip files',
      () => ({ a: stored(lines(5000, 0, 100)), b: stored(lines(1000, 5000, 100)) }),
    ],
    [
      'many tiny files',
      () => Object.fromEntries(Array.from({ length: 300 }, (_, i) => [i, lines(20, 20 * i, 8)])),
    ],
  ])('are near equal in %s', async (_, files) => {
    const source = text(`${folderOf(files())}/*`);
    for (const shuffle of [false, true]) {
      const shares = await sharesOf(source, 4, { shuffle });
      for (const share of shares) expect(Math.abs(share.length - 1500)).toBeLessThan(10);
      expect(new Set(shares.flat()).size).toBe(6000);
    }
  });
});

describe('shuffle', () => {
  it('mixes even a small file, in one order for each seed and epoch', async () => {
    const source = text(fileOf(lines(50)));
    const order = (seed: number, epoch: number) =>
      rowsOf(source, { shuffle: true, key: epochKey(seed, epoch) });
    const orders = [await rowsOf(source), await order(0, 0), await order(0, 1), await order(1, 0)];
    expect(new Set(orders.map(String)).size).toBe(4);
    expect(await order(0, 1)).toEqual(orders[2]);
  });

  it('starts a partition in other blocks of a large file in other epochs', async () => {
    const source = text(fileOf(lines(8192, 0, 1023)));
    const blocks = new Set<number>();
    for (let epoch = 0; epoch < 16; epoch++) {
      const [row] = await rowsOf(source, {
        shuffle: true,
        partitions: 4,
        key: epochKey(0, epoch),
        limit: 1,
      });
      blocks.add(Math.floor(Number(row) / 1024));
    }
    expect(blocks.size).toBeGreaterThan(4);
  });
});

describe('a stored state', () => {
  it('stands for the same rows in every version', async () => {
    const source = text(fileOf(lines(8192, 0, 499)));
    const pass = { partition: 1, partitions: 3, shuffle: true };
    const { state } = await read(source, { ...pass, limit: 2500 });
    const next = (await rowsOf(source, { ...pass, state, limit: 3 })).map(Number);
    expect({ state, next }).toMatchInlineSnapshot(`
      {
        "next": [
          702,
          1235,
          552,
        ],
        "state": {
          "given": 1233,
          "piece": 1,
        },
      }
    `);
  });

  it('is resumed without reading what came before it', async () => {
    const rows = (first: string) =>
      `{}\n`.repeat(20) + `${first.padEnd(999)}\n`.repeat(2000) + lines(9);
    const { state } = await read(jsonl(fileOf(rows('{}'))), { limit: 2025 });
    // The earlier rows of this file are blank, so a reader that counted its way there would be lost.
    expect(
      await rowsOf(
        jsonl(fileOf(rows('{}').replace(/^[^]{1900000}/, (head) => head.replaceAll('{}', '  ')))),
        { state },
      ),
    ).toEqual([5, 6, 7, 8]);
  });
});
