import { A_FUNCTION, ANYTHING, checkArgument, checkOptions, type Rule } from '../../options.js';
import { copyBinary } from '../../state/values.js';
import { Resource } from '../close.js';
import { summaryOf } from '../digest.js';
import { isIndexed, openIndexed, type Indexed } from '../indexed.js';
import { Pipeline } from '../pipeline.js';
import { copyRow } from '../row.js';
import { copierFor } from '../stages/copier.js';
import { after } from '../stages/step.js';

/**
 * The options of `from`.
 *
 * @example
 * const options: FromOptions = { fingerprint: { table: 'reviews' }, close: () => pool.end() };
 */
export interface FromOptions {
  /**
   * Plain data that stands for the rows, such as a version or a list of paths. A state that was
   * taken with another is refused. Default: none, so that only the number of rows is checked.
   */
  fingerprint?: unknown;
  /**
   * Is called, and awaited, when the loader is done with the pipeline, whether it was read or not:
   * at the end of an epoch, after an error, or when the loader closes, but not between the rounds
   * of `repeat`. The dataset's function runs for each partition and epoch, so open inside it what
   * this closes. Default: nothing.
   */
  close?(): unknown;
}

const ROWS: Rule = [
  'an array, or an object with a length and get(index),',
  (value) => isIndexed(value) || Array.isArray(value),
];

const copy = copierFor('from');

/**
 * Copies of the rows of an array or an indexed dataset, dealt out to the partitions in turn. A
 * resume cannot see a change to the rows themselves, unless `fingerprint` shows it.
 *
 * @param options - A number stands for none, so that `arrays.map(from)` works.
 * @throws `INVALID_ARGUMENT` for a wrong argument or option, `UNSUPPORTED_VALUE` if a row is not
 * plain data, and `WRONG_DATA` at a resume if the length or the `fingerprint` differs.
 * @example
 * from({ length: table.count, get: (index) => table.row(index) }, {
 *   fingerprint: table.version,
 *   close: () => table.close(),
 * });
 */
export function from<Row>(
  rows: readonly Row[] | Indexed<Row>,
  options: FromOptions | number = {},
): Pipeline<Row> {
  checkArgument('from', 'its rows', rows, ROWS);
  if (typeof options === 'number') return from(rows);
  checkOptions('from', options, { fingerprint: ANYTHING, close: A_FUNCTION });
  const data = copyRow(options.fingerprint, copyBinary, 'In from(), fingerprint');
  const own = data === undefined ? {} : { fingerprint: summaryOf(data) };
  const resource = options.close && new Resource(() => options.close?.());
  const get: Indexed<Row>['get'] =
    'get' in rows
      ? (index, random) => after(rows.get(index, random), copy)
      : (index) => copy(rows[index]);
  return new Pipeline(
    () => {
      const { length } = rows;
      return {
        fingerprint: { source: 'from', length, ...own },
        fresh: true,
        endless: false,
        open: (pass, given = 0) => openIndexed({ length, get }, pass, given as number),
      };
    },
    { resource },
  );
}
