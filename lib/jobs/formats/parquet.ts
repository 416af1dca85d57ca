import { parquetWriteBuffer, type SchemaElement } from 'hyparquet-writer';
import { DogearError, quoteWhole } from '../../errors.js';
import type { PlainObject } from '../../state/kind.js';
import { formatPath } from '../../state/path.js';
import { Fitting } from './fitting.js';
import type { Format, Piece } from './format.js';
import { covers, findUnknown, showShape, toElements, type Fields } from './schema.js';

const ROWS_IN_A_GROUP = 100_000;

/** Writes every file of a job with one schema: that which the results have shown by the first. */
export class ParquetFormat implements Format<PlainObject[]> {
  columns: Fields | undefined;
  /** Until the columns are settled, those that this rank has learnt. */
  readonly #own: Fields;
  #agreeing: Promise<Fields> | undefined;

  /** `agree` gives the columns that the first of all ranks has proposed. It is absent once known. */
  constructor(
    columns: Fields,
    readonly agree?: (proposal: Fields) => Promise<Fields>,
  ) {
    this.#own = columns;
  }

  encode(rows: readonly unknown[]): Piece<PlainObject[]> {
    const fitting = new Fitting(this.columns ?? this.#own, !!this.agree && !this.#agreeing);
    const data = Array.from(rows, (row, index) => fitting.row(row, index));
    return { data, bytes: fitting.bytes };
  }

  async toFile(pieces: PlainObject[][]): Promise<Uint8Array> {
    this.columns = await (this.#agreeing ??= this.#settle());
    return writeParquet(this.columns, pieces.flat());
  }

  async #settle(): Promise<Fields> {
    const own = this.#own;
    const unknown = findUnknown(own);
    if (unknown) {
      refuse(`${formatPath(unknown, 'result')} was null or empty in all results of the first file`);
    }
    const agreed = (await this.agree?.(own)) ?? own;
    if (!covers(agreed, own)) {
      const [ours, theirs] = [own, agreed].map((columns) => quoteWhole(showShape(columns)));
      refuse(`This rank's first results are ${ours}, and another's ${theirs}`);
    }
    return agreed;
  }
}

function writeParquet(columns: Fields, rows: PlainObject[]): Uint8Array {
  const [{ name, num_children }, ...elements] = toElements('root', columns);
  const file = parquetWriteBuffer({
    schema: [{ name, num_children }, ...elements],
    columnData: [...columns].map(([name, shape]) => ({
      name,
      data: rows.map((row) => row[name]),
      // The writer's dictionary takes 0 and -0 for one value.
      encoding: toElements(name, shape).some(isFloat) ? 'PLAIN' : undefined,
    })),
    rowGroupSize: ROWS_IN_A_GROUP,
  });
  return new Uint8Array(file);
}

function isFloat({ type }: SchemaElement): boolean {
  return type === 'FLOAT' || type === 'DOUBLE';
}

function refuse(problem: string): never {
  const advice = "Give the types in the option schema, such as { note: 'string' }.";
  throw new DogearError('INVALID_RESULT', `${problem}, so Parquet has no one type. ${advice}`);
}
