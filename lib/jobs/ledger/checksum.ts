/**
 * A ledger's file ends its `created_by` with the CRC-32 of all its other bytes. Every reader of
 * Parquet passes over that field, and a program that rewrites the file replaces it, which would not
 * hold for key-value metadata. Files of Ray Data and of the first release have no checksum.
 */
import { checksum } from '../../checkpoint/format/checksum.js';

const LABEL = 'dogear ledger 2, crc32 ';
const DIGITS = 8;
/** Only the sort order of the columns follows the field. */
const TAIL_BYTES = 128;

export const UNSEALED = LABEL + '0'.repeat(DIGITS);

/** Fills in the checksum of a file that was written with `UNSEALED` as its creator. */
export function seal(file: Uint8Array): Uint8Array {
  const at = findDigits(file) as number;
  file.set(Buffer.from(digitsOf(file, at)), at);
  return file;
}

export function checkSeal(file: Uint8Array): void {
  const at = findDigits(file);
  if (at === undefined) return;
  const stored = Buffer.from(file.subarray(at, at + DIGITS)).toString('latin1');
  if (stored !== digitsOf(file, at)) throw new Error('It does not match its checksum.');
}

function findDigits(file: Uint8Array): number | undefined {
  const start = Math.max(0, file.length - TAIL_BYTES);
  const at = Buffer.from(file.subarray(start)).lastIndexOf(LABEL);
  return at < 0 ? undefined : start + at + LABEL.length;
}

function digitsOf(file: Uint8Array, at: number): string {
  const sum = checksum('', file.subarray(0, at), file.subarray(at + DIGITS));
  return sum.toString(16).padStart(DIGITS, '0');
}
