/** The two steps that bring tensors to the host. Each takes all tensors in one submission. */
import { BLOCK } from '../../state/device.js';
import type { GpuPin } from './backend.js';
import { Submission, type Dispatch } from './submission.js';
import { wordsIn, type FetchedBlocks } from './words.js';

/** When memory is short, tensors are read through a buffer of this many bytes. */
const SMALL_PIECE = 1024 * 1024;

/** A pinned tensor, and a buffer for each of its planes with what the host has of it. */
export interface Mirrored {
  pin: GpuPin;
  mirror: GPUBuffer[];
}

/**
 * Adds a compare to a submission, which makes each mirror equal to its tensor. The lists that it
 * returns then get the blocks in which each differed.
 */
export function findChanges(submission: Submission, tensors: Mirrored[]): number[][] {
  const { gpu } = submission;
  const firstBits = startsOf(tensors.map(({ pin }) => Math.ceil(pin.length / BLOCK)));
  const changes = tensors.map((): number[] => []);
  const size = 4 * Math.ceil(firstBits[tensors.length] / 32);
  const flags = submission.storage(size);
  const dispatches = tensors.flatMap(({ pin, mirror }, index) =>
    pin.planes.flatMap(({ buffer }, plane) =>
      gpu.segments(pin.length).map(({ firstBlock, blocks, offset, size }) => ({
        blocks,
        first: firstBits[index] + firstBlock,
        bindings: [
          { buffer, offset, size },
          { buffer: mirror[plane], offset, size },
          { buffer: flags },
        ],
      })),
    ),
  );
  submission.dispatch(gpu.kernels.compare, dispatches);
  submission.read({ buffer: flags, offset: 0, size }, (words) => {
    let index = 0;
    for (const bit of setBits(words)) {
      while (bit >= firstBits[index + 1]) index++;
      changes[index].push(bit - firstBits[index]);
    }
  });
  return changes;
}

/** Adds the reading of the wanted blocks to a submission. Scattered ones are gathered first. */
export function readBlocks(submission: Submission, wanted: FetchedBlocks[]): void {
  const { gpu } = submission;
  const listed: number[][] = [];
  const gathers: (Dispatch & { size: number; receive: (words: Int32Array) => void })[] = [];
  let first = 0;
  for (const target of wanted) {
    const { pin, blocks: all } = target;
    let done = 0;
    for (const { firstBlock, blocks, offset, size } of gpu.segments(pin.length)) {
      const index = all ? done : firstBlock;
      while (all && all[done] < firstBlock + blocks) done++;
      const list = all?.slice(index, done).map((block) => block - firstBlock);
      if (list?.length === 0) continue;
      for (const [plane, { buffer }] of pin.planes.entries()) {
        const receive = (words: Int32Array): void => target.receive(plane, index, words);
        const bindings = [{ buffer, offset, size }];
        if (!list) submission.read(bindings[0], receive);
        else
          gathers.push({
            blocks: list.length,
            first,
            bindings,
            size: 4 * wordsIn(list, size / 4),
            receive,
          });
      }
      if (list) first += listed[listed.push(list) - 1].length;
    }
  }
  if (gathers.length === 0) return;
  const list = { buffer: submission.storage(Uint32Array.from(listed.flat())) };
  const slices = submission.slices(gathers.map(({ size }) => size));
  for (const [index, { bindings, receive }] of gathers.entries()) {
    bindings.push(slices[index], list);
    submission.read(slices[index], receive);
  }
  submission.dispatch(gpu.kernels.gather, gathers);
}

/** Reads a whole tensor with next to no memory on the device, at the price of many waits. */
export async function readInPieces(target: FetchedBlocks): Promise<void> {
  const { gpu, planes, length } = target.pin;
  for (const [plane, { buffer }] of planes.entries()) {
    for (const { firstBlock, offset, size } of gpu.segments(length, SMALL_PIECE)) {
      target.pin.flush();
      await Submission.run(gpu, (submission) =>
        submission.read({ buffer, offset, size }, (words) =>
          target.receive(plane, firstBlock, words),
        ),
      );
    }
  }
}

/** Where each of some stretches starts if they are joined, and last where they end. */
function startsOf(lengths: number[]): number[] {
  let end = 0;
  return [0, ...lengths.map((length) => (end += length))];
}

function* setBits(words: Int32Array): Generator<number> {
  for (let index = 0; index < words.length; index++) {
    for (let word = words[index]; word !== 0; word &= word - 1) {
      yield 32 * index + 31 - Math.clz32(word & -word);
    }
  }
}
