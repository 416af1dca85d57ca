import { mkdir } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { A_LOCATION, CALL_RULES, type CallOptions } from '../../checkpoint/options.js';
import { describe, DogearError, quoteWhole } from '../../errors.js';
import { checkArgument, checkOptions, type Rule } from '../../options.js';
import { fileFailure } from '../../storage/file/failure.js';
import type { Storage } from '../../storage/index.js';
import { toStorage, type Location } from '../../storage/location.js';
import { asFolder, persist } from '../places.js';
import { encodeIds, newLedgerKey, readLedger } from './files.js';
import { IdSet, type Ids } from './id-set.js';
import { A_COLUMN, duplicateId, idOf, type Id } from './id.js';

/**
 * The options of `RowLedger.open`.
 *
 * @example
 * await RowLedger.open('s3://my-bucket/done', { idColumn: 'url' });
 */
export interface LedgerOptions {
  /** The column that tells rows apart. It holds strings, or integers of up to 64 bits. */
  idColumn: string;
}

const ROWS: Rule = ['an array', Array.isArray];

/**
 * Remembers which rows are finished, by their ids. Any number of writers may share one.
 *
 * @throws `MISSING_ID` or `DUPLICATE_ID` from `write`, and `DAMAGED_LEDGER` from `ids`.
 * @example
 * const ledger = await RowLedger.open('runs/done', { idColumn: 'id' });
 * const done = await ledger.ids();
 * await ledger.write(rows.filter(({ id }) => !done.has(id)));
 */
export class RowLedger {
  readonly #storage: Storage;
  readonly #column: string;
  #sample: Id | undefined;

  private constructor(storage: Storage, column: string) {
    this.#storage = storage;
    this.#column = column;
  }

  /**
   * Opens the ledger in a folder of its own, which is created if it is missing.
   *
   * @throws `INVALID_ARGUMENT` without an `idColumn`, and the errors of the storage.
   */
  static async open(location: Location, options: LedgerOptions): Promise<RowLedger> {
    checkArgument('RowLedger.open', 'location', location, A_LOCATION);
    checkOptions('RowLedger.open', options, { idColumn: A_COLUMN });
    checkArgument('RowLedger.open', 'idColumn', options.idColumn, A_COLUMN);
    const storage = await toStorage(location);
    if (storage.url.startsWith('file:')) {
      const folder = fileURLToPath(storage.url);
      await mkdir(folder, { recursive: true }).catch((cause) => {
        throw fileFailure('create a ledger', folder, cause);
      });
    }
    return new RowLedger(storage, options.idColumn);
  }

  /**
   * Puts the rows' ids in a new `<uuid>.parquet`, whole or not at all. No rows make no file. An
   * error that may pass is retried four times. The file has a checksum, which those of Ray Data and
   * of release 0.1 lack.
   *
   * @throws `MISSING_ID` for a row without an id or with one of another type than the others,
   * `DUPLICATE_ID` for an id that is twice in `rows`, and the errors of the storage.
   */
  async write(rows: readonly object[], options: CallOptions = {}): Promise<void> {
    checkArgument('write', 'rows', rows, ROWS);
    checkOptions('write', options, CALL_RULES);
    if (rows.length === 0) return;
    const seen = new IdSet();
    const ids = Array.from(rows, (row) => {
      const id = idOf(row, this.#column, this.#sample ?? seen.sample);
      if (!seen.add(id)) throw duplicateId(id, this.#column);
      return id;
    });
    this.#sample ??= ids[0];
    const [key, bytes] = [newLedgerKey(), encodeIds(this.#column, ids)];
    await persist(() => this.#storage.put(key, bytes), options.signal).catch((cause) => {
      options.signal?.throwIfAborted();
      const isOurs = cause instanceof DogearError;
      const problem = `Could not write ${quoteWhole(asFolder(this.#storage.url) + key)}.`;
      const reason = isOurs ? cause.message : `It failed with ${describe(cause?.message)}.`;
      const message = `${problem} ${reason} Write these rows again.`;
      throw new DogearError(isOurs ? cause.code : 'STORAGE_FAILED', message, { cause });
    });
  }

  /**
   * Reads the ids that all writers have written so far. Files in subfolders, hidden files and
   * `*.pending.parquet` are ignored.
   *
   * @throws `DAMAGED_LEDGER` for a file that cannot be read.
   */
  async ids(options: CallOptions = {}): Promise<Ids> {
    checkOptions('ids', options, CALL_RULES);
    const ids = await readLedger(this.#storage, this.#column, options.signal);
    this.#sample ??= ids.sample;
    return ids;
  }
}
