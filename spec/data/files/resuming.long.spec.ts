import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { csv } from '../../../lib/data/files/formats/csv/csv.js';
import { expectSameRows, fileOf, read, sharesOf } from './reading.js';
import { anyParquetFiles, anyTextFiles, checkEachRowOnce, onDisk, runs } from './resuming.js';
import type { Place, Row } from './resuming.js';
import { listen, serving, startHub } from './server.js';

const servedWith =
  (options: object): Place =>
  async (files) => {
    const { url } = await listen(serving(files, options));
    return `${url}/{${[...Object.keys(files), Object.keys(files)[0]]}}`;
  };
const PLACES: [name: string, place: Place, share: number][] = [
  ['on a disk', onDisk, 1],
  ['on a server', servedWith({}), 0.2],
  ['on a server without ranges', servedWith({ ranges: false }), 0.2],
  ['on the Hub', async (files) => `${(await startHub(files)).url}/*`, 0.2],
];

describe.each(PLACES)('%s, with any partitions and a stop after any row', (_, place, share) => {
  it('small text files give each row once', async () => {
    await fc.assert(anyTextFiles('small', place), runs(0.2 * share));
  });

  it('text files that are cut by bytes give each row once', async () => {
    await fc.assert(anyTextFiles('large', place), { ...runs(0.03 * share), endOnFailure: true });
  });

  it('Parquet files give each row once, in shares that differ by one at most', async () => {
    await fc.assert(anyParquetFiles(place), runs(0.1 * share));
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
