import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { csv } from '../../lib/data/files/formats/csv/csv.js';
import { parquet } from '../../lib/data/files/formats/parquet/parquet.js';
import {
  expectRefusal,
  expectSameRows,
  folderOf,
  read,
  rowsOf,
  sharesOf,
} from '../data/files/reading.js';

const PYTHON = fileURLToPath(new URL('../../.ci/python/prefix/bin/python', import.meta.url));
const CODECS = ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd'];
const SCRIPT = `
import sys, datetime, decimal, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq
D = decimal.Decimal
pq.write_table(pa.table({
  'int32': pa.array([-1, None], pa.int32()),
  'int64': pa.array([2**63 - 1, None]),
  'uint64': pa.array([2**64 - 1, None], pa.uint64()),
  'float': pa.array([0.5, None], pa.float32()),
  'bool': [True, None],
  'string': ['Zo\\u00eb', None],
  'category': pa.array(['a', None]).dictionary_encode(),
  'binary': [b'\\xff\\x00', None],
  'date': [datetime.date(2024, 2, 29), None],
  'time': pa.array([1_500_000_001, None], pa.timestamp('ns')),
  'price': pa.array([D('12.34'), None], pa.decimal128(9, 2)),
  'key': pa.array([D(10**30 + 1), None], pa.decimal128(38, 0)),
  'long': pa.array([D('-0.000000000000000012'), None], pa.decimal128(38, 18)),
  'json': pa.array(['{"a":9007199254740993}', None], pa.json_()),
  'list': pa.array([[1, None], None], pa.list_(pa.int32())),
  'struct': [{'a': 'x', 'b': [b'\\xff'], 'c': None}, None],
  'map': pa.array([[('k', 1.5)], None], pa.map_(pa.string(), pa.float64())),
  '__proto__': ['x', None],
}), 'types.parquet')
money = pa.decimal128(18, 2)
pq.write_table(pa.table({
  'a': pa.array([[D(10**30), None]], pa.list_(pa.decimal128(38, 0))),
  'item': pa.array([{'price': D('19.99')}], pa.struct([('price', money)])),
  'map': pa.array([[(D('-1.50'), D('0.01'))]], pa.map_(money, money)),
}), 'nested.parquet', store_decimal_as_integer=True)
pq.write_table(pa.table({
  'latin1': pa.array([b'caf\\xe9']).view(pa.string()),
  'marked': ['\\ufeffa'],
  'byTime': pa.array([[(1, 1), (2, 2)]], pa.map_(pa.timestamp('ms'), pa.int32())),
  'byStruct': pa.array([[[({'a': 1}, 1)]]], pa.list_(pa.map_(pa.struct([('a', pa.int32())]), pa.int32()))),
  'byNumber': pa.array([[(2**62 + 1, 'a')]], pa.map_(pa.int64(), pa.string())),
}), 'odd.parquet')

ids = range(3000)
table = pa.table({
  'id': pa.array(ids, pa.int32()),
  'text': [None if i % 7 == 0 else f'row "{i}",\\n{i % 5}' for i in ids],
  'tokens': pa.array([list(range(i, i + i % 9)) for i in ids], pa.list_(pa.int32())),
})
for i, codec in enumerate(sys.argv[1:]):
  pq.write_table(table, f'{codec}.parquet', compression=codec, row_group_size=1100, data_page_size=512,
    write_batch_size=50, data_page_version=['1.0', '2.0'][i % 2], write_page_index=i % 3 > 0, use_dictionary=i < 4)
pq.write_table(table.slice(0, 0), 'empty.parquet')
pa.csv.write_csv(table.select(['id', 'text']), 'table.csv')
`;
const TABLE = Array.from({ length: 3000 }, (_, id) => ({
  id,
  text: id % 7 === 0 ? null : `row "${id}",\n${id % 5}`,
  tokens: Array.from({ length: id % 9 }, (_, i) => id + i),
}));

const folder = folderOf({});
beforeAll(() => void execFileSync(PYTHON, ['-c', SCRIPT, ...CODECS], { cwd: folder }), 60_000);

describe('what pyarrow writes', () => {
  it('keeps the values of each type, and its nulls', async () => {
    const [values, nulls] = await rowsOf(parquet(`${folder}/types.parquet`));
    expect(values).toStrictEqual({
      int32: -1,
      int64: 2n ** 63n - 1n,
      uint64: 2n ** 64n - 1n,
      float: 0.5,
      bool: true,
      string: 'Zoë',
      category: 'a',
      binary: Uint8Array.of(255, 0),
      date: new Date('2024-02-29'),
      time: new Date(1500),
      price: 12.34,
      key: String(10n ** 30n + 1n),
      long: '-0.000000000000000012',
      json: '{"a":9007199254740993}',
      list: [1, null],
      struct: { a: 'x', b: [Uint8Array.of(255)], c: null },
      map: { k: 1.5 },
      ['__proto__']: 'x',
    });
    expect(Object.entries(nulls)).toEqual(Object.keys(values).map((name) => [name, null]));
  });

  it('keeps nanoseconds when asked', async () => {
    const source = parquet(`${folder}/types.parquet`, { columns: ['time'], timestamps: 'bigint' });
    expect(await rowsOf(source)).toEqual([{ time: 1_500_000_001n }, { time: null }]);
  });

  it('keeps long decimals inside lists, structs and maps', async () => {
    expect(await rowsOf(parquet(`${folder}/nested.parquet`))).toEqual([
      { a: [String(10n ** 30n), null], item: { price: '19.99' }, map: { '-1.50': '0.01' } },
    ]);
  });

  it('is refused where text or the entries of a map would be lost', async () => {
    const odd = (...columns: string[]) => parquet(`${folder}/odd.parquet`, { columns });
    await expectRefusal(odd('latin1'), 'UNREADABLE_FILE', /not valid.*utf-8/);
    await expectRefusal(odd('byTime'), 'UNREADABLE_FILE', /"byTime" has a map/);
    await expectRefusal(odd('byStruct'), 'UNREADABLE_FILE', /"byStruct" has a map/);
    expect(await rowsOf(odd('marked', 'byNumber'))).toEqual([
      { marked: '\ufeffa', byNumber: { '4611686018427387905': 'a' } },
    ]);
  });

  it.each(CODECS)('is split and resumed inside row groups, with the codec %s', async (codec) => {
    const source = parquet([`${folder}/empty.parquet`, `${folder}/${codec}.parquet`]);
    expect((await sharesOf(source, 7)).flat()).toStrictEqual(TABLE);
    const { state } = await read(source, { limit: 1717 });
    expectSameRows(await rowsOf(source, { state }), TABLE.slice(1717));
  });

  it('is read as CSV too', async () => {
    const rows = TABLE.map(({ id, text }) => ({ id: String(id), text: text ?? '' }));
    expectSameRows(await rowsOf(csv(`${folder}/table.csv`)), rows);
  });
});
