import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { parquet } from '../../../lib/data/files/formats/parquet/parquet.js';
import type { Plannable } from '../../../lib/data/plan.js';
import { expectSameRows, folderOf, read, sharesOf } from './reading.js';
import type { Contents } from './server.js';
import { storedFrame } from './zstd-frames.js';

export type Row = { id: string; value: string };
type Options = { interleave?: number };

/** Puts files somewhere, and gives the glob that finds them in their order. */
export type Place = (files: Contents) => string | Promise<string>;
export const onDisk: Place = (files) => `${folderOf(files)}/*`;

type Pack = (bytes: Buffer, nth: number) => Uint8Array;
const CODECS: Record<string, Pack> = {
  txt: (bytes) => bytes,
  gz: (bytes, nth) => gzipSync(bytes, { level: nth % 2 }),
  zst: (bytes) => storedFrame(bytes),
};

const quoted = (value: string) =>
  /^"|[,\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value;
const FORMATS = {
  jsonl: {
    write: (rows: Row[]) => rows.map((row) => JSON.stringify(row)),
    open: (files: string, options: Options) => jsonl(files, options),
  },
  array: {
    write: (rows: Row[]) => [
      '[',
      ...rows.map((row, i) => (i ? ',' : '') + JSON.stringify(row)),
      ']',
    ],
    open: (files: string, options: Options) => jsonl(files, { ...options, layout: 'array' }),
  },
  csv: {
    write: (rows: Row[]) => ['value,id', ...rows.map(({ id, value }) => `${quoted(value)},${id}`)],
    open: (files: string, options: Options) => csv(files, options),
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
  codec: fc.constantFrom('txt', 'txt', 'txt', 'gz', 'zst'),
});
export const readAs = fc.record({
  partitions: fc.integer({ min: 1, max: 9 }),
  shuffle: fc.boolean(),
  interleave: fc.constantFrom(undefined, 2, 5),
  stops: fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { minLength: 1, maxLength: 2 }),
});
type ValueOf<T> = T extends fc.Arbitrary<infer Value> ? Value : never;
export const runs = (share: number) => ({
  numRuns: Math.ceil(share * (fc.readConfigureGlobal().numRuns ?? 100)),
});
const plain = ({ id, value }: Row) => ({ id, value });

export async function checkEachRowOnce(
  source: Plannable<Row>,
  all: Row[],
  how: ValueOf<typeof readAs>,
) {
  const { partitions, shuffle, interleave, stops } = how;
  const shares = await sharesOf(source, partitions, { shuffle });
  const given = shares.flat().map(plain);
  if (partitions > 1 || shuffle || interleave) given.sort((a, b) => Number(a.id) - Number(b.id));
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

/** The resume suite: files of any format and codec give each row once, wherever a reading stops. */
export function anyTextFiles(size: 'small' | 'large', place: Place, codecs = CODECS) {
  const [count, repeat] =
    size === 'small'
      ? [fc.nat(12), fc.constant(1)]
      : [fc.integer({ min: 300, max: 700 }), fc.integer({ min: 150, max: 300 })];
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
      const pack = codecs[savedAs.codec] ?? CODECS[savedAs.codec];
      return [`${name}.${savedAs.codec}`, pack(bytes, name)];
    });
    await checkEachRowOnce(
      FORMATS[format].open(await place(Object.fromEntries(contents)), {
        interleave: how.interleave,
      }),
      all,
      how,
    );
  });
}

export function anyParquetFiles(place: Place) {
  const files = fc.array(
    fc.record({ count: fc.integer({ min: 1, max: 40 }), group: fc.integer({ min: 1, max: 30 }) }),
    { minLength: 1, maxLength: 3 },
  );
  return fc.asyncProperty(files, readAs, async (files, how) => {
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
    const source = parquet<Row>(await place(Object.fromEntries(contents)));
    await checkEachRowOnce(source, all, how);
    for (const share of await sharesOf(source, how.partitions, how)) {
      expect(Math.abs(share.length - all.length / how.partitions)).toBeLessThan(1);
    }
  });
}
