/** Picks from the input the rows that a ledger lacks, and makes full batches of them. */
import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf, type Id } from '../ledger/id.js';
import type { RowVersion, Versions } from '../ledger/versions.js';
import { Gatherer, type Batch, type Line } from './batch.js';

export interface Terms {
  idColumn: string;
  batchSize: number;
  /** The rows to try again. */
  failed: Map<Id, Line>;
}

/** `onKnown` hears of the rows that the ledger has. */
export async function* newRows(
  batches: AsyncIterable<unknown[]>,
  finished: IdSet,
  { idColumn, batchSize, failed }: Terms,
  onKnown: (ids: Id[], rows: unknown[]) => void,
): AsyncGenerator<Batch> {
  const seen = new IdSet();
  const [fresh, again] = [new Gatherer(batchSize), new Gatherer(batchSize)];
  for await (const rows of batches) {
    const [knownIds, knownRows]: [Id[], unknown[]] = [[], []];
    for (const row of rows) {
      const id = idOf(row, idColumn, finished.sample ?? seen.sample);
      if (!seen.add(id)) throw duplicateId(id, idColumn);
      const isKnown = finished.has(id);
      if (isKnown) {
        knownIds.push(id);
        knownRows.push(row);
      }
      const line = failed.get(id);
      const full = isKnown ? line && again.add(row, { line }) : fresh.add(row, { id });
      if (full) yield full;
    }
    onKnown(knownIds, knownRows);
  }
  yield* [...again.rest(), ...fresh.rest()];
}

/** What a job with `versionOf` has found in a batch of the input. */
export interface VersionCheck {
  ids: Id[];
  unchanged: { ids: Id[]; rows: unknown[] };
  /** The records in `failed/` of rows that have gone back to the version last written. */
  reverted: Line[];
}

/** `onRead` hears of a row before it is given, so that no commit has its results and lacks its id. */
export async function* changedRows(
  batches: AsyncIterable<unknown[]>,
  versions: Versions,
  { idColumn, batchSize, failed, versionOf }: Terms & { versionOf(row: unknown): string },
  onRead: (comparison: VersionCheck) => void,
): AsyncGenerator<Batch> {
  const [fresh, again] = [new Gatherer(batchSize), new Gatherer(batchSize)];
  for await (const rows of batches) {
    const found: VersionCheck = { ids: [], unchanged: { ids: [], rows: [] }, reverted: [] };
    const ready: Batch[] = [];
    for (const row of rows) {
      const id = idOf(row, idColumn, versions.sample);
      const text = versionOf(row);
      const standing = versions.see(id, text);
      if (standing === 'seen before') throw duplicateId(id, idColumn);
      found.ids.push(id);
      const line = failed.get(id);
      if (standing === 'unchanged') {
        found.unchanged.ids.push(id);
        found.unchanged.rows.push(row);
        if (line) found.reverted.push(line);
        continue;
      }
      const version: RowVersion = { id, version: text, isStale: standing === 'changed' };
      const full = (line ? again : fresh).add(row, { version, line });
      if (full) ready.push(full);
    }
    onRead(found);
    yield* ready;
  }
  yield* [...again.rest(), ...fresh.rest()];
}
