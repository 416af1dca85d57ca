/** Builds one rank's state from its parts. */
import { DogearError, quote } from '../../errors.js';
import { applyChanges } from '../../state/apply/state.js';
import { readChanges } from '../../state/codec/decode.js';
import { MAJOR } from '../../state/codec/format.js';
import type { Reader } from '../../state/codec/reader.js';
import { toTrie } from '../../state/flatten.js';
import type { Node } from '../../state/trie.js';
import { damaged, foreign } from '../format/checksum.js';
import { checksumOf, openRecord } from '../format/record.js';
import type { PartMetadata } from '../metadata.js';
import type { PartReader } from '../storage-reader.js';
import { applyOverwrite, type Overwrite } from './overwrites.js';

/** A part whose files have been read and checked. */
export interface ReadPart extends PartMetadata {
  body: Reader;
}

export async function readPart(
  reader: PartReader,
  part: PartMetadata,
  nonce: string,
): Promise<ReadPart> {
  const [[structure], tensors] = await Promise.all([
    reader.readBytes([{ key: part.key }]),
    reader.readTensors(part.tensors.map((tensor) => ({ ...tensor, nonce }))),
  ]);
  const detached = part.tensors.map(({ key, name, byteLength }, index) => {
    const data = tensors[index];
    if (data?.byteLength !== byteLength) {
      throw damaged(key, `does not have the ${byteLength} bytes of ${quote(name)}`);
    }
    const isAlone = data.buffer.byteLength === byteLength;
    return [name, (isAlone ? data : new Uint8Array(data)).buffer as ArrayBuffer] as const;
  });
  const body = openRecord(part.key, structure, new Map(detached));
  if (checksumOf(structure) !== part.checksum) throw foreign(part.key);
  return { ...part, body };
}

/** Returns the state after a part, as plain data or a trie. It uses up `root`, the one before. */
export function applyPart(root: Node, { whole, key, body }: ReadPart): Node {
  try {
    if (whole) return body.value(0);
    body.head(MAJOR.array);
    const trie = toTrie(root);
    for (const overwrite of body.value(0) as Overwrite[]) {
      if (!applyOverwrite(trie, overwrite)) body.fail('an array does not fit');
    }
    return applyChanges(trie, readChanges(body));
  } catch (error) {
    if (!(error instanceof DogearError) || error.code !== 'MALFORMED_DELTA') throw error;
    throw damaged(key, 'does not fit the rest of its checkpoint', error);
  }
}
