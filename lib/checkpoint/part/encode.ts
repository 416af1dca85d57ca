/** Turns one rank's state, or what changed in it, into requests for a `StorageWriter`. */
import { BYTE, HASH_BYTES, MAJOR, writeChanges, Writer } from '../../state/encoding.js';
import type { Change } from '../../state/snapshots.js';
import type { Key } from '../../state/values.js';
import { checksumOf, writeRecord } from '../../storage/record.js';
import {
  structureKey,
  tensorsKey,
  type BytesWriteRequest,
  type PartMetadata,
  type TensorWriteRequest,
} from '../metadata.js';
import type { NamedTensor } from '../safetensors.js';
import { findArrays, nameArrays, type FoundArray } from './arrays.js';
import type { PartOperation, WholeState } from './sections.js';
import { slicesOf } from './slices.js';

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

export interface PartAddress {
  folder: string;
  nonce: string;
  rank: number;
  sequence: number;
}

/** The body of a part, and the oldest format that can hold it. */
interface Body {
  whole: boolean;
  version: number;
  arrays: FoundArray[];
  write(writer: Writer): void;
}

/** Starts an array that `BYTE.end` ends, so that steps can be joined without being counted. */
export const LIST_OF_STEPS = 0x9f;

export function encodeWhole({ state, arrays, sections }: WholeState, place: PartAddress): Part {
  const write = (writer: Writer): void => writer.value(state, 0);
  const part = assemble({ whole: true, version: 1, arrays, write }, place);
  if (sections.length > 0) part.metadata.sections = sections;
  return part;
}

/** `isPlain` says that the state has no sections and had none, and so that there is one step. */
export function encodeDelta(
  steps: readonly PartOperation[],
  isPlain: boolean,
  place: PartAddress,
): Part {
  const arrays = steps.flatMap(arraysOfStep);
  const write = (writer: Writer): void => steps.forEach((step) => writeStep(writer, step));
  if (isPlain) return assemble({ whole: false, version: 1, arrays, write }, place);
  return assemble(listOfSteps(arrays, write), place);
}

/** `steps` are results of `encodeSteps`, joined. */
export function encodeFold(steps: Uint8Array, place: PartAddress): Part {
  return assemble(
    listOfSteps([], (writer) => writer.raw(steps)),
    place,
  );
}

const stepWriter = new Writer();

/** Steps with their arrays inside, so that they need no other file. */
export function encodeSteps(steps: readonly PartOperation[]): Uint8Array {
  stepWriter.startFile();
  for (const step of steps) writeStep(stepWriter, step);
  return stepWriter.finishBytes(0).subarray(0, -HASH_BYTES);
}

function listOfSteps(arrays: FoundArray[], writeSteps: Body['write']): Body {
  const write = (writer: Writer): void => {
    writer.byte(LIST_OF_STEPS);
    writeSteps(writer);
    writer.byte(BYTE.end);
  };
  return { whole: false, version: 2, arrays, write };
}

function writeStep(writer: Writer, step: PartOperation): void {
  writer.head(MAJOR.array, step.op === 'remove' ? 1 : step.section ? 3 : 2);
  if (step.section) writer.value(step.section, 0);
  if (step.op === 'add') {
    writer.byte(BYTE.null);
    writer.value(step.lent.state, 0);
  } else if (step.op === 'replay') {
    writer.value([], 0);
    writer.raw(step.changes);
  } else if (step.op === 'differ') {
    writer.value(step.difference.overwrites, 0);
    writeChanges(writer, step.difference.changes);
  }
}

function arraysOfStep(step: PartOperation): FoundArray[] {
  if (step.op === 'add') return step.lent.arrays;
  if (step.op !== 'differ') return [];
  const { section = [], difference } = step;
  return [
    ...difference.rewritten.map((array) => ({ ...array, path: [...section, ...array.path] })),
    ...difference.changes.flatMap(([path, change]) => arraysIn(change, [...section, ...path])),
  ];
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

function assemble({ whole, version, arrays, write }: Body, place: PartAddress): Part {
  const key = structureKey(place.folder, place.rank);
  const named = nameArrays(arrays);
  const slices = named.flatMap((array) => slicesOf(array, FILE_LIMITS.bytes));
  const detached = new Map(named.map(({ value, name }) => [value, name]));
  const bytes = writeRecord(key, write, detached, slices.length > named.length ? 2 : version);
  const tensors = groupTensors(slices, FILE_LIMITS).flatMap((group, file) => {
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
