/** A chunk is the pages of one stored column in one row group. */
import { crc32 } from 'node:zlib';
import type { ColumnChunk, ColumnMetaData, PageHeader } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import { readOffsetIndex } from 'hyparquet/src/indexes.js';
import { decompressorOf, readerOf, type Decompress } from './codecs.js';
import {
  countOf,
  readDictionary,
  readEntries,
  type PageEntries,
  type StoredColumn,
} from './page.js';
import { Joined } from './sequence.js';

/** Rows of a row group, which has `total`. */
export interface RowRange {
  from: number;
  to: number;
  total: number;
}

/** Whole pages, still packed, that should hold the rows from `from` up to `to`. */
export interface Pages {
  meta: ColumnMetaData;
  decompress: Decompress;
  bytes: Buffer;
  from: number;
  to: number;
}

/** Gives all the bytes of a range, or throws. */
export type ReadBytes = (start: number, end: number) => Promise<Buffer>;

/** Fetches the whole chunk, or, where an index lists its pages, those that hold `rows`. */
export async function fetchPages(
  read: ReadBytes,
  chunk: ColumnChunk,
  rows: RowRange,
): Promise<Pages> {
  const { meta_data: meta, offset_index_offset: indexStart, offset_index_length = 0 } = chunk;
  if (!meta || chunk.file_path) throw new Error('a column is encrypted, or kept in another file');
  const decompress = await decompressorOf(meta.codec);
  const start = Number(meta.dictionary_page_offset || meta.data_page_offset);
  const end = start + Number(meta.total_compressed_size);
  if (!indexStart || offset_index_length === 0 || rows.to - rows.from === rows.total) {
    return { meta, decompress, bytes: await read(start, end), from: 0, to: rows.total };
  }
  const index = await read(Number(indexStart), Number(indexStart) + offset_index_length);
  const pages = readOffsetIndex(readerOf(index)).page_locations;
  const first = pages[pages.findLastIndex((page) => page.first_row_index <= rows.from)];
  const after = pages.findIndex((page) => page.first_row_index >= rows.to);
  const last = pages[(after < 0 ? pages.length : after) - 1];
  const dictionary = [start, Math.max(start, Number(pages[0].offset))];
  const data = [Number(first.offset), Number(last.offset) + last.compressed_page_size];
  const parts = await Promise.all([dictionary, data].map((range) => read(range[0], range[1])));
  const to = after < 0 ? rows.total : Number(pages[after].first_row_index);
  const from = Number(first.first_row_index);
  return { meta, decompress, bytes: Buffer.concat(parts), from, to };
}

/**
 * Decodes the pages that hold `rows`, and says at which row their entries begin. It goes through the
 * headers of all, since only their sum shows that each is right.
 */
export function readChunk(
  source: StoredColumn,
  pages: Pages,
  rows: RowRange,
): PageEntries & { firstRow: number } {
  const { meta, bytes } = pages;
  const repeats = source.leaf.repetition > 0;
  const isPart = rows.to - rows.from < rows.total;
  const reader = readerOf(bytes);
  const kept: PageEntries[] = [];
  let firstRow = pages.from;
  let row = pages.from;
  let entriesLeft = Number(meta.num_values);
  while (reader.offset < bytes.length && entriesLeft > 0) {
    const header = parquetHeader(reader);
    const body = bodyOf(header, bytes, reader.offset);
    reader.offset += body.length;
    if (header.type === 'DICTIONARY_PAGE') {
      readDictionary(source, header, checked(header, body));
      continue;
    }
    const count = entryCountOf(header);
    if (!(count >= 0 && count <= entriesLeft)) throw new Error('a page has too many values');
    entriesLeft -= count;
    // In the first version, only its levels tell how many rows begin in a page of lists.
    const told = repeats ? header.data_page_header_v2?.num_rows : count;
    if (isPart && told !== undefined && (row + told <= rows.from || row >= rows.to)) {
      row += told;
      if (kept.length === 0) firstRow = row;
      continue;
    }
    const entries = readEntries(source, header, checked(header, body), count);
    if (row <= rows.to) kept.push(entries);
    row += repeats ? countOf(entries.repetitions, 0) : count;
  }
  const isWhole = pages.to - pages.from === rows.total;
  if (row !== pages.to || firstRow > rows.from || (isWhole && entriesLeft > 0)) {
    throw new Error('the pages of a column do not add up to its rows');
  }
  return { ...join(kept), firstRow };
}

function bodyOf({ compressed_page_size: size }: PageHeader, bytes: Buffer, start: number): Buffer {
  if (size >= 0 && start + size <= bytes.length) return bytes.subarray(start, start + size);
  throw new Error('a page passes the end of its column');
}

function checked({ crc }: PageHeader, body: Buffer): Buffer {
  if (crc === undefined || crc >>> 0 === crc32(body)) return body;
  throw new Error('a page does not match its checksum');
}

function entryCountOf({ type, data_page_header, data_page_header_v2 }: PageHeader): number {
  const page = type === 'DATA_PAGE' ? data_page_header : data_page_header_v2;
  if (page && type?.startsWith('DATA_PAGE')) return page.num_values;
  throw new Error('a page is of an unknown kind');
}

function join(pages: PageEntries[]): PageEntries {
  if (pages.length === 1) return pages[0];
  const levels = (kind: 'repetitions' | 'definitions'): Uint16Array => {
    const all = new Uint16Array(pages.reduce((sum, page) => sum + page[kind].length, 0));
    pages.reduce((at, page) => (all.set(page[kind], at), at + page[kind].length), 0);
    return all;
  };
  const values = new Joined(pages.map((page) => page.values));
  return { repetitions: levels('repetitions'), definitions: levels('definitions'), values };
}
