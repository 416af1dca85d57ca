import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import { parquet } from '../../../lib/data/files/formats/parquet/parquet.js';
import { fileWithSchema, optional, repeated, required, withFooter } from './parquet-files.js';
import { expectRefusal, fileOf, rowsOf } from './reading.js';

const [x, y] = [required('x'), required('y')];
const entries = (label) => repeated(label, required('key'), optional('value'));
const pairs = [{ key: 1, value: 2 }, { key: 3, value: null }]; // prettier-ignore

describe('a nested Parquet column', () => {
  it.each([
    ['a list', optional('v LIST', repeated('bag', x)), { bag: [{ x: 1 }] }, [1]],
    ['an older list of numbers', optional('v LIST', repeated('n')), { n: [1, 2] }, [1, 2]],
    [
      'an older list of structs',
      optional('v LIST', repeated('array', x, y)),
      { array: [{ x: 1, y: 2 }] },
      [{ x: 1, y: 2 }],
    ],
    [
      'a list from Avro',
      optional('v LIST', repeated('array', x)),
      { array: [{ x: 1 }] },
      [{ x: 1 }],
    ],
    [
      'a list from Thrift',
      optional('v LIST', repeated('v_tuple', x)),
      { v_tuple: [{ x: 1 }] },
      [{ x: 1 }],
    ],
    [
      'an older list of lists',
      optional('v LIST', repeated('array LIST', repeated('array'))),
      { array: [{ array: [1, 2] }, { array: [] }] },
      [[1, 2], []],
    ],
    ['a repeated struct', repeated('v', x), [{ x: 1 }, { x: 2 }], [{ x: 1 }, { x: 2 }]],
    ['a map', optional('v MAP', entries('e')), { e: pairs }, { 1: 2, 3: null }],
    ['an older map', optional('v MAP_KEY_VALUE', entries('e')), { e: pairs }, { 1: 2, 3: null }],
    ['a map without values', optional('v MAP', repeated('e', x)), { e: [{ x: 1 }] }, [1]],
    [
      'fields whose names have dots',
      optional('v', required('a.x'), required('a', x)),
      { 'a.x': 1, a: { x: 2 } },
      { 'a.x': 1, a: { x: 2 } },
    ],
  ])('has the shape of %s', async (_, column, stored, v) => {
    const file = fileOf(fileWithSchema(column, [stored, stored]));
    expect(await rowsOf(parquet(file))).toStrictEqual([{ v }, { v }]);
  });

  it('keeps a field called __proto__', async () => {
    const file = fileWithSchema(required('v', required('__proto__')), [{ ['__proto__']: 1 }]);
    expect(Object.entries((await rowsOf(parquet(fileOf(file))))[0].v)).toEqual([['__proto__', 1]]);
  });

  it('is refused if two fields would share a key', async () => {
    const file = fileOf(fileWithSchema(required('v', x, x), [{ x: 1 }]));
    await expectRefusal(parquet(file), 'UNREADABLE_FILE', /"v" has two fields of one name/);
  });

  it('has exact decimals, by either annotation', async () => {
    const price = { name: 'price', type: 'INT64', repetition_type: 'REQUIRED' };
    const item = { name: 'item', repetition_type: 'OPTIONAL', num_children: 1 };
    const plain = parquetWriteBuffer({
      schema: [{ name: 'root', num_children: 1 }, item, price],
      columnData: [{ name: 'item', data: [{ price: 1999n }] }],
    });
    const size = { precision: 18, scale: 2 };
    for (const annotation of [
      { converted_type: 'DECIMAL', ...size },
      { logical_type: { type: 'DECIMAL', ...size } },
    ]) {
      const file = withFooter(plain, ({ schema }) => void Object.assign(schema[2], annotation));
      expect(await rowsOf(parquet(fileOf(file)))).toEqual([{ item: { price: '19.99' } }]);
    }
  });
});
