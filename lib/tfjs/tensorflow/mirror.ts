import { BLOCK, type Excerpt } from '../../state/device.js';
import type { Piece } from '../../state/snapshots.js';
import { bytesOf } from '../../state/values.js';
import type { DeviceTensor, Handle, Ops, Type, Values } from './binding.js';

/** Which of a tensor's whole blocks differ from a mirror. The flags are on the device. */
export interface BlockComparison {
  mirror: Mirror;
  isEqual: boolean;
  flags: Handle;
}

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

  /** Reads both once, and downloads one byte. `kept` gets the flags. */
  compare(tensor: DeviceTensor, kept: Ops): BlockComparison {
    const { ops, length } = tensor;
    const { mask, flagsPerValue } = this.#mask(tensor);
    const [blocks, width] = [Math.floor(length / BLOCK), BLOCK * flagsPerValue];
    const slice = (from: number, count: number): Handle =>
      ops.run('Slice', [mask, ops.integers(from), ops.integers(count)]);
    const rows = ops.run('Reshape', [slice(0, blocks * width), ops.integers(blocks, width)]);
    const flags = anyInRows(ops, rows, kept);
    const any = (all: Handle): Handle => ops.run('Any', [all, ops.integers(0)]);
    const differs = ops.run('LogicalOr', [any(flags), any(slice(blocks * width, -1))]);
    return { mirror: this, isEqual: !ops.download(differs)[0], flags };
  }

  /** Downloads the blocks that differ, or gives nothing if so many do that all should be. */
  differences(tensor: DeviceTensor, { isEqual, flags }: BlockComparison): Excerpt[] | undefined {
    if (isEqual) return [];
    const { ops, length } = tensor;
    const changed = ops.download(flags);
    const blocks = changed.length;
    const ranges = new Ranges(length);
    for (let at = changed.indexOf(1); at >= 0; at = changed.indexOf(1, at + 1)) {
      ranges.add(at * BLOCK, (at + 1) * BLOCK);
    }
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
  #mask(tensor: DeviceTensor): { mask: Handle; flagsPerValue: number } {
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

/** Whether any flag is set in each row. The result belongs to `kept`. */
function anyInRows(ops: Ops, mask: Handle, kept: Ops): Handle {
  if (ops.onGpu) return kept.run('Any', [mask, ops.integers(1)]);
  // On a CPU, `Any` takes one flag at a time, and this is four times as fast.
  const most = ops.run('Max', [ops.run('Cast', [mask], { DstT: 'uint8' }), ops.integers(1)]);
  return kept.run('Cast', [most], { DstT: 'bool' });
}

/** Past this share of a tensor, moving all of it is quicker than picking out parts. */
const MOST = 1 / 8;

/** Some stretches of a tensor's data, in order. */
class Ranges {
  readonly list: { start: number; end: number }[] = [];
  #count = 0;

  constructor(readonly length: number) {}

  get coverTooMuch(): boolean {
    return this.#count > this.length * MOST;
  }

  /** Appends a stretch, cut off at the end of the data, and joined to the last if they touch. */
  add(start: number, end: number): void {
    const last = this.list.at(-1);
    start = Math.max(start, last?.end ?? 0);
    end = Math.min(end, this.length);
    if (start >= end) return;
    this.#count += end - start;
    if (last?.end === start) last.end = end;
    else this.list.push({ start, end });
  }

  positions(): Int32Array {
    const positions = new Int32Array(this.#count);
    let index = 0;
    for (const { start, end } of this.list) {
      for (let at = start; at < end; at++) positions[index++] = at;
    }
    return positions;
  }

  /** Copies whole stretches, since a trip through a JS number may alter a NaN. */
  pick(values: Values): Values {
    const picked = values.slice(0, this.#count);
    let index = 0;
    for (const { start, end } of this.list) {
      picked.set(values.subarray(start, end), index);
      index += end - start;
    }
    return picked;
  }
}
