import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf, type Id } from '../ledger/id.js';

export interface Batch {
  rows: unknown[];
  ids?: Id[];
}

/** Leaves out the rows that a ledger has, and makes full batches of the others. */
export async function* newRows(
  batches: AsyncIterable<unknown[]>,
  terms: { finished: IdSet; idColumn: string; batchSize: number; onKnown(ids: Id[]): void },
): AsyncGenerator<Batch> {
  const { finished, idColumn, batchSize } = terms;
  const seen = new IdSet();
  let batch: Required<Batch> = { rows: [], ids: [] };
  for await (const rows of batches) {
    const known: Id[] = [];
    for (const row of rows) {
      const id = idOf(row, idColumn, finished.sample ?? seen.sample);
      if (!seen.add(id)) throw duplicateId(id, idColumn);
      if (finished.has(id)) {
        known.push(id);
        continue;
      }
      batch.ids.push(id);
      if (batch.rows.push(row) < batchSize) continue;
      yield batch;
      batch = { rows: [], ids: [] };
    }
    terms.onKnown(known);
  }
  if (batch.rows.length > 0) yield batch;
}

export async function* allRows(batches: AsyncIterable<unknown[]>): AsyncGenerator<Batch> {
  for await (const rows of batches) yield { rows };
}
