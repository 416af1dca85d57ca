import { checkOptions, oneOf } from '../../../../options.js';
import { Pipeline } from '../../../pipeline.js';
import { COLUMN_NAMES } from '../columns.js';
import { WindowCursor } from '../../read/cursor.js';
import { findFiles, toPatterns, type Files } from '../../locate/find.js';
import { fingerprintOf, sampleFiles } from '../../read/fingerprint.js';
import { shareOut } from '../../read/share.js';

export interface ParquetOptions {
  /** The top-level columns to read. The others are not fetched. Default: all. */
  columns?: readonly string[];
  /** A Date holds milliseconds; `'bigint'` gives nanoseconds since 1970. Default: `'date'`. */
  timestamps?: 'date' | 'bigint';
}

/** The rows of Parquet files, as objects. `Row` is your claim about them, and is not checked. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the file decides the types
export function parquet<Row = Record<string, any>>(
  files: Files,
  options: ParquetOptions = {},
): Pipeline<Row> {
  checkOptions('parquet', options, { columns: COLUMN_NAMES, timestamps: oneOf('date', 'bigint') });
  const patterns = toPatterns('parquet', files);
  const own = structuredClone(options);
  return new Pipeline(async () => {
    const { ParquetReader, rowGroupsOf } = await import('./reader.js');
    const found = await sampleFiles(await findFiles(patterns));
    const groups = await rowGroupsOf(found, own.columns);
    return {
      fingerprint: { source: 'parquet', columns: own.columns ?? 'all', ...fingerprintOf(found) },
      fresh: true,
      endless: false,
      open: (pass, state) =>
        new WindowCursor(new ParquetReader<Row>(shareOut(groups, pass), own), pass, state),
    };
  });
}
