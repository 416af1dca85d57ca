import { Hash } from '../../lib/state/codec/hash.js';

/** Gives any bytes a valid checksum, so that they reach the parser. */
export function withChecksum(body) {
  const bytes = Buffer.concat([Buffer.from(body), Buffer.alloc(8)]);
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  view.setFloat64(body.length, new Hash().finish(view, body.length));
  return bytes;
}

/** The header of a snapshot, and the start of a change to the path []. */
export const START = [0xd0, 1, 0x85, 0, 0, 0xf5, 0xf6, 0xbf, 0xf6];
