import { A_BOOLEAN, checkOptions, oneOf } from '../../../../options.js';
import { INTERLEAVE } from '../../../interleave.js';
import { Pipeline } from '../../../pipeline.js';
import { toPatterns, type Files } from '../../locate/pattern.js';
import { openWindows } from '../../read/cursor.js';
import { findFileSet } from '../../read/file-set.js';
import { COLUMN_NAMES } from '../columns.js';
import { hiveFingerprint } from '../hive.js';
import type { ParquetOptions } from './options.js';

export type { ParquetOptions };

/** What Spark leaves beside a table and the first release could read. Stored states count it. */
const READABLE_LEFTOVERS = /(\.parquet|_common_metadata)$/i;

/**
 * The rows of Parquet files, as objects, by default with all columns. `Row` is your claim about
 * them, and is not checked.
 *
 * 64-bit integers become bigints, dates and timestamps Dates, and decimals of over 15 digits exact
 * strings, also inside lists, structs and maps. The older forms of lists and maps have the shapes
 * that pyarrow gives them. A map's keys must be strings or numbers, and a map without values is the
 * list of its keys. All partitions together fetch up to 8 MiB of later row groups ahead, or 32 MiB
 * from a server.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `UNREADABLE_FILE` if a file
 * lacks one of `columns`, its counts of rows and values disagree, its text is not UTF-8, or a page
 * fails its checksum. As for any files, `NO_FILES` if an entry matches nothing, `UNREADABLE_FILE`
 * for a file that is forbidden, damaged or of another kind, `WRONG_DATA` if the files have changed,
 * and `MISSING_PEER` without the package for S3 or the Hub.
 * @example
 * parquet('events/lang=en/*.parquet', { hive: true, columns: ['lang', 'text'] });
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the file decides the types
export function parquet<Row = Record<string, any>>(
  files: Files,
  options: ParquetOptions = {},
): Pipeline<Row> {
  checkOptions('parquet', options, {
    columns: COLUMN_NAMES,
    timestamps: oneOf('date', 'bigint'),
    interleave: INTERLEAVE,
    hive: A_BOOLEAN,
  });
  const patterns = toPatterns('parquet', files);
  const own = { ...options, columns: options.columns && [...options.columns] };
  const { interleave = 1 } = options;
  return new Pipeline(async (context) => {
    const [{ ParquetReader, rowGroupsOf }, found] = await Promise.all([
      import('./reader.js'),
      findFileSet(patterns, context, READABLE_LEFTOVERS),
    ]);
    const groups = await rowGroupsOf(found.files, own);
    return {
      fingerprint: {
        ...{ source: 'parquet', columns: own.columns ?? 'all' },
        ...found.fingerprint,
        ...hiveFingerprint(found.files, own),
        ...(interleave > 1 && { interleave }),
      },
      fresh: true,
      endless: false,
      open(pass, state) {
        const reader = new ParquetReader<Row>(groups, pass, own);
        return openWindows(reader, pass, state, { ruler: reader.ruler, interleave });
      },
    };
  });
}
