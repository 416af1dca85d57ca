import { brotliDecompressSync, unzipSync } from 'node:zlib';
import type { CompressionCodec, Compressors } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { loadZstd } from '../../read/zstd.js';

/** zlib checks gzip's checksum, and stops at the length that is expected. */
const CODECS: Compressors = {
  ...compressors,
  UNCOMPRESSED: (input) => new Uint8Array(input),
  GZIP: (input, length) => unzipSync(input, { maxOutputLength: length }),
  BROTLI: (input, length) => brotliDecompressSync(input, { maxOutputLength: length }),
};

/** Gives a page's content in memory of its own, which its header says is `length` bytes long. */
export type Decompress = (input: Buffer, length: number) => Buffer;

export async function decompressorOf(codec: CompressionCodec): Promise<Decompress> {
  const zstd = codec === 'ZSTD' ? await loadZstd() : undefined;
  const run = zstd ? zstd.decompress.bind(zstd) : CODECS[codec];
  if (!run) throw new Error(`the codec ${codec} is not supported`);
  return (input, length) => {
    // An empty page may be stored as nothing, which is no valid stream.
    if (length === 0) return Buffer.alloc(0);
    const output = isCredible(codec, input, length) ? run(input, length) : undefined;
    if (output?.length !== length) throw new Error('a page is not as long as its header says');
    return Buffer.from(output.buffer, output.byteOffset, length);
  };
}

/** These decoders set aside whatever length they are told, and give all of it back. */
function isCredible(codec: CompressionCodec, input: Buffer, length: number): boolean {
  if (codec === 'SNAPPY') return readVarInt(readerOf(input)) === length;
  return !codec.startsWith('LZ4') || length <= 256 * input.length;
}

/** A place in some bytes, as hyparquet's functions take it. */
export function readerOf(bytes: Uint8Array): { view: DataView; offset: number } {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
}
