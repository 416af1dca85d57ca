import { copyBinary } from '../../state/values.js';
import { copyRow } from '../row.js';

/** Makes the function by which a stage gets a plain row that nothing else can change. */
export function copierFor(stage: string): <Row>(row: Row) => Row {
  const name = `In ${stage}(), row`;
  return (row) => copyRow(row, copyBinary, name);
}
