import { gzipSync } from 'node:zlib';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { csv } from '../../lib/data/files/formats/csv/csv.js';
import { jsonl } from '../../lib/data/files/formats/json/jsonl.js';
import { parquet } from '../../lib/data/files/formats/parquet/parquet.js';
import { text } from '../../lib/data/files/formats/text.js';
import { PLAN } from '../../lib/data/plan.js';
import {
  expectRefusal,
  expectSameRows,
  fileOf,
  fingerprint,
  read,
  rowsOf,
  sharesOf,
} from '../data/files/reading.js';
import { startMinio, type Minio } from './minio.js';

let minio: Minio;
beforeAll(async () => void (minio = await startMinio()), 60_000);
afterAll(() => minio?.stop());

/** Puts objects in a bucket, by default a new one, and gives its URL. */
async function bucketOf(objects: Record<string, string | Uint8Array>, url?: string) {
  const Bucket = url?.slice('s3://'.length) ?? (await minio.createBucket());
  for (const [Key, Body] of Object.entries(objects)) {
    await minio.client.send(new PutObjectCommand({ Bucket, Key, Body }));
  }
  return `s3://${Bucket}`;
}

describe('objects in S3', () => {
  it('match globs as files do', async () => {
    const keys = [
      'd/a.TXT',
      'd/b c+%?.txt',
      'd/in/e.txt',
      'd/.hidden.txt',
      'd/f.csv',
      'd (2)/g[1].txt',
    ];
    const url = await bucketOf({
      ...Object.fromEntries(keys.map((key) => [key, key])),
      'd/0.txt': '',
    });
    expect(await rowsOf(text(`${url}/d/*.txt`))).toEqual(keys.slice(0, 2));
    expect(await rowsOf(text(`${url}/d/**/*.txt`))).toEqual(keys.slice(0, 3));
    expect(await rowsOf(text(`${url}/*/in/*`))).toEqual([keys[2]]);
    expect(await rowsOf(text(`${url}/d (2)/*`))).toEqual([keys[5]]);
    for (const key of keys) expect(await rowsOf(text(`${url}/${key}`))).toEqual([key]);
    for (const key of ['d/*.json', 'd/', 'd', '']) {
      await expectRefusal(text(`${url}/${key}`), 'NO_FILES', /No file matches "s3:/);
    }
  });

  it('are split, and go on from a state that was taken on a local copy', async () => {
    const rows = Array.from({ length: 9000 }, (_, i) => ({
      id: String(i),
      note: `${'a'.repeat(2000)}\nb`,
    }));
    const content = `id,note\n${rows.map(({ id, note }) => `${id},"${note}"\n`).join('')}`;
    const [local, remote] = [csv(fileOf(content)), csv(`${await bucketOf({ a: content })}/a`)];
    expect(await fingerprint(remote)).toEqual(await fingerprint(local));
    expectSameRows((await sharesOf(remote, 3)).flat(), rows);
    const pass = { partition: 1, partitions: 3, shuffle: true };
    const { rows: before, state } = await read(local, { ...pass, limit: 1234 });
    expectSameRows(
      [...before, ...(await rowsOf(remote, { ...pass, state }))],
      await rowsOf(local, pass),
    );
  });

  it('may be gzip or Parquet', async () => {
    const table = parquetWriteBuffer({
      columnData: [{ name: 'a', data: [1n, 2n, 3n] }],
      rowGroupSize: 2,
    });
    const url = await bucketOf({
      'a.jsonl.gz': gzipSync('1\n2\n'),
      'a.parquet': new Uint8Array(table),
    });
    expect(await rowsOf(jsonl(`${url}/*.gz`))).toEqual([1, 2]);
    expect(await rowsOf(parquet(`${url}/*.parquet`))).toEqual([{ a: 1n }, { a: 2n }, { a: 3n }]);
  });

  it('are refused when they are overwritten', async () => {
    const url = await bucketOf({ a: 'one\n' });
    const plan = await text(`${url}/a`)[PLAN]();
    await bucketOf({ a: 'two\n' }, url);
    await expectRefusal({ [PLAN]: () => plan }, 'WRONG_DATA', /changed/);
    expect(await fingerprint(text(`${url}/a`))).not.toEqual(plan.fingerprint);
  });

  it('are refused when their bucket is missing', async () => {
    await expectRefusal(text('s3://no-such-bucket/*.txt'), 'STORAGE_NOT_FOUND', /no-such-bucket/);
  });
});
