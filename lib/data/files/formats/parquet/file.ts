/** Reads one Parquet file, so that damage ends in a prompt error and never in a wrong count of rows. */
import { parquetMetadataAsync, parquetSchema } from 'hyparquet';
import type { ColumnChunk, FileMetaData, SchemaTree } from 'hyparquet';
import { DogearError, quote } from '../../../../errors.js';
import { ambiguous, unreadable, type DataFile } from '../../file.js';
import { assemble, LeafCursor } from './assemble.js';
import { fetchPages, readChunk, type Pages, type RowRange } from './chunk.js';
import { leavesOf, shapeOf, UnsupportedShape, type Leaf, type Shape } from './schema.js';
import { toArray, type Sequence } from './sequence.js';
import { PARSERS, valueTypeOf } from './values.js';

type Bytes = Pick<DataFile, 'location' | 'size' | 'read'>;

/** Rows of one row group, counted from its start. */
export interface GroupSlice {
  group: number;
  from: number;
  to: number;
}

export interface GroupSize {
  rows: number;
  /** Of all its columns, as they are stored. */
  bytes: number;
}

/** Decodes what was fetched, column by column. No two values share memory. */
export type Decode = (timestamps?: 'date' | 'bigint') => Sequence[];

/** The values of one column of a Parquet file that is in memory, a row group at a time. */
export async function* readParquetColumn(
  location: string,
  bytes: Uint8Array,
  column: string,
): AsyncGenerator<unknown[], void> {
  const whole = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const read = async (start: number, end: number): Promise<Buffer> => whole.subarray(start, end);
  const file = await ParquetFile.open({ location, size: bytes.length, read });
  checkColumns(location, file.names, [column]);
  for (const [group, { rows: to }] of file.groups.entries()) {
    if (to > 0) yield toArray((await file.fetch([column], { group, from: 0, to }))()[0]);
  }
}

export function checkColumns(location: string, found: string[], wanted: readonly string[]): void {
  const missing = wanted.find((name) => !found.includes(name));
  if (missing === undefined) return;
  const others = `It has ${found.slice(0, 50).map(quote).join(', ')}.`;
  throw unreadable(location, `It has no column ${quote(missing)}. ${others}`);
}

export class ParquetFile {
  /** Its top-level columns. */
  readonly names: string[];
  readonly groups: GroupSize[];
  readonly #root: SchemaTree;
  readonly #shapes = new Map<string, Shape>();

  static async open(file: Bytes): Promise<ParquetFile> {
    const slice = async (start: number, end = file.size): Promise<ArrayBuffer> =>
      new Uint8Array(await file.read(start, end)).buffer;
    const options = { initialFetchSize: 2 ** 16, geoparquet: false };
    const missing = 'It has no Parquet footer. Check that it is a Parquet file, and complete.';
    const metadata = await parquetMetadataAsync({ byteLength: file.size, slice }, options).catch(
      (error) => explain(file, missing, error),
    );
    try {
      return new ParquetFile(file, metadata);
    } catch (error) {
      return explain(file, 'Its footer is damaged. Copy it again.', error);
    }
  }

  private constructor(
    private readonly file: Bytes,
    private readonly metadata: FileMetaData,
  ) {
    this.#root = parquetSchema(metadata);
    this.names = this.#root.children.map(({ element }) => element.name);
    this.groups = metadata.row_groups.map(({ num_rows, columns }) => ({
      rows: Number(num_rows),
      bytes: columns.reduce(
        (sum, { meta_data }) => sum + Number(meta_data?.total_compressed_size ?? 0),
        0,
      ),
    }));
    checkFooter(
      metadata,
      this.#root,
      this.groups.map(({ rows }) => rows),
    );
  }

