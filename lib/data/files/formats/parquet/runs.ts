import { readVarInt } from 'hyparquet/src/thrift.js';
import { readerOf } from './codecs.js';

/**
 * Fills `output` from Parquet's mix of repeated and bit-packed runs, with integers of `width` bits
 * that may not pass `most`. hyparquet's decoder trusts the length of a run, so that one damaged bit
 * can keep it busy for minutes or fill the heap.
 */
export function readRuns<Output extends Uint16Array | Uint32Array>(
  bytes: Buffer,
  width: number,
  most: number,
  output: Output,
): Output {
  if (width > 32) throw new Error('a page has integers of over 32 bits');
  const reader = readerOf(bytes);
  const mask = 2 ** width - 1;
  for (let filled = 0; filled < output.length;) {
    const header = readVarInt(reader) >>> 0;
    const isPacked = header % 2 === 1;
    const length = (header >>> 1) * (isPacked ? 8 : 1);
    const count = Math.min(length, output.length - filled);
    const start = reader.offset;
    // The padding of the last packed run may be left out.
    if (start + Math.ceil((width * (isPacked ? count : 1)) / 8) > bytes.length) {
      throw new Error('a run of values passes the end of its page');
    }
    let highest = 0;
    if (isPacked) {
      for (let i = 0, at = start, held = 0, bits = 0; i < count; i++, bits -= width) {
        let value = held;
        for (; bits < width; bits += 8) value |= bytes[at++] << bits;
        // What is left of the last byte belongs to the next value.
        held = bytes[at - 1] >>> (8 - (bits - width));
        value = (value & mask) >>> 0;
        output[filled + i] = value;
        if (value > highest) highest = value;
      }
      reader.offset += (length / 8) * width;
    } else {
      const size = Math.ceil(width / 8);
      highest = size && bytes.readUIntLE(start, size);
      output.fill(highest, filled, filled + count);
      reader.offset += size;
    }
    if (count > 0 && highest > most) throw new Error('a page has a level or an index out of range');
    filled += count;
  }
  return output;
}
