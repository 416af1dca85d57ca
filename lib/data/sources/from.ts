import { checkArgument, type Rule } from '../../options.js';
import { isIndexed, openIndexed, type Indexed } from '../indexed.js';
import { Pipeline } from '../pipeline.js';
import { copierFor } from '../stages/copier.js';
import { after } from '../stages/step.js';

const ROWS: Rule = [
  'an array, or an object with a length and get(index),',
  (value) => isIndexed(value) || Array.isArray(value),
];

const copy = copierFor('from');

/** Copies of the rows of an array or an indexed dataset, dealt out to the partitions in turn. */
export function from<Row>(rows: readonly Row[] | Indexed<Row>): Pipeline<Row> {
  checkArgument('from', 'its rows', rows, ROWS);
  const get: Indexed<Row>['get'] =
    'get' in rows
      ? (index, random) => after(rows.get(index, random), copy)
      : (index) => copy(rows[index]);
  return new Pipeline(() => {
    const { length } = rows;
    return {
      fingerprint: { source: 'from', length },
      fresh: true,
      endless: false,
      open: (pass, given = 0) => openIndexed({ length, get }, pass, given as number),
    };
  });
}
