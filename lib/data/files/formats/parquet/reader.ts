import pMap from 'p-map';
import { AT_ONCE, FileCache, type DataFile } from '../../file.js';
import type { Mark, Window, WindowReader } from '../../read/cursor.js';
import { Ruler } from '../../read/ruler.js';
import type { Piece } from '../../read/share.js';
import { blankRow } from '../columns.js';
import { checkColumns, ParquetFile } from './file.js';
import type { ParquetOptions } from './parquet.js';

/** How many files' footers stay parsed, for a shuffle that goes back and forth among them. */
const OPEN_FILES = 16;

export interface RowGroup {
  file: DataFile;
  /** Its number in the file. */
  group: number;
  /** How many rows it has. */
  weight: number;
}

const outlines = new FileCache<Pick<ParquetFile, 'names' | 'groups'>>();

/** Lists the row groups of all files, and refuses a file that lacks one of `columns`. */
export async function rowGroupsOf(
  files: DataFile[],
  columns: readonly string[] = [],
): Promise<RowGroup[]> {
  const groupsOf = async (file: DataFile): Promise<RowGroup[]> => {
    const { names, groups } = await outlines.get(file, async () => {
      const { names, groups } = await ParquetFile.open(file);
      return { names, groups };
    });
    checkColumns(file.location, names, columns);
    return groups.map((weight, group) => ({ file, group, weight }));
  };
  return (await pMap(files, groupsOf, AT_ONCE)).flat();
}

/** Each window is a partition's part of one row group, held as columns. */
export class ParquetReader<Row> implements WindowReader<Row, Mark> {
  readonly #open = new Map<DataFile, ParquetFile>();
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
    const file = await this.#opened(block.file);
    const names = this.options.columns ?? file.names;
    const decode = await file.fetch(names, { group: block.group, from, to });
    const columns = decode(this.options.timestamps);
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

  async #opened(file: DataFile): Promise<ParquetFile> {
    let opened = this.#open.get(file);
    if (!opened) {
      opened = await ParquetFile.open(file);
      if (this.#open.size === OPEN_FILES) this.#open.clear();
      this.#open.set(file, opened);
    }
    return opened;
  }
}
