/** A ledger is a flat folder of Parquet files with one column, as Ray Data keeps it. */
import { randomUUID } from 'node:crypto';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { pMapIterable } from 'p-map';
import { readParquetColumn } from '../../data/files/formats/parquet/file.js';
import { describe, DogearError, quoteWhole } from '../../errors.js';
import { checksum } from '../../storage/checksum.js';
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
  const file = parquetWriteBuffer({ columnData, rowGroupSize: 100_000, createdBy: UNSEALED });
  return seal(new Uint8Array(file));
}

/** `onDamage` hears of each file that cannot be read. By default the first is thrown. */
export async function readLedger(
  storage: Storage,
  column: string,
  signal?: AbortSignal,
  onDamage = (error: DogearError): void => {
    throw error;
  },
): Promise<IdSet> {
  const ids = new IdSet();
  const fetch = async (key: string): Promise<[string, Uint8Array | undefined]> => [
    key,
    await persist(() => storage.get(key)),
  ];
  const add = (id: Id): void => {
    if (isAlike(id, ids.sample ?? id)) return void ids.add(id);
    throw new Error(`It has the id ${describe(id)}, and another has ${describe(ids.sample)}.`);
  };
  // A job may merge files meanwhile. It writes the new one first, which a later listing then has.
  const [read, absent] = [new Set<string>(), new Set<string>()];
  for (let listings = 2; listings > 0; listings--) {
    const listed = await persist(() => storage.list(''));
    const keys = listed.filter((key) => LEDGER_FILE.test(key) && !read.has(key));
    for await (const [key, bytes] of pMapIterable(keys, fetch, { concurrency: 8 })) {
      if (!bytes && !absent.has(key)) {
        absent.add(key);
        listings = 2;
        continue;
      }
      read.add(key);
      await decodeIds(column, bytes ?? new Uint8Array(), signal, add).catch((cause) => {
        signal?.throwIfAborted();
        onDamage(damagedFile(asFolder(storage.url) + key, cause));
      });
    }
  }
  return ids;
}

function damagedFile(url: string, cause: Error): DogearError {
  const problem = `Expected a Parquet file of ids at ${quoteWhole(url)}. ${cause.message}`;
  const advice = 'Restore it from a copy, or move it away if it is no part of the ledger.';
  return new DogearError('DAMAGED_LEDGER', `${problem} ${advice}`, { cause });
}

/** Holds one row group at a time. */
export async function decodeIds(
  column: string,
  bytes: Uint8Array,
  signal: AbortSignal | undefined,
  onId: (id: Id) => void,
): Promise<void> {
  checkSeal(bytes);
  for await (const values of readParquetColumn('the file', bytes, column)) {
    signal?.throwIfAborted();
    for (let i = 0; i < values.length; i++) onId(toId(values[i]) ?? refuse(values[i]));
  }
}

function refuse(value: unknown): never {
  throw new Error(`It has ${describe(value)}, which is neither a string nor a 64-bit integer.`);
}

/**
 * A ledger's file ends its `created_by` with the CRC-32 of all its other bytes. Every reader of
 * Parquet passes over that field, and a program that rewrites the file replaces it, which would not
 * hold for key-value metadata. Files of Ray Data and of the first release have no checksum.
 */

const LABEL = 'dogear ledger 2, crc32 ';
const DIGITS = 8;
/** Only the sort order of the columns follows the field. */
const TAIL_BYTES = 128;

const UNSEALED = LABEL + '0'.repeat(DIGITS);

/** Fills in the checksum of a file that was written with `UNSEALED` as its creator. */
function seal(file: Uint8Array): Uint8Array {
  const at = findDigits(file) as number;
  file.set(Buffer.from(digitsOf(file, at)), at);
  return file;
}

function checkSeal(file: Uint8Array): void {
  const at = findDigits(file);
  if (at === undefined) return;
  const stored = Buffer.from(file.subarray(at, at + DIGITS)).toString('latin1');
  if (stored !== digitsOf(file, at)) throw new Error('It does not match its checksum.');
}

function findDigits(file: Uint8Array): number | undefined {
  const start = Math.max(0, file.length - TAIL_BYTES);
  const at = Buffer.from(file.subarray(start)).lastIndexOf(LABEL);
  return at < 0 ? undefined : start + at + LABEL.length;
}

function digitsOf(file: Uint8Array, at: number): string {
  const sum = checksum('', file.subarray(0, at), file.subarray(at + DIGITS));
  return sum.toString(16).padStart(DIGITS, '0');
}
