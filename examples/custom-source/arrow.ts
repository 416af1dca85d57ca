/** A source for Arrow IPC files, which resumes at any row without reading the batches before it. */
import { open, stat } from 'node:fs/promises';
import { RecordBatchReader, StructRow, Vector } from 'apache-arrow';
import { sharded, type Pipeline, type ShardedOptions } from 'dogear/data';

export type ArrowRow = Record<string, unknown>;

export function arrow(paths: string[], options?: ShardedOptions): Pipeline<ArrowRow> {
  return sharded(
    {
      name: 'arrow',
      // A resume compares this list, so with the sizes it notices most files that were replaced.
      shards: () =>
        Promise.all(paths.map(async (path) => ({ path, size: (await stat(path)).size }))),
      async *read({ path }, from = { batch: 0, row: 0 }) {
        const file = await open(path);
        try {
          const reader = await (await RecordBatchReader.from(file)).open();
          if (!reader.isFile()) throw new Error(`${path} is not in Arrow's IPC file format.`);
          for (let batch = from.batch; batch < reader.numRecordBatches; batch++) {
            const rows = await reader.readRecordBatch(batch);
            if (!rows) throw new Error(`${path} has lost its batch ${batch}.`);
            for (let row = batch === from.batch ? from.row : 0; row < rows.numRows; row++) {
              yield [toPlain(rows.get(row)) as ArrowRow, { batch, row: row + 1 }];
            }
          }
        } finally {
          await file.close();
        }
      },
    },
    options,
  );
}

/** Arrow's rows and lists are views of a batch, which cannot cross to another thread. */
function toPlain(value: unknown): unknown {
  if (value instanceof Vector) return Array.from(value, toPlain);
  if (!(value instanceof StructRow)) return value;
  return Object.fromEntries(
    Object.entries(value.toJSON()).map(([key, each]) => [key, toPlain(each)]),
  );
}