  /** Fetches some top-level columns of a slice. The others are not read. */
  async fetch(names: readonly string[], { group, from, to }: GroupSlice): Promise<Decode> {
    const shapes = names.map((name) => this.#shapeOf(name));
    const rows = { from, to, total: this.groups[group].rows };
    const refuse = (error: unknown): never => {
      const start = this.groups.slice(0, group).reduce((sum, size) => sum + size.rows, 0);
      const range = `Rows ${start + from} to ${start + to - 1}`;
      return explain(this.file, `${range} are damaged, or use an unsupported feature.`, error);
    };
    const pages = await this.#fetchLeaves(shapes.flatMap(leavesOf), group, rows).catch(refuse);
    return (timestamps = 'date') => {
      try {
        return shapes.map((shape) => decodeColumn(shape, pages, rows, timestamps));
      } catch (error) {
        return refuse(error);
      }
    };
  }

  async #fetchLeaves(leaves: Leaf[], group: number, rows: RowRange): Promise<Map<Leaf, Pages>> {
    const { columns } = this.metadata.row_groups[group];
    const keyOf = (chunk: ColumnChunk): string => JSON.stringify(chunk.meta_data?.path_in_schema);
    const chunks = new Map(columns.map((chunk) => [keyOf(chunk), chunk]));
    const fetchLeaf = async (leaf: Leaf): Promise<[Leaf, Pages]> => {
      const { path, element } = leaf.path[leaf.path.length - 1];
      const chunk = chunks.get(JSON.stringify(path));
      if (!chunk || chunk.meta_data?.type !== element.type) {
        throw new Error(`the row group lacks ${path.join('.')}`);
      }
      return [leaf, await fetchPages(this.#read, chunk, rows)];
    };
    return new Map(await Promise.all(leaves.map(fetchLeaf)));
  }

  readonly #read = async (start: number, end: number): Promise<Buffer> => {
    if (!(start >= 0 && start <= end && end <= this.file.size)) {
      throw new Error('a column lies outside the file');
    }
    return start === end ? Buffer.alloc(0) : this.file.read(start, end);
  };

  #shapeOf(name: string): Shape {
    const known = this.#shapes.get(name);
    if (known) return known;
    const { location } = this.file;
    const advice = 'Leave it out with the option columns.';
    const index = this.names.indexOf(name);
    if (index !== this.names.lastIndexOf(name)) {
      throw ambiguous(location, `has a duplicate column ${quote(name)}. ${advice}`);
    }
    try {
      const shape = shapeOf(this.#root, this.#root.children[index]);
      this.#shapes.set(name, shape);
      return shape;
    } catch (error) {
      const problem = error instanceof UnsupportedShape ? error.message : 'is damaged.';
      throw unreadable(location, `Its column ${quote(name)} ${problem} ${advice}`);
    }
  }
}

/** A footer has no checksum, but it says most things twice. */
function checkFooter(metadata: FileMetaData, root: SchemaTree, groups: number[]): void {
  const { schema, row_groups, num_rows } = metadata;
  const isNamed = schema.slice(1).every(({ name }) => name !== undefined);
  if (root.count !== schema.length || !isNamed) throw new Error('its schema is no tree');
  const leaves = schema.filter(({ num_children }, i) => i > 0 && !num_children).length;
  const names = new Set(root.children.map(({ element }) => element.name));
  const isKnown = ({ meta_data: meta }: ColumnChunk): boolean =>
    !meta || names.has(meta.path_in_schema[0]);
  const filled = row_groups.filter((group) => group.num_rows > 0);
  if (!filled.every(({ columns }) => columns.length === leaves && columns.every(isKnown))) {
    throw new Error('its row groups and its schema differ in their columns');
  }
  const sum = groups.reduce((total, rows) => total + rows, 0);
  const areCounts = groups.every((rows) => Number.isSafeInteger(rows) && rows >= 0);
  // Some early writers left the total at 0.
  if (!areCounts || (Number(num_rows) !== sum && num_rows !== 0n)) {
    throw new Error(`its row groups hold ${sum} rows of ${num_rows}`);
  }
}

function decodeColumn(
  shape: Shape,
  fetched: Map<Leaf, Pages>,
  rows: RowRange,
  timestamps: 'date' | 'bigint',
): Sequence {
  const parsers = PARSERS[timestamps];
  const cursors = leavesOf(shape).map((leaf): [Leaf, LeafCursor] => {
    const pages = fetched.get(leaf) as Pages;
    const source = { leaf, type: valueTypeOf(leaf.path, parsers), decompress: pages.decompress };
    const { firstRow, ...entries } = readChunk(source, pages, rows);
    return [leaf, new LeafCursor(leaf, entries, rows.from - firstRow)];
  });
  return assemble(shape, new Map(cursors), rows.to - rows.from, parsers);
}

function explain({ location }: Bytes, problem: string, error: unknown): never {
  throw error instanceof DogearError ? error : unreadable(location, problem, error);
}
