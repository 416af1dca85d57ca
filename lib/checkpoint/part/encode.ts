/** Turns one rank's state, or what changed in it, into requests for a `StorageWriter`. */
import { writeChanges } from '../../state/codec/encode.js';
import { MAJOR } from '../../state/codec/format.js';
import type { Writer } from '../../state/codec/writer.js';
import type { Change } from '../../state/delta.js';
import type { Key } from '../../state/path.js';
import { checksumOf, writeRecord } from '../format/record.js';
import type { NamedTensor } from '../format/safetensors.js';
import { structureKey, tensorsKey } from '../metadata.js';
import type { BytesWriteRequest, PartMetadata, TensorWriteRequest } from '../metadata.js';
import { findArrays, nameArrays, type FoundArray } from './arrays.js';
import type { Difference, WholeState } from './baseline.js';

/**
 * Small files let one be made while others are written. The count keeps a header far below the
 * 100 MB that readers of safetensors accept.
 */
const FILE_LIMITS = { bytes: 16 * 1024 * 1024, tensors: 10_000 };

export interface Part {
  structure: BytesWriteRequest;
  tensors: TensorWriteRequest[];
  metadata: PartMetadata;
}

export interface Place {
  folder: string;
  nonce: string;
  rank: number;
}

export function encodeWhole({ state, arrays }: WholeState, place: Place): Part {
  return assemble(true, nameArrays(arrays), place, (writer) => writer.value(state, 0));
}

export function encodeDifference(difference: Difference, place: Place): Part {
  const { overwrites, rewritten, changes } = difference;
  const added = changes.flatMap(([path, change]) => arraysIn(change, [...path]));
  const arrays = nameArrays([...rewritten, ...added]);
  return assemble(false, arrays, place, (writer) => {
    writer.head(MAJOR.array, 2);
    writer.value(overwrites, 0);
    writeChanges(writer, changes);
  });
}

function arraysIn(change: Change, path: Key[]): FoundArray[] {
  if (change.op === 'set') return findArrays(change.value, path);
  if (change.op !== 'patch') return [];
  const lists = change.pieces.filter(({ added }) => Array.isArray(added));
  return [
    ...change.edits.flatMap(([index, edit]) => arraysIn(edit, [...path, index])),
    ...lists.flatMap(({ added }) => findArrays(added, [...path, 'added'])),
  ];
}

function assemble(
  whole: boolean,
  arrays: (FoundArray & NamedTensor)[],
  place: Place,
  writeBody: (writer: Writer) => void,
): Part {
  const key = structureKey(place.folder, place.rank);
  const detached = new Map(arrays.map(({ value, name }) => [value, name]));
  const bytes = writeRecord(key, writeBody, detached);
  const tensors = groupTensors(arrays, FILE_LIMITS).flatMap((group, file) => {
    const key = tensorsKey(place.folder, place.rank, file);
    return group.map(({ name, dtype, shape, data }) => ({ key, name, dtype, shape, data }));
  });
  const metadata = {
    whole,
    key,
    checksum: checksumOf(bytes),
    tensors: tensors.map(({ data, ...tensor }) => ({ ...tensor, byteLength: data.length })),
    bytes: tensors.reduce((sum, { data }) => sum + data.length, bytes.length),
  };
  const requests = tensors.map((tensor) => ({ ...tensor, nonce: place.nonce }));
  return { structure: { key, bytes }, tensors: requests, metadata };
}

/** Shares tensors out over files, in order. One that is over the limit has a file to itself. */
export function groupTensors<Tensor extends NamedTensor>(
  tensors: readonly Tensor[],
  limits: typeof FILE_LIMITS,
): Tensor[][] {
  const groups: Tensor[][] = [];
  let bytes = 0;
  for (const tensor of tensors) {
    const last = groups.at(-1);
    bytes += tensor.data.length;
    if (last && bytes <= limits.bytes && last.length < limits.tensors) {
      last.push(tensor);
    } else {
      groups.push([tensor]);
      bytes = tensor.data.length;
    }
  }
  return groups;
}
