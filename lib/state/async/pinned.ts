import { bufferOf, bytesOf, bytesPerElement, copyBinary, viewAs, type Binary } from '../bytes.js';
import { SMALLEST_ON_DEVICE, type Device, type Excerpt, type Pin } from '../device.js';
import { kindOf, type BinaryKind } from '../kind.js';
import type { Trail } from '../path.js';
import { dataKind, dataLength, readTensor, samplePositions } from '../tensor.js';
import type { HostTensor, LiveTensor } from '../tensor.js';

type Data = HostTensor['data'];

/** Stands in a captured state for a tensor whose values have yet to come from its device. */
export class PinnedTensor implements LiveTensor {
  readonly dtype: LiveTensor['dtype'];
  readonly shape: number[];
  readonly dataId: object;
  readonly isDisposed = false;
  /** Once fetched, the values are those of `base`, but for the excerpts. */
  base: HostTensor | undefined;
  excerpts: Excerpt[] = [];
  #data: Data | undefined;

  constructor(
    tensor: LiveTensor,
    readonly pin: Pin,
  ) {
    this.dtype = tensor.dtype;
    this.shape = [...tensor.shape];
    this.dataId = tensor.dataId;
  }

  get byteLength(): number {
    return dataLength(this.dtype, this.shape) * bytesPerElement(dataKind(this.dtype));
  }

  /** Excerpts that cover all of it. They share the memory of `base`, so that nothing is copied. */
  parts(): Excerpt[] {
    if (!this.base) return this.excerpts;
    const old = bytesOf(this.base.data as Binary);
    const parts: Excerpt[] = [];
    let done = 0;
    for (const excerpt of this.excerpts) {
      parts.push({ at: done, bytes: old.subarray(done, excerpt.at) }, excerpt);
      done = excerpt.at + excerpt.bytes.length;
    }
    parts.push({ at: done, bytes: old.subarray(done) });
    return parts.filter(({ bytes }) => bytes.length > 0);
  }

  dataSync(): Data {
    if (this.#data) return this.#data;
    const parts = this.parts();
    let whole = parts[0]?.bytes;
    if (whole?.length !== this.byteLength || whole.buffer.byteLength !== whole.length) {
      whole = new Uint8Array(this.byteLength);
      for (const { at, bytes } of parts) whole.set(bytes, at);
    }
    return (this.#data = viewAs(dataKind(this.dtype), whole.buffer as ArrayBuffer) as Data);
  }

  dispose(): void {
    this.pin.release();
  }
}

/** Answers a diff's questions about pinned tensors that have been fetched, without joining their parts. */
export const FETCHED: Device = {
  differences(held, tensor) {
    if (!(tensor instanceof PinnedTensor)) return undefined;
    return held === tensor.base ? tensor.excerpts : tensor.parts();
  },

  equal(held, tensor) {
    return this.differences(held, tensor)?.every(({ at, bytes }) =>
      bufferOf(held.data as Binary)
        .subarray(at, at + bytes.length)
        .equals(bytes),
    );
  },

  sample(tensor) {
    if (!(tensor instanceof PinnedTensor) || tensor.byteLength < SMALLEST_ON_DEVICE) return;
    const [kind, parts] = [dataKind(tensor.dtype), tensor.parts()];
    const size = bytesPerElement(kind);
    const positions = samplePositions(tensor.byteLength / size);
    const sample = new Uint8Array(positions.length * size);
    for (const [index, position] of positions.entries()) {
      const { at, bytes } = parts.findLast((part) => part.at <= position * size) as Excerpt;
      sample.set(bytes.subarray(position * size - at).subarray(0, size), index * size);
    }
    return viewAs(kind, sample.buffer) as ArrayLike<number>;
  },

  patched: () => undefined,
  sweep: () => undefined,
};

/** What we use of a `tf.Tensor` to read it through tfjs. */
interface Awaitable extends LiveTensor {
  kept?: boolean;
  clone?(): Awaitable;
  data(): Promise<Binary>;
}

/** The pin for a backend that `dogear/tfjs` does not serve: the whole download, started at once. */
export class Download implements Pin {
  readonly excerpts: Promise<Excerpt[]>;

  constructor(tensor: LiveTensor, trail: Trail) {
    const { dtype, shape, dataId } = tensor;
    this.excerpts = (async () => {
      let clone: Awaitable | undefined;
      try {
        // The clone shares the values, and outlives a `dispose`, an `assign` and the end of a `tidy`.
        clone = (tensor as Awaitable).clone?.();
        if (clone) clone.kept = true;
        const values = await (clone ?? (tensor as Awaitable)).data();
        const dataSync = (): Data => copyBinary(values, kindOf(values) as BinaryKind) as Data;
        const read = { dtype, shape, dataId, dataSync } as LiveTensor;
        return [{ at: 0, bytes: bytesOf(readTensor(read) as Binary) }];
      } catch (cause) {
        throw trail.error(
          'UNREADABLE_TENSOR',
          'is a tensor that its backend could not read.',
          cause,
        );
      } finally {
        clone?.dispose();
      }
    })();
    this.excerpts.catch(() => undefined); // It is reported at its turn, if that comes.
  }

  release(): void {
    // The download frees what it holds when it ends.
  }
}
