import { parquetMetadata } from 'hyparquet';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import { parquet } from '../../../lib/data/files/formats/parquet/parquet.js';
import { expectRefusal, fileOf, read, rowsOf } from './reading.js';

const ids = Array.from({ length: 30 }, (_, i) => 2n ** 60n + BigInt(i));
const buffer = parquetWriteBuffer({
  columnData: [
    { name: 'id', data: ids },
    { name: 'text', data: ids.map(String) },
    { name: 'at', data: ids.map(() => new Date(1000)) },
    { name: 'bytes', data: ids.map(() => Uint8Array.of(255, 0)) },
  ],
  rowGroupSize: 10,
});
const whole = fileOf(new Uint8Array(buffer));

function withDamageTo(group: number, column: number): string {
  const chunk = parquetMetadata(buffer).row_groups[group].columns[column].meta_data;
  const start = Number(chunk?.data_page_offset);
  return fileOf(new Uint8Array(buffer.slice(0)).fill(255, start, start + 20));
}

describe('parquet', () => {
  it('gives exact values, in rows that share no memory', async () => {
    const [first, second] = await rowsOf(parquet(whole));
    expect(first).toEqual({
      id: ids[0],
      text: String(ids[0]),
      at: new Date(1000),
      bytes: Uint8Array.of(255, 0),
    });
    expect(first.at).not.toBe(second.at);
    expect(first.bytes.buffer).not.toBe(second.bytes.buffer);
  });

  it('reads only the columns asked for', async () => {
    const file = withDamageTo(1, 1);
    expect(await rowsOf(parquet(file, { columns: ['id'] }))).toEqual(ids.map((id) => ({ id })));
    await expectRefusal(parquet(file), 'UNREADABLE_FILE', /Rows 10 to 19/);
  });

  it('resumes inside a row group, without the groups before it', async () => {
    const { state } = await read(parquet(whole), { limit: 24 });
    const rest = await rowsOf(parquet(withDamageTo(1, 0)), { state });
    expect(rest.map(({ id }) => id)).toEqual(ids.slice(24));
  });

  it('refuses a column that is not there, and lists those that are', async () => {
    await expectRefusal(
      parquet(whole, { columns: ['ID'] }),
      'UNREADABLE_FILE',
      /no column "ID".*"id", "text"/,
    );
  });

  it.each([
    ['empty', ''],
    ['cut short', new Uint8Array(buffer, 0, 500)],
    ['of another kind', 'id,text\n1,a\n'],
  ])('refuses a file that is %s', async (_, content) => {
    await expectRefusal(parquet(fileOf(content)), 'UNREADABLE_FILE', /no Parquet footer/);
  });
});
