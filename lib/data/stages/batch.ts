import { A_BOOLEAN, checkArgument, checkOptions, integer } from '../../options.js';
import type { Stage } from './stage.js';
import { through } from './through.js';

/**
 * The options of a pipeline's `batch`.
 *
 * @example
 * from([1, 2, 3]).batch(2, { dropLast: true }); // gives only [1, 2]
 */
export interface BatchOptions {
  /** Whether each partition drops its last array if that is short. Default: `false`. */
  dropLast?: boolean;
}

export function batch<Row>(size: number, options: BatchOptions): Stage<Row, Row[]> {
  checkArgument('batch', 'its number of rows', size, integer(1));
  checkOptions('batch', options, { dropLast: A_BOOLEAN });
  const { dropLast = false } = options;
  const name = `batch(${size}${dropLast ? ', dropLast' : ''})`;
  return through<Row, Row[], { rows: Row[] }>(
    {
      name,
      init: () => ({ rows: [] }),
      *step(row, { rows }) {
        if (rows.push(row) < size) return;
        yield rows;
        rows.length = 0;
      },
      *flush({ rows }) {
        if (rows.length > 0 && !dropLast) yield rows;
      },
    },
    name,
  );
}
