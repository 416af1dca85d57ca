/** A good row is kept between runs, since a run whose rows all fail could not tell why. */
import { decodeRecord, encodeRecord } from '../../checkpoint/format/record.js';
import { copy } from '../../state/copy.js';
import { Trail } from '../../state/path.js';

/** A row for which `process` gave results that could be written. */
export interface Witness {
  row: unknown;
}

const KEY = 'witness';

export function packWitness(witness: Witness | undefined): Uint8Array | null {
  try {
    return witness ? encodeRecord(KEY, copy(witness, new Trail())) : null;
  } catch {
    return null; // A row may have the key that a state may not.
  }
}

export function unpackWitness(bytes: Uint8Array | null): Witness | undefined {
  return bytes ? decodeRecord(KEY, bytes) : undefined;
}
