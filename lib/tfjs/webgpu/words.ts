/** Converts between a tensor's data on the host and its planes on a GPU. */
import { BLOCK, type Excerpt } from '../../state/device.js';
import { bytesOf, bytesPerElement, dataKind, viewAs, type HostTensor } from '../../state/values.js';
import type { GpuPin } from './backend.js';

/** The words of each plane of a tensor that was not cast. Floats move as integers, for their bits. */
export function toPlanes({ dtype, data }: HostTensor): Int32Array[] {
  const { buffer, byteOffset, length } = data as Uint8Array;
  if (dtype === 'bool') return [new Int32Array(data as Uint8Array)];
  const words = new Int32Array(buffer, byteOffset, length);
  if (dtype !== 'complex64') return [words];
  return [0, 1].map((part) => new Int32Array(length / 2).map((_, at) => words[2 * at + part]));
}

/** Some blocks of a tensor, one after another and in the host's form. */
export class FetchedBlocks {
  readonly #bytes: Uint8Array;
  readonly #bytesPerElement: number;

  /** `blocks` is ascending. Without it, all are fetched. */
  constructor(
    readonly pin: GpuPin,
    readonly blocks?: number[],
  ) {
    const kind = dataKind(pin.dtype);
    this.#bytesPerElement = bytesPerElement(kind) * pin.planes.length;
    const length = blocks ? wordsIn(blocks, pin.length) : pin.length;
    this.#bytes = bytesOf(viewAs(kind, new ArrayBuffer(length * this.#bytesPerElement)));
  }

  /** Takes words of one plane, from the start of the fetched block number `index` on. */
  receive(plane: number, index: number, words: Int32Array): void {
    const { dtype, planes } = this.pin;
    const { buffer } = this.#bytes;
    const View = dtype === 'bool' ? Uint8Array : planes[plane].isCast ? Float32Array : Int32Array;
    const values = new View(buffer as ArrayBuffer);
    if (planes.length === 1) return values.set(words, index * BLOCK);
    for (let i = 0; i < words.length; i++) values[2 * (index * BLOCK + i) + plane] = words[i];
  }

  /** An excerpt for each stretch of blocks. */
  excerpts(): Excerpt[] {
    const { blocks } = this;
    if (!blocks) return [{ at: 0, bytes: this.#bytes }];
    const size = BLOCK * this.#bytesPerElement;
    const excerpts: Excerpt[] = [];
    for (let start = 0, end = 1; start < blocks.length; end++) {
      if (blocks[end] === blocks[end - 1] + 1) continue;
      excerpts.push({
        at: blocks[start] * size,
        bytes: this.#bytes.subarray(start * size, end * size),
      });
      start = end;
    }
    return excerpts;
  }
}

/** How many words some blocks of a plane have. Only the plane's last block may be short. */
export function wordsIn(blocks: number[], length: number): number {
  const last = blocks.at(-1);
  return last === undefined
    ? 0
    : (blocks.length - 1) * BLOCK + Math.min(BLOCK, length - last * BLOCK);
}
