import { parquetWriteBuffer, type SchemaElement } from 'hyparquet-writer';
import { snappyCompressor } from 'hysnappy';
import { DogearError, quoteWhole } from '../../errors.js';
import { formatPath, type PlainObject } from '../../state/values.js';
import { Fitting } from './fitting.js';
import type { OutputFormat, RowChunk } from './format.js';
import {
  covers,
  findUnknown,
  settle,
  showShape,
  toElements,
  type Fields,
  type InferredType,
} from './schema.js';

const ROWS_IN_A_GROUP = 100_000;

/** Writes every file of a job with one schema: that which the results have shown by the first. */
export class ParquetFormat implements OutputFormat<PlainObject[]> {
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

  encode(rows: readonly unknown[]): RowChunk<PlainObject[]> {
    const fitting = new Fitting(this.columns ?? this.#own, !!this.agree && !this.#agreeing);
    const data = fitting.rows(rows);
    return { data, bytes: fitting.bytes };
  }

  async toFile(pieces: PlainObject[][]): Promise<Uint8Array> {
    return writeParquet(await (this.#agreeing ??= this.#settle()), pieces);
  }

  async #settle(): Promise<Fields> {
    const own = this.#own;
    const unknown = findUnknown(own);
    if (unknown) {
      refuse(`${formatPath(unknown, 'result')} was null or empty in all results of the first file`);
    }
    const proposal = settle(own) as Fields;
    const agreed = (await this.agree?.(proposal)) ?? proposal;
    if (!covers(agreed, own)) {
      const [ours, theirs] = [own, agreed].map((columns) => quoteWhole(showShape(columns)));
      refuse(`This rank's first results are ${ours}, and another's ${theirs}`);
    }
    return (this.columns = agreed);
  }
}

function writeParquet(columns: Fields, pieces: PlainObject[][]): Uint8Array {
  const [{ name, num_children }, ...elements] = toElements('root', columns);
  const data = toColumns(columns, pieces);
  const file = parquetWriteBuffer({
    schema: [{ name, num_children }, ...elements],
    columnData: [...columns].map(([name, shape], index) => ({
      name,
      data: data[index],
      // The writer's dictionary takes 0 and -0 for one value.
      encoding: toElements(name, shape).some(isFloat) ? 'PLAIN' : undefined,
    })),
    rowGroupSize: ROWS_IN_A_GROUP,
    // The writer's own takes more time than all else that it does.
    compressors: { SNAPPY: snappyCompressor() },
  });
  return new Uint8Array(file);
}

/** It visits each row once, since a file's rows are too many for the processor's cache. */
function toColumns(fields: Fields, pieces: PlainObject[][]): unknown[][] {
  const columns = [...fields].map(([name, shape]) => ({
    name,
    shape: toElements(name, shape).some(needsConverting) ? shape : null,
    values: [] as unknown[],
  }));
  for (const rows of pieces) {
    for (const row of rows) {
      for (const { name, shape, values } of columns) values.push(convert(row[name], shape));
    }
  }
  return columns.map(({ values }) => values);
}

/**
 * A value as the writer takes it. That is done this late because a column of numbers may turn out
 * to be one of `int64`. It would take strings too, but would give each a buffer of its own.
 */
function convert(value: unknown, shape: InferredType): unknown {
  if (value === null || value === undefined) return value;
  if (shape === 'string') return Buffer.from(value as string);
  if (Array.isArray(shape)) return (value as unknown[]).map((item) => convert(item, shape[0]));
  if (!(shape instanceof Map)) return shape === 'int64' ? BigInt(value as number) : value;
  const struct = value as PlainObject;
  for (const [name, child] of shape) struct[name] = convert(struct[name], child);
  return struct;
}

function needsConverting({ type, converted_type }: SchemaElement): boolean {
  return type === 'INT64' || converted_type === 'UTF8';
}

function isFloat({ type }: SchemaElement): boolean {
  return type === 'FLOAT' || type === 'DOUBLE';
}

function refuse(problem: string): never {
  const advice = "Give the types in the option schema, such as { note: 'string' }.";
  throw new DogearError('INVALID_RESULT', `${problem}, so Parquet has no one type. ${advice}`);
}
