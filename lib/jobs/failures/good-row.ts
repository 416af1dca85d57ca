import { copy, Trail, type PlainObject } from '../../state/values.js';
import { decodeRecord, encodeRecord } from '../../storage/record.js';
import { toId, type Id } from '../ledger/id.js';

/** Part of the record's checksum, and so of the stored format. */
const KEY = 'witness';

type Stored = { row: unknown } | { id: Id };

/**
 * A row for which `process` gave results, by which an ordered job tells a bad row from an outage.
 * It is kept between runs, since a run whose rows all fail could not tell why.
 */
export class GoodRow {
  found: { row: unknown } | undefined;
  /** In a job that resumes by ids, the row counts only if the input still has it. */
  readonly #id: Id | undefined;

  constructor(stored: Uint8Array | null, idColumn: string | undefined) {
    if (!stored) return;
    if (idColumn) this.#id = idIn(stored, idColumn);
    else this.learn(stored);
  }

  /** Looks among rows that earlier runs have finished. */
  seek(ids: Id[], rows: unknown[]): void {
    if (this.found || this.#id === undefined) return;
    const at = ids.indexOf(this.#id);
    if (at >= 0) this.found = { row: rows[at] };
  }

  /** Takes what any rank has packed, if it has no row of its own. */
  learn(packed: Uint8Array | null): void {
    if (packed) this.found ??= decodeRecord(KEY, packed);
  }

  pack(): Uint8Array | null {
    try {
      return this.found ? encodeRecord(KEY, copy(this.found, new Trail())) : null;
    } catch {
      return null; // A row may have the key that a state may not.
    }
  }
}

/** What a checkpoint may hold of a good row: only its id if it has one, and no row past the end. */
export function toStoredGoodRow(
  packed: Uint8Array | null,
  idColumn: string | null,
  isFinished: boolean,
): Uint8Array | null {
  if (packed && idColumn) return encodeRecord(KEY, { id: idIn(packed, idColumn) });
  return isFinished ? null : packed;
}

function idIn(packed: Uint8Array, idColumn: string): Id | undefined {
  const stored = decodeRecord<Stored>(KEY, packed);
  return toId('row' in stored ? (stored.row as PlainObject)[idColumn] : stored.id);
}
