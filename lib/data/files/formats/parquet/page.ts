/** Decodes one page. Each count and length in it is checked before anything relies on it. */
import type { DecodedArray, Encoding, PageHeader } from 'hyparquet';
import { readDataPage } from 'hyparquet/src/datapage.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { readerOf, type Decompress } from './codecs.js';
import { readRuns } from './runs.js';
import type { Leaf } from './schema.js';
import { PlainStrings, toArray, type Sequence } from './sequence.js';
import type { ValueType } from './values.js';

/** A stored column, as its pages need to know it. */
export interface StoredColumn {
  leaf: Leaf;
  type: ValueType;
  decompress: Decompress;
  dictionary?: unknown[];
}

/** A level for each entry, unless all must be 0, and a value for each that is fully defined. */
export interface PageEntries {
  repetitions: Uint16Array;
  definitions: Uint16Array;
  values: Sequence;
}

/** A data page, unpacked and taken apart. */
interface Parts {
  repetitions: Buffer;
  definitions: Buffer;
  values: Buffer;
  encoding: Encoding;
}

export function readDictionary(source: StoredColumn, header: PageHeader, body: Buffer): void {
  const bytes = source.decompress(body, header.uncompressed_page_size);
  const count = header.dictionary_page_header?.num_values ?? -1;
  if (!(count >= 0 && count <= 8 * bytes.length)) throw new Error('a dictionary has a wrong size');
  source.dictionary = toArray(readValues(source.type, bytes, 'PLAIN', count));
}

/** A data page of either version, which has `count` entries. */
export function readEntries(
  source: StoredColumn,
  header: PageHeader,
  body: Buffer,
  count: number,
): PageEntries {
  const { leaf, type, dictionary } = source;
  const parts = (header.type === 'DATA_PAGE' ? splitVersion1 : splitVersion2)(source, header, body);
  const levels = (bytes: Buffer, most: number): Uint16Array =>
    readRuns(bytes, 32 - Math.clz32(most), most, new Uint16Array(most && count));
  const repetitions = levels(parts.repetitions, leaf.repetition);
  const definitions = levels(parts.definitions, leaf.definition);
  const defined = leaf.definition > 0 ? countOf(definitions, leaf.definition) : count;
  const values = parts.encoding.endsWith('_DICTIONARY')
    ? lookUp(dictionary ?? [], parts.values, defined)
    : readValues(type, parts.values, parts.encoding, defined);
  return { repetitions, definitions, values: type.unshare(values) };
}

export function countOf(levels: Uint16Array, level: number): number {
  let count = 0;
  for (let i = 0; i < levels.length; i++) if (levels[i] === level) count++;
  return count;
}

/** All is compressed, and each kind of level comes after its length. */
function splitVersion1(
  { leaf, decompress }: StoredColumn,
  header: PageHeader,
  body: Buffer,
): Parts {
  const page = header.data_page_header as NonNullable<PageHeader['data_page_header']>;
  let rest = decompress(body, header.uncompressed_page_size);
  const take = (most: number, encoding: Encoding): Buffer => {
    if (most === 0) return rest;
    if (encoding === 'BIT_PACKED') throw new Error('levels in BIT_PACKED are not supported');
    const levels = rest.subarray(4, 4 + rest.readUInt32LE());
    rest = rest.subarray(4 + levels.length);
    return levels;
  };
  const repetitions = take(leaf.repetition, page.repetition_level_encoding);
  const definitions = take(leaf.definition, page.definition_level_encoding);
  return { repetitions, definitions, values: rest, encoding: page.encoding };
}

/** The header has the lengths of the levels, which are never compressed. */
function splitVersion2({ decompress }: StoredColumn, header: PageHeader, body: Buffer): Parts {
  const page = header.data_page_header_v2 as NonNullable<PageHeader['data_page_header_v2']>;
  const middle = page.repetition_levels_byte_length;
  const end = middle + page.definition_levels_byte_length;
  if (!(middle >= 0 && end >= middle && end <= body.length)) {
    throw new Error('the levels of a page pass its end');
  }
  const stored = body.subarray(end);
  const length = header.uncompressed_page_size - end;
  return {
    repetitions: body.subarray(0, middle),
    definitions: body.subarray(middle, end),
    values: page.is_compressed === false ? Buffer.from(stored) : decompress(stored, length),
    encoding: page.encoding,
  };
}

function lookUp(dictionary: unknown[], bytes: Buffer, count: number): Sequence {
  const indexes = new Uint32Array(count);
  if (count > 0 && dictionary.length === 0) throw new Error('a page lacks its dictionary');
  // With a width of 0, all are the first entry.
  if (count > 0 && bytes.readUInt8() > 0) {
    readRuns(bytes.subarray(1), bytes[0], dictionary.length - 1, indexes);
  }
  return { length: count, at: (index) => dictionary[indexes[index]] };
}

function readValues(
  { element, isText, convert }: ValueType,
  bytes: Buffer,
  encoding: Encoding,
  count: number,
): Sequence {
  if (count === 0) return [];
  if (encoding === 'PLAIN' && isText) return new PlainStrings(bytes, count);
  if (encoding === 'RLE') {
    if (element.type !== 'BOOLEAN') throw new Error('a page has runs of what is not boolean');
    return Array.from(readRuns(bytes.subarray(4), 1, 1, new Uint16Array(count)), Boolean);
  }
  if (encoding.startsWith('DELTA')) checkBlocks(bytes);
  // hyparquet reads on to the end of the memory, and not of the view.
  const isLast = bytes.byteOffset + bytes.length === bytes.buffer.byteLength;
  const page = { num_values: count, encoding } as Parameters<typeof readDataPage>[1];
  const withoutLevels = { type: element.type, element, schemaPath: [] } as unknown as Decoder;
  const { dataPage } = readDataPage(isLast ? bytes : new Uint8Array(bytes), page, withoutLevels);
  return convert(dataPage as DecodedArray);
}

type Decoder = Parameters<typeof readDataPage>[2];

/** With other sizes, the decoder of deltas may go backwards, or stand still. */
function checkBlocks(bytes: Buffer): void {
  const reader = readerOf(bytes);
  const [values, parts] = [readVarInt(reader), readVarInt(reader)];
  if (!(values > 0 && parts > 0 && (values / parts) % 8 === 0)) {
    throw new Error('a page of deltas has blocks of a wrong size');
  }
}
