import type { Committer } from '../commit/committer.js';
import type { StagedKind } from '../commit/job-state.js';
import { encodeIds } from '../ledger/files.js';
import type { Id } from '../ledger/id.js';
import type { Format } from './format.js';
import { FAILURE_LINES, RESULT_LINES } from './jsonl.js';
import { ParquetFormat } from './parquet.js';
import { toShape, type Fields } from './schema.js';

export type Formats = Record<StagedKind, Format>;

export function chooseFormats({ job, team, settings }: Committer): Formats {
  const parquet = (): ParquetFormat =>
    job.columns
      ? new ParquetFormat(job.columns)
      : new ParquetFormat(toShape(settings.schema ?? {}) as Fields, (proposal) =>
          team.agree('columns', proposal),
        );
  const ledger: Format<Id[]> = {
    encode: (ids) => ({ data: ids as Id[], bytes: 32 * ids.length }),
    toFile: (pieces) => encodeIds(settings.idColumn as string, pieces.flat()),
  };
  const results = job.format === 'parquet' ? parquet() : RESULT_LINES;
  return { results, failed: FAILURE_LINES, ledger, known: ledger };
}
