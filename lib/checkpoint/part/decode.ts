/** Builds one rank's state from its parts. */
import { DogearError } from '../../errors.js';
import { readChanges } from '../../state/codec/decode.js';
import { BYTE, MAJOR } from '../../state/codec/format.js';
import type { Reader } from '../../state/codec/reader.js';
import { fromTrie } from '../../state/flatten.js';
import { Trail, type Key } from '../../state/path.js';
import type { Node } from '../../state/trie.js';
import { damaged, foreign } from '../format/checksum.js';
import { checksumOf, openRecord } from '../format/record.js';
import type { PartMetadata } from '../metadata.js';
import type { PartReader } from '../storage-reader.js';
import { LIST_OF_STEPS } from './encode.js';
import { valueAt, withValues, type Placed } from './lookup.js';
import { applyOverwrite, type Overwrite } from './overwrites.js';
import { replay } from './replay.js';
import { nameOfSection } from './sections.js';
import { readArrays } from './slices.js';

/** A part whose files have been read and checked. */
export interface ReadPart {
  metadata: PartMetadata;
  body: Reader;
}

export async function readPart(
  reader: PartReader,
  metadata: PartMetadata,
  nonce: string,
): Promise<ReadPart> {
  const { key, tensors, checksum } = metadata;
  const [[structure], arrays] = await Promise.all([
    reader.readBytes([{ key }]),
    readArrays(
      reader,
      tensors.map((tensor) => ({ ...tensor, nonce })),
    ),
  ]);
  const body = openRecord(key, structure, arrays);
  if (checksumOf(structure) !== checksum) throw foreign(key);
  return { metadata, body };
}

/** A state that is being put together: a whole part, and then deltas in order. */
export class Assembly {
  /** As each section's value, it is plain data with the branches of a trie where steps needed them. */
  #root: Node;
  readonly #sections = new Map<string, Placed>();

  apply({ metadata, body }: ReadPart): void {
    try {
      if (metadata.whole) this.#start(body.value(0), metadata.sections ?? []);
      else if (!body.skip(LIST_OF_STEPS)) this.#step(body);
      else while (!body.skip(BYTE.end)) this.#step(body);
    } catch (error) {
      if (!(error instanceof DogearError) || error.code !== 'MALFORMED_DELTA') throw error;
      throw damaged(metadata.key, 'does not fit the rest of its checkpoint', error);
    }
  }

  /** The state, with tensors as host records. The caller owns it. */
  finish(): unknown {
    const sections = [...this.#sections.values()];
    return withValues(
      toPlain(this.#root),
      sections.map(({ path, value }) => ({ path, value: toPlain(value) })),
    );
  }

  #start(state: unknown, sections: Key[][]): void {
    for (const path of sections) {
      this.#sections.set(nameOfSection(path), { path, value: valueAt(state, path) });
    }
    const holes = sections.map((path) => ({ path, value: null }));
    this.#root = withValues(state, holes);
  }

  #step(body: Reader): void {
    const length = body.head(MAJOR.array);
    if (length === 2) return void (this.#root = differ(this.#root, body));
    const path = body.value(0) as Key[];
    const name = nameOfSection(path);
    if (length === 1) return void this.#sections.delete(name);
    if (body.skip(BYTE.null)) return void this.#sections.set(name, { path, value: body.value(0) });
    const section = this.#sections.get(name) ?? body.fail('it changes a section that is not there');
    section.value = differ(section.value, body);
  }
}

/** Reads overwrites and changes, and returns the state after them. It uses up the one before. */
function differ(before: Node, body: Reader): Node {
  for (const overwrite of body.value(0) as Overwrite[]) {
    if (!applyOverwrite(before, overwrite)) body.fail('an array does not fit');
  }
  return replay(before, readChanges(body));
}

function toPlain(node: Node): unknown {
  return fromTrie(node, new Trail(), (leaf) => leaf);
}
