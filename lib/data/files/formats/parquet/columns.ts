import { parquetScan, parquetSchema } from 'hyparquet';
import type {
  AsyncBuffer,
  FileMetaData,
  ParquetParsers,
  SchemaElement,
  SchemaTree,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { quote } from '../../../../errors.js';
import { copyRow } from '../../../row.js';
import { ambiguous, unreadable } from '../../file.js';
import type { ParquetOptions } from './parquet.js';

/** A double tells apart all decimals of this many digits. */
const DOUBLE_DIGITS = 15;
const GIVEN_AS_SCALARS = ['UTF8', 'STRING', 'JSON', 'UUID', 'DECIMAL', 'FLOAT16'];

export interface Columns {
  names: readonly string[];
  /** The values of some rows of one row group, column by column. No two share memory. */
  read(rowStart: number, rowEnd: number): Promise<ArrayLike<unknown>[]>;
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const toText = (bytes: Uint8Array): string => bytes && utf8.decode(bytes);
/** The parser's own would replace invalid bytes in strings, and round the integers in JSON. */
const PARSERS: Partial<ParquetParsers> = { stringFromBytes: toText, jsonFromBytes: toText };
const NANOSECONDS: Partial<ParquetParsers> = {
  timestampFromMilliseconds: (time) => time * 1_000_000n,
  timestampFromMicroseconds: (time) => time * 1000n,
  timestampFromNanoseconds: (time) => time,
};

/** It takes `metadata` over. */
export function openColumns(
  location: string,
  file: AsyncBuffer,
  metadata: FileMetaData,
  options: ParquetOptions,
): Columns {
  const { children } = parquetSchema(metadata);
  const all = children.map(({ element }) => element.name);
  const names = options.columns ?? all;
  const finishers = names.map((name) => {
    if (all.indexOf(name) !== all.lastIndexOf(name)) {
      const advice = 'Leave it out with the option columns.';
      throw ambiguous(location, `has a duplicate column ${quote(name)}. ${advice}`);
    }
    return finisherOf(location, children[all.indexOf(name)]);
  });
  const parsers = { ...PARSERS, ...(options.timestamps === 'bigint' && NANOSECONDS) };

  async function read(rowStart: number, rowEnd: number): Promise<ArrayLike<unknown>[]> {
    // Without `utf8: false`, binary values would be mangled into strings.
    const settings = { file, metadata, compressors, parsers, utf8: false };
    const scan = await parquetScan({ ...settings, rowStart, rowEnd });
    const columns = names.map(async (column, i) => {
      const values: ArrayLike<unknown> = await scan.readColumn({ column, rowStart, rowEnd });
      if (values.length !== rowEnd - rowStart) throw new Error(`${column} is cut short`);
      const finish = finishers[i];
      return finish ? Array.from(values, finish) : values;
    });
    return Promise.all(columns);
  }
  return { names, read };
}

/** What a column's values still need, once the parser has made them. */
function finisherOf(location: string, tree: SchemaTree): ((value: unknown) => unknown) | undefined {
  const { element } = tree;
  if (isLongDecimal(element) && element.repetition_type !== 'REPEATED') {
    const { scale = 0 } = element;
    // Without its annotation, the parser gives the stored integer and does not round it.
    element.converted_type = element.logical_type = undefined;
    return (value) => (value === null ? null : decimalText(value as bigint | Uint8Array, scale));
  }
  const leaves = leavesOf(tree);
  const refuse = (problem: string): never => {
    const column = `Its column ${quote(element.name)}`;
    throw unreadable(location, `${column} ${problem} Leave it out with the option columns.`);
  };
  if (leaves.some(isLongDecimal)) refuse('has nested decimals that a number would round.');
  if (hasObjectKeys(tree)) refuse('has a map whose keys are neither strings nor numbers.');
  // The parser shares a Date among equal values, and gives bytes as views of a whole page.
  return leaves.some(isObject) ? (value) => copyRow(value) : undefined;
}

function leavesOf({ element, children }: SchemaTree): SchemaElement[] {
  return children.length > 0 ? children.flatMap(leavesOf) : [element];
}

/** The parser makes a map a plain object, in which such keys would overwrite each other. */
function hasObjectKeys({ element, children }: SchemaTree): boolean {
  const key = element.converted_type === 'MAP' ? children[0]?.children[0] : undefined;
  if (key && (key.children.length > 0 || isObject(key.element))) return true;
  return children.some(hasObjectKeys);
}

function isLongDecimal({ converted_type, precision = 0 }: SchemaElement): boolean {
  return converted_type === 'DECIMAL' && precision > DOUBLE_DIGITS;
}

function isObject({ type = 'BYTE_ARRAY', converted_type, logical_type }: SchemaElement): boolean {
  const annotation = converted_type ?? logical_type?.type ?? '';
  if (/^(DATE|TIMESTAMP)/.test(annotation) || type === 'INT96') return true;
  return type.endsWith('BYTE_ARRAY') && !GIVEN_AS_SCALARS.includes(annotation);
}

function decimalText(stored: bigint | Uint8Array, scale: number): string {
  const unscaled =
    typeof stored === 'bigint'
      ? stored
      : BigInt.asIntN(8 * stored.length, BigInt(`0x0${Buffer.from(stored).toString('hex')}`));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  const text = scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits;
  return unscaled < 0n ? `-${text}` : text;
}
