import { bufferOf, type Binary } from '../bytes.js';
import type { Patch } from '../delta.js';
import { visit, type Excerpt } from '../device.js';
import type { Trail } from '../path.js';
import { dataLength, isLive, readTensor, type HostTensor, type Tensor } from '../tensor.js';
import { alignBytes } from './align-bytes.js';
import { equal } from './equal.js';
import { Matching } from './matching.js';
import { addRun, toPatch, type Run } from './run.js';

/** Gives no patch if it would keep `least` bytes or fewer. */
export function patchBytes(held: Binary, value: Binary, least = -1): Patch | 'equal' | undefined {
  const after = bufferOf(value);
  const runs = alignBytes(bufferOf(held), after);
  if (runs.reduce((kept, run) => kept + run.count, 0) <= least) return undefined;
  const take = (start: number, end: number): Uint8Array =>
    new Uint8Array(after.subarray(start, end));
  return toPatch(runs, [], held.byteLength, after.length, take);
}

/** Patches the data. The tensor may gain or lose rows, whose number follows from the length. */
export function patchTensor(
  held: HostTensor,
  tensor: Tensor,
  trail: Trail,
): Patch | 'equal' | undefined {
  const row = held.shape.slice(1);
  const { dtype, shape } = tensor;
  const alike = held.dtype === dtype && Array.isArray(shape) && equal(row, shape.slice(1));
  if (!alike || held.shape.length === 0 || shape.length === 0 || dataLength(dtype, row) === 0) {
    return equal(held, tensor) ? 'equal' : undefined;
  }
  const onDevice = isLive(tensor) && shape[0] === held.shape[0];
  const excerpts = onDevice ? visit?.device?.differences(held, tensor) : undefined;
  if (excerpts) return patchExcerpts(bufferOf(held.data as Binary), excerpts);

  const data = readTensor(tensor, trail);
  visit?.downloads?.delete(tensor);
  if (!Array.isArray(data)) return patchBytes(held.data as Binary, data);
  const texts = data.map((text) => new Uint8Array(text));
  const { runs } = new Matching(held.data as Uint8Array[], texts).findMoves(0);
  return toPatch(runs, [], held.data.length, texts.length, (start, end) => texts.slice(start, end));
}

/** As `patchBytes`, where only the excerpts are at hand, and all other bytes are unchanged. */
function patchExcerpts(before: Buffer, excerpts: Excerpt[]): Patch | 'equal' {
  const runs: Run[] = [];
  let done = 0;
  for (const { at, bytes } of excerpts) {
    addRun(runs, done, done, at - done);
    done = at + bytes.length;
    for (const { from, count } of alignBytes(before.subarray(at, done), bufferOf(bytes), false)) {
      addRun(runs, at + from, at + from, count);
    }
  }
  addRun(runs, done, done, before.length - done);
  let index = 0;
  return toPatch(runs, [], before.length, before.length, (start, end) => {
    if (start === end) return new Uint8Array();
    while (excerpts[index].at + excerpts[index].bytes.length < end) index++;
    const { at, bytes } = excerpts[index];
    return bytes.slice(start - at, end - at);
  });
}
