import { crc32 } from 'node:zlib';
import { DogearError, quoteWhole } from '../errors.js';

/** The version of a file that needs nothing later. docs/contributing/checkpoint-format.md describes them all. */
export const VERSION = 1;
const NEWEST_VERSION = 2;

/** One call of `crc32` takes less than 2 GiB. */
const SLICE = 2 ** 30;

/** The CRC-32 of a file's key and then its bytes, so that a file in another's place fails too. */
export function checksum(key: string, ...spans: Uint8Array[]): number {
  let sum = crc32(key);
  for (const span of spans) {
    for (let at = 0; at < span.length; at += SLICE) sum = crc32(span.subarray(at, at + SLICE), sum);
  }
  return sum;
}

/** For a file whose checksum holds, since damage can look like any version. */
export function checkVersion(key: string, version: number): void {
  if (version === VERSION || version === NEWEST_VERSION) return;
  const problem = `${quoteWhole(key)} has format ${version}, and this release reads up to ${NEWEST_VERSION}.`;
  throw new DogearError('UNSUPPORTED_VERSION', `${problem} Upgrade Dogear.`);
}

export function damaged(key: string, problem: string, cause?: unknown): DogearError {
  const message = `${quoteWhole(key)} ${problem}.`;
  return new DogearError('DAMAGED_CHECKPOINT', message, cause ? { cause } : {});
}

/** For a sound file, such as a copy that broke off leaves among those of an earlier run. */
export function foreign(key: string): DogearError {
  return damaged(key, 'comes from another store');
}

export function isDamage(error: unknown): error is DogearError {
  return error instanceof DogearError && error.code === 'DAMAGED_CHECKPOINT';
}

/** Gives the error that tells of damage, if that is how the work ends. Any other is thrown. */
export async function findDamage(work: Promise<unknown>): Promise<DogearError | undefined> {
  try {
    await work;
  } catch (error) {
    if (isDamage(error)) return error;
    throw error;
  }
}
