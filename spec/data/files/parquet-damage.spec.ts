import { brotliCompressSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import { readParquetColumn } from '../../../lib/data/files/formats/parquet/file.js';
import { parquet } from '../../../lib/data/files/formats/parquet/parquet.js';
import { readRuns } from '../../../lib/data/files/formats/parquet/runs.js';
import { expectSafeFlips, withFooter } from './parquet-files.js';
import { expectRefusal, fileOf, rowsOf } from './reading.js';

const ids = Array.from({ length: 20 }, (_, i) => i);

function written(codec = 'SNAPPY') {
  return parquetWriteBuffer({
    columnData: [
      { name: 'id', data: ids, type: 'INT32', encoding: 'DELTA_BINARY_PACKED' },
      { name: 'label', data: ids.map((i) => (i % 5 ? `label ${i % 2}` : null)) },
      { name: 'text', data: ids.map((i) => `row ${i}`), encoding: 'DELTA_BYTE_ARRAY' },
      { name: 'even', data: ids.map((i) => i % 2 === 0) },
      { name: 'tokens', data: ids.map((i) => ids.slice(0, i % 4)) },
    ],
    rowGroupSize: 10,
    pageSize: 32,
    codec,
    compressors: { GZIP: gzipSync, BROTLI: brotliCompressSync },
  });
}

describe('a damaged Parquet file', () => {
  it.each(['UNCOMPRESSED', 'SNAPPY', 'GZIP', 'BROTLI'])(
    'gives all of its rows or is refused, whichever bit is flipped, with the codec %s',
    async (codec) => {
      const bytes = new Uint8Array(written(codec));
      const bit = fc.noBias(fc.nat(8 * bytes.length - 1));
      await expectSafeFlips(bytes, fc.sample(bit, fc.readConfigureGlobal().numRuns));
    },
  );

  it.each([
    ['a row group', (footer) => void (footer.row_groups[1].num_rows = 8n)],
    ['the total', (footer) => void (footer.num_rows = 21n)],
    ['both', (footer) => void ([footer.row_groups[1].num_rows, footer.num_rows] = [8n, 18n])],
  ])('is refused if its footer has a wrong count of rows for %s', async (_, edit) => {
    const file = fileOf(withFooter(written(), edit));
    await expectRefusal(parquet(file), 'UNREADABLE_FILE', /damaged/);
  });

  it('is not one whose writer left the total at 0', async () => {
    const file = fileOf(withFooter(written(), (footer) => void (footer.num_rows = 0n)));
    expect((await rowsOf(parquet(file))).map(({ id }) => id)).toEqual(ids);
  });

  it('is refused in memory as on a disk', async () => {
    const valuesIn = async (bytes) => {
      const values = [];
      for await (const some of readParquetColumn('ids', bytes, 'id')) values.push(...some);
      return values;
    };
    expect(await valuesIn(new Uint8Array(written()))).toEqual(ids);
    const short = withFooter(written(), (footer) => void footer.row_groups.pop());
    await expect(valuesIn(short)).rejects.toMatchObject({ code: 'UNREADABLE_FILE' });
  });
});

describe('runs of integers', () => {
  it('are unpacked at every width', () => {
    const packed = fc
      .integer({ min: 1, max: 32 })
      .chain((width) =>
        fc.tuple(fc.constant(width), fc.array(fc.bigInt(0n, 2n ** BigInt(width) - 1n))),
      );
    fc.assert(
      fc.property(packed, ([width, values]) => {
        const bits = values.reduceRight((all, value) => (all << BigInt(width)) | value, 0n);
        const groups = Math.ceil(values.length / 8);
        const body = Array.from({ length: groups * width }, (_, i) => bits >> BigInt(8 * i));
        const bytes = Buffer.from([2 * groups + 1, ...body.map((byte) => Number(byte & 255n))]);
        const output = readRuns(bytes, width, Infinity, new Uint32Array(values.length));
        expect([...output]).toEqual(values.map(Number));
      }),
    );
  });

  it('end with their page, however long they claim to be', () => {
    const endless = Buffer.of(0xfe, 0xff, 0xff, 0xff, 0x0f, 1);
    expect([...readRuns(endless, 1, 1, new Uint16Array(3))]).toEqual([1, 1, 1]);
    expect(() => readRuns(endless, 1, 0, new Uint16Array(3))).toThrow(/out of range/);
  });
});
