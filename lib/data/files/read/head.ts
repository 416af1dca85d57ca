import { ByteReader } from './bytes.js';
import { Encoding } from './encoding.js';
import { ambiguous } from '../file.js';
import type { SampledFile } from './fingerprint.js';
import type { Format, FileHead } from '../formats/format.js';
import { countLines } from './frame.js';
import { refuseOtherKind } from './kind.js';

const LEAST_BYTES = 2 ** 16;
/** A head grows until it has this many rows, but beyond `AMPLE_BYTES` only for its first. */
const ROWS = 16;
const AMPLE_BYTES = 2 ** 22;

/** Reads enough of a text file to tell how it is laid out. */
export async function readHead(
  file: SampledFile,
  { countRows, readsMarkup }: Format<unknown>,
  maxRowBytes: number,
  encodingName?: string,
): Promise<FileHead> {
  const reader = new ByteReader(file, 0, LEAST_BYTES);
  // Only a format that counts its rows needs to see a whole one.
  const most = Math.max(AMPLE_BYTES, countRows ? maxRowBytes + LEAST_BYTES : 0);
  try {
    for (let length = LEAST_BYTES; ; length = Math.min(4 * length, most)) {
      const bytes = await reader.peek(0, length);
      refuseOtherKind(file.location, bytes, readsMarkup ? ['html'] : []);
      const head = headOf(file, bytes, bytes.length < length, encodingName);
      if (head.final || length === most) return head;
      const rows = (await countRows?.(head)) ?? countLines(head.units, head.newline);
      if (rows >= (length < AMPLE_BYTES ? ROWS : 1)) return head;
    }
  } finally {
    await reader.close();
  }
}

function headOf(file: SampledFile, bytes: Buffer, final: boolean, encodingName?: string): FileHead {
  const { location, path, pattern } = file;
  const encoding = new Encoding(bytes, encodingName);
  const body = bytes.subarray(encoding.start);
  const units = encoding.units(body);
  if (encodingName === undefined && units.slice(0, 2).includes('\0')) {
    const advice = 'If it is UTF-16, set the option encoding to "utf-16le" or "utf-16be".';
    throw ambiguous(location, `starts with a zero byte, so it is not UTF-8 text. ${advice}`);
  }
  const newline = !units.includes('\n') && units.includes('\r') ? '\r' : '\n';
  const decode = (start: number, end: number): string => {
    try {
      return encoding.decode(body.subarray(start * encoding.unit, end * encoding.unit));
    } catch {
      throw ambiguous(location, `has a header that ${wrongEncoding(encoding)}`);
    }
  };
  return { location, path, pattern, encoding, units, final, newline, decode };
}

export function wrongEncoding({ name }: Encoding): string {
  const advice = 'Set the option encoding to the one that it was saved in, such as "windows-1252".';
  return `is not valid ${name.toUpperCase()}. ${advice}`;
}
