/** A good row is kept between runs, since a run whose rows all fail could not tell why. */
import { decodeRecord, encodeRecord } from '../../checkpoint/format/record.js';
import { copy } from '../../state/copy.js';
import { Trail } from '../../state/path.js';
import type { Caller } from './caller.js';

const KEY = 'witness';

export function packWitness(witness: Caller['witness']): Uint8Array | null {
  try {
    return witness ? encodeRecord(KEY, copy(witness, new Trail())) : null;
  } catch {
    return null; // A row may have the key that a state may not.
  }
}

export function unpackWitness(bytes: Uint8Array | null): Caller['witness'] {
  return bytes ? decodeRecord(KEY, bytes) : undefined;
}
