import {
  parquetMetadataAsync,
  parquetSchema,
  type AsyncBuffer,
  type FileMetaData,
} from 'hyparquet';
import pMap from 'p-map';
import { DogearError, quote } from '../../../../errors.js';
import { blankRow } from '../columns.js';
import type { Mark, Window, WindowReader } from '../../read/cursor.js';
import { AT_ONCE, FileCache, unreadable, type DataFile } from '../../file.js';
import { openColumns, type Columns } from './columns.js';
import type { ParquetOptions } from './parquet.js';
import { Ruler } from '../../read/ruler.js';
import type { Piece } from '../../read/share.js';

/** How many files' footers stay parsed, for a shuffle that goes back and forth among them. */
const OPEN_FILES = 16;

export interface RowGroup {
  file: DataFile;
  /** The number of its first row in the file. */
  start: number;
  /** How many rows it has. */
  weight: number;
}

const outlines = new FileCache<{ names: string[]; groups: number[] }>();

/** Lists the row groups of all files, and refuses a file that lacks one of `columns`. */
export async function rowGroupsOf(
  files: DataFile[],
  columns: readonly string[] = [],
): Promise<RowGroup[]> {
  const groupsOf = async (file: DataFile): Promise<RowGroup[]> => {
    const { names, groups } = await outlines.get(file, async () => {
      const metadata = await readFooter(file);
      return {
        names: parquetSchema(metadata).children.map(({ element }) => element.name),
        groups: metadata.row_groups.map((group) => Number(group.num_rows)),
      };
    });
    const missing = columns.find((name) => !names.includes(name));
    if (missing !== undefined) {
      const found = `It has ${names.slice(0, 50).map(quote).join(', ')}.`;
      throw unreadable(file.location, `It has no column ${quote(missing)}. ${found}`);
    }
    let end = 0;
    return groups.map((weight) => ({ file, start: (end += weight) - weight, weight }));
  };
  return (await pMap(files, groupsOf, AT_ONCE)).flat();
}

/** Each window is a partition's part of one row group, held as columns. */
export class ParquetReader<Row> implements WindowReader<Row, Mark> {
  readonly #open = new Map<DataFile, Columns>();
  readonly #ruler: Ruler;

  constructor(
    private readonly pieces: Piece<RowGroup>[],
    private readonly options: ParquetOptions,
  ) {
    this.#ruler = new Ruler(pieces.map(({ from, to }) => to - from));
  }

  async read({ piece }: Mark): Promise<Window<Row, Mark> | undefined> {
    if (piece >= this.pieces.length) return undefined;
    const { block, from, to } = this.pieces[piece];
    const [start, end] = [block.start + from, block.start + to];
    const { names, read } = await this.#columnsOf(block.file);
    const problem = `Rows ${start} to ${end - 1} are damaged, or use an unsupported feature.`;
    const columns = await read(start, end).catch(explain(block.file, problem));
    const blank = blankRow(names);
    const row = (index: number): Row => {
      const values = { ...blank };
      for (let i = 0; i < names.length; i++) values[names[i]] = columns[i][index];
      return values as Row;
    };
    const span = this.#ruler.span(piece, 0, Infinity);
    return { length: to - from, row, next: { piece: piece + 1 }, span };
  }

  close(): void {
    this.#open.clear();
  }

  async #columnsOf(file: DataFile): Promise<Columns> {
    let columns = this.#open.get(file);
    if (!columns) {
      columns = openColumns(file.location, bufferOf(file), await readFooter(file), this.options);
      if (this.#open.size === OPEN_FILES) this.#open.clear();
      this.#open.set(file, columns);
    }
    return columns;
  }
}

function readFooter(file: DataFile): Promise<FileMetaData> {
  const problem = 'It has no Parquet footer. Check that it is a Parquet file, and complete.';
  const options = { initialFetchSize: 2 ** 16, geoparquet: false };
  return parquetMetadataAsync(bufferOf(file), options).catch(explain(file, problem));
}

function bufferOf(file: DataFile): AsyncBuffer {
  return {
    byteLength: file.size,
    async slice(start, end = file.size) {
      const bytes = await file.read(start, end);
      const whole = bytes.length === bytes.buffer.byteLength;
      return (whole ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
    },
  };
}

function explain(file: DataFile, problem: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof DogearError ? error : unreadable(file.location, problem, error);
  };
}
