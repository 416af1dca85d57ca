import { bytesOf } from '../../state/bytes.js';
import type { Piece } from '../../state/delta.js';
import type { Excerpt } from '../../state/device.js';
import type { DeviceTensor, Handle, Ops, Type, Values } from './binding.js';
import { Ranges } from './ranges.js';

/** A changed tensor is downloaded in blocks of this many values. */
const BLOCK = 256;

/**
 * A baseline's twin on the device. It is made from the host's copy, never from the caller's tensor,
 * whose memory may be that of a JS array that the caller can still write to.
 */
export class Mirror {
  readonly #type: Type;
  #ops: Ops;
  #flat: Handle;

  constructor(
    readonly values: Values,
    like: DeviceTensor,
  ) {
    this.#type = like.dtype === 'complex64' ? 'float32' : like.dtype;
    this.#ops = like.ops.fork();
    this.#flat = this.#ops.upload(this.#type, values);
  }

  equals(tensor: DeviceTensor): boolean {
    return !anyAlong(tensor.ops, this.#compare(tensor).mask, 0)[0];
  }

  /** Downloads the blocks that differ, or gives nothing if so many do that all should be. */
  differences(tensor: DeviceTensor): Excerpt[] | undefined {
    const { ops, length } = tensor;
    const { mask, flagsPerValue } = this.#compare(tensor);
    if (!anyAlong(ops, mask, 0)[0]) return [];

    const blocks = Math.floor(length / BLOCK);
    const width = BLOCK * flagsPerValue;
    const whole = ops.run('Slice', [mask, ops.integers(0), ops.integers(blocks * width)]);
    const changed = anyAlong(ops, ops.run('Reshape', [whole, ops.integers(blocks, width)]), 1);
    const ranges = new Ranges(length);
    changed.forEach((flag, block) => flag && ranges.add(block * BLOCK, (block + 1) * BLOCK));
    ranges.add(blocks * BLOCK, length); // What follows the last whole block is fetched unasked.
    if (ranges.coverTooMuch) return undefined;

    const bytes = bytesOf(gather(tensor, ranges.positions()));
    const size = this.values.BYTES_PER_ELEMENT;
    let taken = 0;
    return ranges.list.map(({ start, end }) => ({
      at: start * size,
      bytes: bytes.subarray(taken, (taken += (end - start) * size)),
    }));
  }

  /** Repeats a patch that `values` has had in place. Returns false if a new mirror is quicker. */
  follow(pieces: readonly Piece[]): boolean {
    const size = this.values.BYTES_PER_ELEMENT;
    const ranges = new Ranges(this.values.length);
    let end = 0;
    for (const { count, added } of pieces) {
      const start = end + count;
      end = start + added.length;
      if (end > start) ranges.add(Math.floor(start / size), Math.ceil(end / size));
    }
    if (ranges.coverTooMuch) return false;

    const old = this.#ops;
    this.#ops = old.fork();
    try {
      const positions = old.upload('int32', ranges.positions());
      const values = old.upload(this.#type, ranges.pick(this.values));
      this.#flat = this.#ops.run('InplaceUpdate', [this.#flat, positions, values]);
    } finally {
      old.free();
    }
    return true;
  }

  free(): void {
    this.#ops.free();
  }

  /** Flags each word that differs. No op but the last copies any memory. */
  #compare(tensor: DeviceTensor): { mask: Handle; flagsPerValue: number } {
    const { ops, length } = tensor;
    const compare = (view: (flat: Handle) => Handle): Handle =>
      ops.run('NotEqual', [view(flatView(tensor)), view(this.#flat)]);
    if (this.#type !== 'float32') return { mask: compare((flat) => flat), flagsPerValue: 1 };

    // Floats are compared as integers, for their bits. Not as int32, which a GPU hands to the host.
    if (length % 2 === 0) {
      const pairs = ops.integers(-1, 2);
      const mask = compare((flat) =>
        ops.run('Bitcast', [ops.run('Reshape', [flat, pairs])], { type: 'int64' }),
      );
      return { mask, flagsPerValue: 1 / 2 };
    }
    const halves = compare((flat) => ops.run('Bitcast', [flat], { type: 'int16' }));
    return { mask: ops.run('Reshape', [halves, ops.integers(-1)]), flagsPerValue: 2 };
  }
}

/** Downloads the values at the given positions of a tensor's data. */
export function gather(tensor: DeviceTensor, positions: Int32Array): Values {
  const { ops } = tensor;
  return ops.download(ops.run('Gather', [flatView(tensor), ops.upload('int32', positions)]));
}

/** The tensor as a host record lays it out. */
function flatView({ ops, handle, dtype }: DeviceTensor): Handle {
  const parts = dtype === 'complex64' ? ops.run('Bitcast', [handle], { type: 'float32' }) : handle;
  return ops.run('Reshape', [parts, ops.integers(-1)]);
}

/** Downloads whether any flag is set along an axis. */
function anyAlong(ops: Ops, mask: Handle, axis: number): Values {
  if (ops.onGpu) return ops.download(ops.run('Any', [mask, ops.integers(axis)]));
  // On a CPU, `Any` takes one flag at a time, and this is four times as fast.
  const most = ops.run('Max', [ops.run('Cast', [mask], { DstT: 'uint8' }), ops.integers(axis)]);
  return ops.download(ops.run('Cast', [most], { DstT: 'bool' }));
}
