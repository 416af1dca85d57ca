/** The fastest readers that a Node user could pick. Each hands every row of a sample to `use`. */
import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { createGunzip } from 'node:zlib';
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { inferSchema, initParser, type Parser } from 'udsv';
import { ZSTDDecoder } from 'zstddec';
import { loadZstd } from '../../lib/data/files/read/zstd.js';
import type { Sample } from './samples.js';

export type Reader = (sample: Sample, use: (row: unknown) => void) => Promise<void>;

const BLOCK_BYTES = 2 ** 20;
const NEWLINE = 10;

/** Reads one block ahead. */
async function* blocksOf(path: string): AsyncGenerator<Buffer> {
  await using file = await open(path);
  const read = async (): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(BLOCK_BYTES));
    return buffer.subarray(0, bytesRead);
  };
  for (let next = read(), block; (block = await next).length > 0; yield block) next = read();
}

async function contentOf({ path, codec }: Sample): Promise<AsyncIterable<Buffer>> {
  if (codec === 'zstd') return (await loadZstd()).stream(blocksOf(path), () => {});
  if (!codec) return blocksOf(path);
  const packed = createReadStream(path, { highWaterMark: BLOCK_BYTES });
  return packed.pipe(createGunzip({ chunkSize: BLOCK_BYTES / 4 }));
}

function holdsHugeNumber(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return false;
  for (const key in value) if (holdsHugeNumber(value[key as keyof object])) return true;
  return false;
}

/** Finds newlines in the bytes, and checks for invalid UTF-8 and rounded integers as Dogear does. */
export const carefulLoop: Reader = async (sample, use) => {
  const parseLines = (bytes: Buffer): void => {
    if (!isUtf8(bytes)) throw new Error('It is not UTF-8.');
    for (let from = 0, to; (to = bytes.indexOf(NEWLINE, from)) >= 0; from = to + 1) {
      const row: unknown = JSON.parse(bytes.toString('utf8', from, to));
      if (holdsHugeNumber(row)) throw new Error('It has a huge integer.');
      use(row);
    }
  };
  let rest: Buffer = Buffer.alloc(0);
  for await (const block of await contentOf(sample)) {
    const [first, last] = [block.indexOf(NEWLINE) + 1, block.lastIndexOf(NEWLINE) + 1];
    if (first > 0) parseLines(Buffer.concat([rest, block.subarray(0, first)]));
    parseLines(block.subarray(first, last));
    rest = first > 0 ? block.subarray(last) : Buffer.concat([rest, block]);
  }
};

/** Puts a shuffle buffer behind a reader. */
export function shuffling(read: Reader, size: number): Reader {
  return async (sample, use) => {
    const buffer: unknown[] = [];
    await read(sample, (row) => {
      if (buffer.length < size) return void buffer.push(row);
      const index = Math.floor(Math.random() * size);
      use(buffer[index]);
      buffer[index] = row;
    });
    buffer.forEach(use);
  };
}

export const udsv: Reader = async ({ path }, use) => {
  let parser: Parser | undefined;
  for await (const text of createReadStream(path, 'utf8')) {
    parser ??= initParser(inferSchema(text));
    parser.chunk<Record<string, string>>(text, parser.stringObjs, (row) => void use(row));
  }
  parser?.end();
};

/** With hysnappy, which `hyparquet-compressors` brings, and zstddec in place of its fzstd. */
export const hyparquet: Reader = async ({ path }, use) => {
  const decoder = new ZSTDDecoder();
  await decoder.init();
  const fastest = { ...compressors, ZSTD: decoder.decode.bind(decoder) };
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart, rowEnd: (rowStart += Number(group.num_rows)) };
    (await parquetReadObjects({ file, metadata, compressors: fastest, ...range })).forEach(use);
  }
};

export const duckdb: Reader = async ({ format, path }, use) => {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const offline = { autoinstall_known_extensions: 'false', autoload_known_extensions: 'false' };
  const instance = await DuckDBInstance.create(':memory:', offline);
  const connection = await instance.connect();
  const table = {
    jsonl: 'read_ndjson($path)',
    csv: 'read_csv($path, all_varchar = true)',
    parquet: 'read_parquet($path)',
  }[format];
  const result = await connection.stream(`FROM ${table}`, { path });
  for await (const rows of result.yieldRowObjects()) rows.forEach(use);
  connection.closeSync();
  instance.closeSync();
};

/** It is installed by hand, since its native part needs Node 22. `NODE_PATH` may say where. */
const POLARS = 'nodejs-polars';
const require = createRequire(import.meta.url);

export function hasPolars(): boolean {
  try {
    return Boolean(require(POLARS));
  } catch {
    return false;
  }
}

export const polars: Reader = async ({ format, path }, use) => {
  const pl = require(POLARS);
  const frame = {
    jsonl: () => pl.scanJson(path).collectSync(),
    csv: () => pl.readCSV(path, { inferSchemaLength: 0 }),
    parquet: () => pl.readParquet(path),
  }[format]();
  for (let row = 0; row < frame.height; row += 4096)
    frame.slice(row, 4096).toRecords().forEach(use);
};
