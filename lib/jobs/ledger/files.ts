/** A ledger is a flat folder of Parquet files with one column, as Ray Data keeps it. */
import { randomUUID } from 'node:crypto';
import { parquetMetadata, parquetRead, parquetSchema } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { pMapIterable } from 'p-map';
import { describe, DogearError, quote, quoteWhole } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import { asFolder, persist } from '../places.js';
import { IdSet } from './id-set.js';
import { isAlike, toId, type Id } from './id.js';

/** Ray Data keeps the ids of uncommitted rows in `*.pending.parquet`. */
const LEDGER_FILE = /^[^./][^/]*(?<!\.pending)\.parquet$/;

export function newLedgerKey(): string {
  return `${randomUUID()}.parquet`;
}

export function encodeIds(column: string, ids: Id[]): Uint8Array {
  const data =
    typeof ids[0] === 'string'
      ? ({ type: 'STRING', data: ids } as const)
      : ({ type: 'INT64', data: BigInt64Array.from(ids, BigInt) } as const);
  // No id comes twice, so the search for a dictionary would be in vain.
  const columnData = [{ name: column, encoding: 'PLAIN', ...data } as const];
  return new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 100_000 }));
}

export async function readLedger(
  storage: Storage,
  column: string,
  signal?: AbortSignal,
): Promise<IdSet> {
  const ids = new IdSet();
  const keys = (await persist(() => storage.list(''))).filter((key) => LEDGER_FILE.test(key));
  const fetch = async (key: string): Promise<[string, Uint8Array | undefined]> => [
    asFolder(storage.url) + key,
    await persist(() => storage.get(key)),
  ];
  for await (const [url, bytes] of pMapIterable(keys, fetch, { concurrency: 8 })) {
    try {
      await decodeIds(column, bytes ?? new Uint8Array(), signal, (id) => {
        if (isAlike(id, ids.sample ?? id)) return void ids.add(id);
        throw new Error(`it has the id ${describe(id)}, and another has ${describe(ids.sample)}`);
      });
    } catch (cause) {
      signal?.throwIfAborted();
      const problem = `Expected a Parquet file of ids at ${quoteWhole(url)}`;
      const advice = 'Restore it from a copy, or move it away if it is no part of the ledger.';
      const message = `${problem}; found ${quoteWhole((cause as Error).message)}. ${advice}`;
      throw new DogearError('DAMAGED_LEDGER', message, { cause });
    }
  }
  return ids;
}

/** Holds one row group at a time. */
export async function decodeIds(
  column: string,
  bytes: Uint8Array,
  signal: AbortSignal | undefined,
  onId: (id: Id) => void,
): Promise<void> {
  const isWhole = bytes.length === bytes.buffer.byteLength;
  const file = (isWhole ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
  const metadata = parquetMetadata(file);
  const names = parquetSchema(metadata).children.map(({ element }) => element.name);
  if (!names.includes(column)) {
    throw new Error(`no column ${quote(column)} among ${names.slice(0, 20).map(quote).join(', ')}`);
  }
  let rowEnd = 0;
  for (const { num_rows } of metadata.row_groups) {
    signal?.throwIfAborted();
    const rowStart = rowEnd;
    rowEnd += Number(num_rows);
    const chunks: ArrayLike<unknown>[] = [];
    const scope = { columns: [column], rowStart, rowEnd, utf8: false };
    const onChunk = ({ columnData }: { columnData: ArrayLike<unknown> }): void =>
      void chunks.push(columnData);
    await parquetRead({ file, metadata, compressors, ...scope, onChunk });
    if (chunks.reduce((sum, { length }) => sum + length, 0) !== rowEnd - rowStart) {
      throw new Error('a row group that is cut short');
    }
    for (const values of chunks) {
      for (let i = 0; i < values.length; i++) onId(toId(values[i]) ?? refuse(values[i]));
    }
  }
}

function refuse(value: unknown): never {
  throw new Error(`${describe(value)}, which is neither a string nor a 64-bit integer`);
}
