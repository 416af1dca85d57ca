/** Builds one rank's state from its parts. */
import { DogearError } from '../../errors.js';
import { BYTE, MAJOR, readChanges, type Reader } from '../../state/encoding.js';
import {
  ABSENT,
  adopt,
  applyChanges,
  Branch,
  branchKeys,
  fromTrie,
  type Change,
  type Delta,
  type Node,
} from '../../state/snapshots.js';
import {
  isObject,
  kindOf,
  setOwn,
  Trail,
  type Key,
  type Path,
  type PlainObject,
} from '../../state/values.js';
import { damaged, foreign } from '../../storage/checksum.js';
import { checksumOf, openRecord } from '../../storage/record.js';
import type { PartMetadata } from '../metadata.js';
import type { PartReader } from '../storage-reader.js';
import { LIST_OF_STEPS } from './encode.js';
import { valueAt, withValues, type PlacedValue } from './lookup.js';
import { applyOverwrite, type Overwrite } from './overwrites.js';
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
  readonly #sections = new Map<string, PlacedValue>();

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

/**
 * Applies changes to a state that is being loaded. To turn all of it into a trie and back would cost
 * several times the load, so only the objects that changes lead through become branches.
 */

/** Uses up `before`, which is plain data or an earlier result, and the changes. */
function replay(before: Node, changes: Delta['changes']): Node {
  const others = changes.filter(([path, change]) => !assign(before, path, change));
  const root = others.reduce((node: Node, [path]) => branchAlong(node, path, 0), before);
  return applyChanges(root, others, adopt);
}

/** A fast path for a scalar that replaces a scalar, which needs no branch. Says whether it applied. */
function assign(root: Node, path: Path, change: Change): boolean {
  if (change.op !== 'set' || isObject(change.value) || path.length === 0) return false;
  const parent = path.slice(0, -1).reduce(childOf, root) as PlainObject;
  const key = path[path.length - 1];
  const held = parent instanceof Branch ? ABSENT : childOf(parent, key);
  if (held === ABSENT || isObject(held)) return false;
  setOwn(parent, key, change.value);
  return true;
}

/** It does not go into a leaf, where the paths of a delta never lead. */
function childOf(node: Node, key: string): Node {
  if (node instanceof Branch) return node.get(key);
  const has = kindOf(node) === 'Object' && Object.hasOwn(node as object, key);
  return has ? (node as PlainObject)[key] : ABSENT;
}

function branchAlong(node: Node, path: Path, depth: number): Node {
  const branch = node instanceof Branch ? node : toBranch(node);
  if (!branch) return node;
  if (depth < path.length) {
    branch.set(path[depth], branchAlong(branch.get(path[depth]), path, depth + 1));
  }
  return branch;
}

/** Its children stay plain data. A leaf gives none. */
function toBranch(value: unknown): Branch | undefined {
  const keys = branchKeys(value);
  if (keys.length === 0) return undefined;
  const branch = new Branch();
  for (const key of keys) branch.set(key, (value as PlainObject)[key]);
  return branch;
}
