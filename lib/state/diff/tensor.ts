/**
 * Patches a tensor. The patch depends on the values alone, so it is the same whether they were read
 * whole or a device has picked out the blocks that changed.
 */
import { bufferOf, bytesPerElement, type Binary } from '../bytes.js';
import type { Patch } from '../delta.js';
import { BLOCK, library, visit, type Excerpt } from '../device.js';
import { childrenOf, isContainer, kindOf } from '../kind.js';
import { dataKind, dataLength, isLive, tryReadTensor } from '../tensor.js';
import type { HostTensor, LiveTensor, Tensor } from '../tensor.js';
import { alignBytes } from './align-bytes.js';
import { patchBytes } from './binary.js';
import { equal } from './equal.js';
import { Matching } from './matching.js';
import { addRun, toPatch, type Run } from './run.js';

/** Past this share of changed blocks, the tensor may have shifted, and is looked at as a whole. */
const MOST_CHANGED = 1 / 8;
/** This many blocks are enough to hide the cost of a native compare. */
const STRIDE = 256;
/** How many children of each container a glance takes in. */
const GLANCE = 4;

/**
 * A fast path: whether a glance shows a remote tensor in a value. That value will be diffed again
 * once the tensor is fetched, so a search for its items among the old ones would be wasted.
 */
export function isDeferred(value: unknown, depth = 3): boolean {
  if (!visit?.defer || !library) return false;
  const kind = kindOf(value);
  if (kind === 'tensor') return isLive(value as Tensor) && library.isRemote(value as LiveTensor);
  if (depth === 0 || !isContainer(kind)) return false;
  return childrenOf(value, kind, GLANCE)
    .slice(0, GLANCE)
    .some((child) => isDeferred(child, depth - 1));
}

/** Patches the data. The tensor may gain or lose rows, whose number follows from the length. */
export function patchTensor(held: HostTensor, tensor: Tensor): Patch | 'equal' | undefined {
  const row = held.shape.slice(1);
  const { dtype, shape } = tensor;
  const alike = held.dtype === dtype && Array.isArray(shape) && equal(row, shape.slice(1));
  if (!alike || held.shape.length === 0 || shape.length === 0 || dataLength(dtype, row) === 0) {
    return equal(held, tensor) ? 'equal' : undefined;
  }
  const patch = dtype !== 'string' && shape[0] === held.shape[0] && patchBlocks(held, tensor);
  const data = patch ? undefined : tryReadTensor(tensor);
  visit?.downloads?.delete(tensor);
  if (!data) return patch || undefined;
  if (!Array.isArray(data)) return patchBytes(held.data as Binary, data);
  const texts = data.map((text) => new Uint8Array(text));
  const { runs } = new Matching(held.data as Uint8Array[], texts).findMoves(0);
  return toPatch(runs, [], held.data.length, texts.length, (start, end) => texts.slice(start, end));
}

/** Gives nothing if too many blocks changed, or if the tensor cannot be read. */
function patchBlocks(held: HostTensor, tensor: Tensor): Patch | 'equal' | undefined {
  let suspects = isLive(tensor) ? visit?.device?.differences(held, tensor) : undefined;
  if (!suspects) {
    const data = tryReadTensor(tensor);
    if (!data) return undefined;
    suspects = [{ at: 0, bytes: bufferOf(data as Binary) }];
  }
  const before = bufferOf(held.data as Binary);
  const changed = changedBlocks(before, suspects, BLOCK * bytesPerElement(dataKind(held.dtype)));
  return changed && patchExcerpts(before, changed);
}

/** Narrows excerpts down to the longest stretches of blocks that differ, unless those are too many. */
function changedBlocks(before: Buffer, suspects: Excerpt[], block: number): Excerpt[] | undefined {
  const stretches: { at: number; end: number; blocks: Uint8Array[] }[] = [];
  let room = before.length * MOST_CHANGED;
  function search({ at, bytes }: Excerpt, start: number, end: number, step: number): void {
    for (let from = start; from < end && room >= 0; from += step) {
      const to = Math.min(from + step, end);
      if (before.compare(bytes, from, to, at + from, at + to) === 0) continue;
      if (step > block) {
        search({ at, bytes }, from, to, step / 16);
        continue;
      }
      if (stretches.at(-1)?.end !== at + from)
        stretches.push({ at: at + from, end: 0, blocks: [] });
      const last = stretches[stretches.length - 1];
      last.blocks.push(bytes.subarray(from, to));
      last.end = at + to;
      room -= to - from;
    }
  }
  for (const excerpt of suspects) search(excerpt, 0, excerpt.bytes.length, STRIDE * block);
  if (room < 0) return undefined;
  return stretches.map(({ at, blocks }) => ({ at, bytes: Buffer.concat(blocks) }));
}

/** As `patchBytes`, where only the excerpts are at hand, and all other bytes are unchanged. */
function patchExcerpts(before: Buffer, excerpts: Excerpt[]): Patch | 'equal' {
  const runs: Run[] = [];
  let done = 0;
  for (const { at, bytes } of excerpts) {
    addRun(runs, done, done, at - done);
    done = at + bytes.length;
    for (const { from, to, count } of alignBytes(before.subarray(at, done), bufferOf(bytes))) {
      addRun(runs, at + from, at + to, count);
    }
  }
  addRun(runs, done, done, before.length - done);
  let index = 0;
  return toPatch(runs, [], before.length, before.length, (start, end) => {
    if (start === end) return new Uint8Array();
    while (excerpts[index].at + excerpts[index].bytes.length < end) index++;
    const { at, bytes } = excerpts[index];
    return new Uint8Array(bytes.subarray(start - at, end - at));
  });
}
