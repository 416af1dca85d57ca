import pMap from 'p-map';
import type { Pass } from '../../../plan.js';
import { AT_ONCE, FileCache, REMOTE_AT_ONCE } from '../../file.js';
import { headOf } from '../../read/bytes.js';
import type { Mark, Window, WindowReader } from '../../read/cursor.js';
import type { SampledFile } from '../../read/fingerprint.js';
import { refuseOtherKind } from '../../read/kind.js';
import { aheadBytes, LookAhead } from '../../read/look-ahead.js';
import { Ruler } from '../../read/ruler.js';
import { shareOut, type BlockRange } from '../../read/share.js';
import { blankRow, rowMaker } from '../columns.js';
import { folderColumns, type FolderColumn } from '../hive.js';
import { checkColumns, ParquetFile, type Decode, type GroupSize } from './file.js';
import type { ParquetOptions } from './options.js';

/** How many files' footers stay parsed, for a shuffle that goes back and forth among them. */
const OPEN_FILES = 16;

/** A file, and the columns that its rows get. */
interface Table {
  file: SampledFile;
  stored: readonly string[];
  added: FolderColumn[];
}

export interface RowGroup {
  table: Table;
  /** Its number in the file. */
  group: number;
  /** How many rows it has. */
  weight: number;
  bytes: number;
}

const outlines = new FileCache<{ names: string[]; groups: GroupSize[] }>();
const listings = new WeakMap<SampledFile[], Map<string, Promise<RowGroup[]>>>();

/**
 * Lists the row groups of all files, and refuses a file that lacks one of `columns`. Partitions that
 * share the list of files share this one too.
 */
export function rowGroupsOf(files: SampledFile[], options: ParquetOptions): Promise<RowGroup[]> {
  const byOptions = listings.get(files) ?? new Map<string, Promise<RowGroup[]>>();
  const key = JSON.stringify(options);
  const limit = files.some(({ remote }) => remote) ? REMOTE_AT_ONCE : AT_ONCE;
  const listing =
    byOptions.get(key) ??
    pMap(files, (file) => groupsOf(file, options), limit).then((all) => all.flat());
  listings.set(files, byOptions.set(key, listing));
  return listing;
}

async function groupsOf(file: SampledFile, options: ParquetOptions): Promise<RowGroup[]> {
  const { names, groups } = await outlines.get(file, async () => {
    const { names, groups } = await ParquetFile.open(file).catch(async (error) => {
      if (error.code !== 'UNREADABLE_FILE') throw error;
      refuseOtherKind(file.location, await headOf({ ...file, compression: undefined }), [
        'parquet',
      ]);
      throw error;
    });
    return { names, groups };
  });
  const { columns } = options;
  const added = folderColumns(file, options, names);
  checkColumns(file.location, [...names, ...added.map(([name]) => name)], columns ?? []);
  const table = {
    file,
    stored: columns?.filter((name) => names.includes(name)) ?? names,
    added: added.filter(([name]) => columns?.includes(name) ?? true),
  };
  return groups.map(({ rows, bytes }, group) => ({ table, group, weight: rows, bytes }));
}

/** Each window is a partition's part of one row group, held as columns. */
export class ParquetReader<Row> implements WindowReader<Row, Mark> {
  readonly ruler: Ruler;
  readonly #pieces: BlockRange<RowGroup>[];
  readonly #open = new Map<SampledFile, Promise<ParquetFile>>();
  readonly #ahead: LookAhead<Decode>;

  constructor(
    groups: RowGroup[],
    pass: Pass,
    private readonly options: ParquetOptions,
  ) {
    const pieces = (this.#pieces = shareOut(groups, pass));
    this.ruler = new Ruler(pieces.map(({ from, to }) => to - from));
    this.#ahead = new LookAhead({
      count: pieces.length,
      budget: aheadBytes(pass) / (pieces.some(({ block }) => block.table.file.remote) ? 1 : 4),
      bytesOf: (index) => pieces[index].block.bytes,
      start: (index, signal) => this.#fetch(pieces[index], signal),
    });
  }

  async read({ piece }: Mark): Promise<Window<Row, Mark> | undefined> {
    if (piece >= this.#pieces.length) return undefined;
    const { block, from, to } = this.#pieces[piece];
    const { stored, added } = block.table;
    const columns = (await this.#ahead.take(piece))(this.options.timestamps);
    const rowOf = rowMaker(stored, blankRow(this.options.columns ?? stored, added));
    const values: unknown[] = [];
    const row = (index: number): Row => {
      for (let i = 0; i < columns.length; i++) values[i] = columns[i].at(index);
      return rowOf(values) as Row;
    };
    const span = this.ruler.span(piece, 0, Infinity);
    return { length: to - from, row, next: { piece: piece + 1 }, span };
  }

  passOver(pieces: number): void {
    this.#ahead.passOver(pieces);
  }

  close(): Promise<void> {
    this.#open.clear();
    return this.#ahead.close();
  }

  async #fetch({ block, from, to }: BlockRange<RowGroup>, signal: AbortSignal): Promise<Decode> {
    const { file, stored } = block.table;
    let opened = this.#open.get(file);
    if (!opened) {
      const { location, size } = file;
      opened = ParquetFile.open({
        location,
        size,
        read: (start, end) => file.read(start, end, signal),
      });
      if (this.#open.size === OPEN_FILES) this.#open.clear();
      this.#open.set(file, opened);
    }
    return (await opened).fetch(stored, { group: block.group, from, to });
  }
}
