import { isUint8Array } from 'node:util/types';
import { DogearError, quote } from '../errors.js';
import { A_STRING, checkArgument, checkOptions, integer, type Rule } from '../options.js';
import type { ByteRange } from './storage.js';
import { isTemporary } from './temporary.js';

const BYTES: Rule = ['a Uint8Array', isUint8Array];

export function checkKey(key: string): void {
  checkArgument('A storage', 'a key', key, A_STRING);
  checkParts(key, key.split('/'));
}

/** A prefix is the start of a key, so its last part may be unfinished. */
export function checkPrefix(prefix: string): void {
  checkArgument('A storage', 'a prefix', prefix, A_STRING);
  const parts = prefix.split('/');
  checkParts(prefix, /^\.?$/.test(parts[parts.length - 1]) ? parts.slice(0, -1) : parts);
}

export function checkRead(key: string, range: ByteRange | undefined): void {
  checkKey(key);
  if (range === undefined) return;
  checkOptions('A range', range, { start: integer(0), end: integer(0) });
  checkArgument('A range', 'start', range.start, integer(0));
  checkArgument('A range', 'end', range.end, integer(range.start));
}

export function checkWrite(key: string, bytes: Uint8Array): void {
  checkKey(key);
  checkArgument('A storage', 'a value', bytes, BYTES);
}

function checkParts(key: string, parts: string[]): void {
  const fault = parts.map(faultOf).find(Boolean);
  if (!fault) return;
  throw new DogearError(
    'INVALID_KEY',
    `Expected a key inside the storage, such as "parts/1"; found ${quote(key)}, with ${fault}.`,
  );
}

function faultOf(part: string): string | undefined {
  if (part === '') return 'an empty part';
  if (part === '.' || part === '..') return `the part "${part}"`;
  if (/[\\\p{Cc}\p{Cs}]/u.test(part)) return 'a backslash, control character or lone surrogate';
  if (Buffer.byteLength(part) > 255) return 'a part of over 255 bytes';
  if (isTemporary(part)) return 'a name that is kept for temporary files';
  return undefined;
}
