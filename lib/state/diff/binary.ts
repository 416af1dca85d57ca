import { bufferOf, type Binary } from '../bytes.js';
import type { Patch } from '../delta.js';
import { alignBytes } from './align-bytes.js';
import { toPatch } from './run.js';

/** Gives no patch if it would keep `least` bytes or fewer. */
export function patchBytes(held: Binary, value: Binary, least = -1): Patch | 'equal' | undefined {
  const after = bufferOf(value);
  const runs = alignBytes(bufferOf(held), after);
  if (runs.reduce((kept, run) => kept + run.count, 0) <= least) return undefined;
  const take = (start: number, end: number): Uint8Array =>
    new Uint8Array(after.subarray(start, end));
  return toPatch(runs, [], held.byteLength, after.length, take);
}
