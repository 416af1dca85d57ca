/** What the values of a stored column become in JavaScript. hyparquet converts most of them. */
import type { DecodedArray, ParquetParsers, SchemaElement, SchemaTree } from 'hyparquet';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { copyRow } from '../../../row.js';
import type { Sequence } from './sequence.js';

/** A double tells apart all decimals of this many digits. */
const DOUBLE_DIGITS = 15;
const TEXT = ['UTF8', 'STRING', 'JSON'];
const GIVEN_AS_SCALARS = [...TEXT, 'UUID', 'DECIMAL', 'FLOAT16'];

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const toText = (bytes: Uint8Array): string => bytes && utf8.decode(bytes);

/** hyparquet's own would replace invalid bytes in strings, and round the integers in JSON. */
const EXACT = { ...DEFAULT_PARSERS, stringFromBytes: toText, jsonFromBytes: toText };

/** By the option `timestamps`. */
export const PARSERS: Record<'date' | 'bigint', ParquetParsers> = {
  date: EXACT,
  bigint: {
    ...EXACT,
    timestampFromMilliseconds: (time) => time * 1_000_000n,
    timestampFromMicroseconds: (time) => time * 1000n,
    timestampFromNanoseconds: (time) => time,
  },
};

export interface ValueType {
  element: SchemaElement;
  isText: boolean;
  /** From stored values. */
  convert(stored: DecodedArray): Sequence;
  /** Equal values of a dictionary are one object, and bytes are views of a whole page. */
  unshare(values: Sequence): Sequence;
}

/** `schemaPath` leads from the schema's root to a leaf. */
export function valueTypeOf(schemaPath: SchemaTree[], parsers: ParquetParsers): ValueType {
  const element = annotated(schemaPath[schemaPath.length - 1].element);
  const { converted_type, precision = 0, scale = 0 } = element;
  // Without `utf8: false`, binary values would be mangled into strings.
  const settings = { element, schemaPath, parsers, utf8: false } as Parameters<typeof convert>[1];
  return {
    element,
    isText: element.type === 'BYTE_ARRAY' && TEXT.includes(annotationOf(element)),
    convert:
      converted_type === 'DECIMAL' && precision > DOUBLE_DIGITS
        ? (stored) => Array.from(stored as Decimal[], (value) => decimalText(value, scale))
        : (stored) => convert(stored, settings),
    unshare: isObject(element)
      ? (values) => ({ length: values.length, at: (index) => copyRow(values.at(index)) })
      : (values) => values,
  };
}

/** Whether a leaf's values are Dates, bytes or other objects. */
export function isObject(element: SchemaElement): boolean {
  const { type = 'BYTE_ARRAY' } = element;
  const annotation = annotationOf(element);
  if (/^(DATE|TIMESTAMP)/.test(annotation) || type === 'INT96') return true;
  return type.endsWith('BYTE_ARRAY') && !GIVEN_AS_SCALARS.includes(annotation);
}

export function annotationOf({ converted_type, logical_type }: SchemaElement): string {
  return converted_type ?? logical_type?.type ?? '';
}

/** hyparquet knows these three only by their older annotation, which a writer may leave out. */
function annotated(element: SchemaElement): SchemaElement {
  const { converted_type, logical_type: logical } = element;
  if (converted_type) return element;
  if (logical?.type === 'DECIMAL') {
    const { precision, scale } = logical;
    return { ...element, converted_type: 'DECIMAL', precision, scale };
  }
  const isKnown = logical?.type === 'DATE' || logical?.type === 'JSON';
  return isKnown ? { ...element, converted_type: logical.type as 'DATE' | 'JSON' } : element;
}

type Decimal = number | bigint | Uint8Array;

function decimalText(stored: Decimal, scale: number): string {
  const unscaled =
    typeof stored === 'object'
      ? BigInt.asIntN(8 * stored.length, BigInt(`0x0${Buffer.from(stored).toString('hex')}`))
      : BigInt(stored);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  const text = scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits;
  return unscaled < 0n ? `-${text}` : text;
}
