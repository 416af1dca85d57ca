import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { parquet } from '../../lib/data/files/formats/parquet/parquet.js';
import {
  columnsIn,
  expectSafeFlips,
  fileWithSchema,
  optional,
  repeated,
  required,
  type Field,
} from '../data/files/parquet-files.js';
import { expectRefusal, fileOf, folderOf } from '../data/files/reading.js';

const PYTHON = fileURLToPath(new URL('../../.ci/python/prefix/bin/python', import.meta.url));
const RUNS = Number(fc.readConfigureGlobal().numRuns);

const READ = `
import sys, json, pyarrow.parquet as pq
print(json.dumps([
  pq.ParquetFile(f'{i}.parquet').read()['v'].to_pylist(maps_as_pydicts='lossy')
  for i in range(int(sys.argv[1]))
]))
`;

/** Every form of list and map that the format describes, inside each other. */
function fields(name: string, depth: number): fc.Arbitrary<Field> {
  const once = fc.constantFrom(required, optional);
  if (depth === 0) return once.map((field) => field(name));
  return fc.tuple(once, fields('a', depth - 1), fields('b', depth - 1)).chain(([field, a, b]) => {
    const list = (inner: Field) => field(`${name} LIST`, inner);
    const key = required('key');
    return fc.constantFrom(
      field(name),
      field(name, a, b),
      field(name, repeated('numbers'), repeated('structs', a)),
      list(repeated('list', a)),
      list(repeated('element')),
      list(repeated('element', a, b)),
      list(repeated('array', a)),
      list(repeated(`${name}_tuple`, a)),
      list(repeated('element', repeated('numbers'))),
      list(repeated('array LIST', repeated('array'))),
      list(repeated('array LIST', repeated('array', a, b))),
      field(`${name} MAP`, repeated('key_value', key, a)),
      field(`${name} MAP`, repeated('map MAP_KEY_VALUE', key, a)),
      field(`${name} MAP_KEY_VALUE`, repeated('map', key, a)),
      field(`${name} MAP`, repeated('key_value', key)),
    );
  });
}

function valuesOf({ occurs, fields }: Field): fc.Arbitrary<unknown> {
  const parts = Object.fromEntries(fields.map((field) => [field.name, valuesOf(field)]));
  const value = fields.length > 0 ? fc.record(parts) : fc.integer();
  if (occurs === 'REPEATED') return fc.array(value, { maxLength: 3 });
  return occurs === 'OPTIONAL' ? fc.option(value) : value;
}

describe('nested Parquet columns', () => {
  it('have the shapes that pyarrow gives them', async () => {
    const files = fields('v', 3).chain((column) =>
      fc.array(valuesOf(column), { minLength: 3 }).map((rows) => fileWithSchema(column, rows)),
    );
    const sample = fc.sample(fc.noBias(files), RUNS);
    const cwd = folderOf(Object.fromEntries(sample.map((file, i) => [`${i}.parquet`, file])));
    const settings = { cwd, encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 30 } as const;
    const expected = JSON.parse(execFileSync(PYTHON, ['-c', READ, String(RUNS)], settings));
    for (const [i, file] of sample.entries()) {
      expect((await columnsIn(file, 1 + (i % 3)))[0], `file ${i}`).toEqual(expected[i]);
    }
  });
});

const CODECS = ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd'];
const WRITE = `
import sys, pyarrow as pa, pyarrow.parquet as pq
ids = range(40)
table = pa.table({
  'id': ids,
  'text': [None if i % 7 == 0 else f'row {i % 5}' for i in ids],
  'even': [i % 2 == 0 for i in ids],
  'items': [[{'n': n, 'half': n / 2} for n in range(i % 4)] for i in ids],
})
for i, codec in enumerate(sys.argv[1:]):
  for checked in [False, True]:
    pq.write_table(table, f'{codec}-{checked}.parquet', compression=codec, row_group_size=25,
      data_page_size=64, write_batch_size=8, data_page_version=['1.0', '2.0'][i % 2],
      write_page_index=i % 3 == 1, use_dictionary=i < 4, write_page_checksum=checked,
      store_schema=False, write_statistics=False)
`;

describe('a damaged file from pyarrow', () => {
  const folder = folderOf({});
  const bytesOf = (name: string) => new Uint8Array(readFileSync(`${folder}/${name}.parquet`));
  beforeAll(() => void execFileSync(PYTHON, ['-c', WRITE, ...CODECS], { cwd: folder }), 60_000);

  it.each(CODECS)('gives all of its rows or is refused, with the codec %s', async (codec) => {
    const bytes = bytesOf(`${codec}-False`);
    await expectSafeFlips(bytes, fc.sample(fc.noBias(fc.nat(8 * bytes.length - 1)), 2 * RUNS));
  });

  it.each(CODECS)('is read by its checksums, with the codec %s', async (codec) => {
    expect(await columnsIn(bytesOf(`${codec}-True`))).toEqual(
      await columnsIn(bytesOf(`${codec}-False`)),
    );
  });

  it('is refused for one wrong letter, if its pages have checksums', async () => {
    const bytes = Buffer.from(bytesOf('none-True'));
    bytes[bytes.indexOf('row 3')] ^= 1;
    await expectRefusal(parquet(fileOf(bytes)), 'UNREADABLE_FILE', /checksum/);
  });
});
