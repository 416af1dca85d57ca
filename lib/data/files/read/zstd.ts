/**
 * The reference zstd decoder, in zstddec's WebAssembly build. It is called directly, since that
 * package's own functions ignore its error codes, and keep the memory of a stream that is left early.
 */
import { DogearError } from '../../../errors.js';

/** What zstd.h declares. A negative result is an error code. */
interface Library {
  memory: { buffer: ArrayBuffer };
  malloc(bytes: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  ZSTD_decompress(output: number, capacity: number, input: number, length: number): number;
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

const INPUT_BYTES = 2 ** 17;
const OUTPUT_BYTES = 2 ** 18;
/** A `ZSTD_inBuffer` or `ZSTD_outBuffer` is three words: pointer, size and position. */
const BUFFER_WORDS = 3;

const OUT_OF_MEMORY = -64;
/** Sound data that cannot be read here, by the codes of zstd_errors.h. */
const LIMITS: Record<number, string> = {
  [-16]:
    'Its zstd window is over the limit of 128 MiB. Unpack it with `zstd -d --long=31`, ' +
    'and compress it again with --long=27 or less.',
  [-32]: 'Its zstd data needs a dictionary. Unpack it with `zstd -d -D`.',
  [OUT_OF_MEMORY]:
    'The zstd windows of the open files need over 2 GiB. Lower partitions or interleave, or add workers.',
};
const FAULTS: Record<number, string> = {
  [-10]: 'no frame starts where one should',
  [-22]: 'the checksum does not match',
  [-70]: 'it unpacks to more than it should',
};

/** The data may be sound, but is beyond this decoder. The message says what to do. */
export class ZstdLimit extends Error {}

/** zstddec shows its instance only to its first caller, so all copies of Dogear keep it on its class. */
const LIBRARY = Symbol.for('dogear.zstd');

let loading: Promise<Zstd> | undefined;

export function loadZstd(): Promise<Zstd> {
  return (loading ??= instantiate().then((library) => new Zstd(library)));
}

async function instantiate(): Promise<Library> {
  const { ZSTDDecoder } = await import('zstddec/stream');
  const decoder = new ZSTDDecoder();
  decoder._init = (result): void => {
    ZSTDDecoder.prototype._init(result);
    Reflect.set(ZSTDDecoder, LIBRARY, result.instance.exports);
  };
  await decoder.init();
  if (LIBRARY in ZSTDDecoder) return ZSTDDecoder[LIBRARY] as Library;
  const problem =
    'Dogear cannot read zstd on a thread where other code has started zstddec/stream.';
  throw new DogearError('INVALID_DATASET', `${problem} Read on workers, or start that code later.`);
}

export class Zstd {
  /** All streams share these, since none of them holds anything from one call to the next. */
  readonly #input: number;
  readonly #output: number;
  readonly #buffers: number;

  constructor(private readonly library: Library) {
    this.#input = this.#allocate(INPUT_BYTES);
    this.#output = this.#allocate(OUTPUT_BYTES);
    this.#buffers = this.#allocate(2 * 4 * BUFFER_WORDS);
  }

  /** Unpacks whole frames. It throws unless they are sound and give exactly `length` bytes. */
  decompress(packed: Uint8Array, length: number): Uint8Array {
    const { library } = this;
    const input = this.#allocate(packed.length + length + 1);
    const output = input + packed.length;
    try {
      this.#bytesAt(input, packed.length).set(packed);
      const found = check(library.ZSTD_decompress(output, length, input, packed.length));
      if (found !== length) throw new Error(`zstd gave ${found} bytes in place of ${length}`);
      return this.#bytesAt(output, length).slice();
    } finally {
      library.free(input);
    }
  }

  /** Unpacks any number of frames, and tells `onRead` how many more bytes it has used up. */
  async *stream(
    chunks: AsyncIterable<Uint8Array>,
    onRead: (bytes: number) => void,
  ): AsyncGenerator<Buffer, void> {
    const context = this.library.ZSTD_createDCtx() || check(OUT_OF_MEMORY);
    let isInFrame = false;
    try {
      for await (const chunk of chunks) {
        // The decoder leaves a frame's last byte unread until it has given all of that frame.
        for (let at = 0; at < chunk.length;) {
          const step = this.#step(context, chunk.subarray(at, at + INPUT_BYTES));
          at += step.read;
          isInFrame = step.isInFrame;
          onRead(step.read);
          if (step.bytes.length > 0) yield step.bytes;
        }
      }
      if (isInFrame) throw new Error('it ends inside a frame');
    } finally {
      this.library.ZSTD_freeDCtx(context);
    }
  }

  #step(context: number, packed: Uint8Array): { read: number; bytes: Buffer; isInFrame: boolean } {
    const { library } = this;
    // A call may grow the memory, which ends all views of it.
    const words = (): Uint32Array =>
      new Uint32Array(library.memory.buffer, this.#buffers, 2 * BUFFER_WORDS);
    this.#bytesAt(this.#input, packed.length).set(packed);
    words().set([this.#input, packed.length, 0, this.#output, OUTPUT_BYTES, 0]);
    const outBuffer = this.#buffers + 4 * BUFFER_WORDS;
    const isInFrame = check(library.ZSTD_decompressStream(context, outBuffer, this.#buffers)) > 0;
    const [, , read, , , written] = words();
    return { read, bytes: Buffer.from(this.#bytesAt(this.#output, written)), isInFrame };
  }

  #allocate(bytes: number): number {
    const pointer = bytes > 0 && bytes < 2 ** 31 ? this.library.malloc(bytes) : 0;
    if (!pointer) throw new Error(`zstd has no room for ${bytes} bytes`);
    return pointer;
  }

  #bytesAt(pointer: number, length: number): Uint8Array {
    return new Uint8Array(this.library.memory.buffer, pointer, length);
  }
}

function check(result: number): number {
  if (result >= 0) return result;
  if (result in LIMITS) throw new ZstdLimit(LIMITS[result]);
  throw new Error(FAULTS[result] ?? `zstd error ${-result}`);
}
