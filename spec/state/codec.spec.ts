/** The edges of the writer and the reader, and what only checkpoints use of them. */
import { describe, expect, it } from 'vitest';
import { Reader } from '../../lib/state/codec/reader.js';
import { Writer } from '../../lib/state/codec/writer.js';
import { expectExact, times } from './exact.js';

describe('the codec', () => {
  function write(value, detached?) {
    const writer = new Writer();
    writer.startFile(detached);
    writer.value(value, 0);
    return Buffer.from(writer.finishBytes(writer.finishHash()).slice(0, -8).buffer);
  }
  const read = (bytes, detached?) =>
    new Reader(bytes, new DataView(bytes.buffer), 0, bytes.length, detached).value(0);

  it.each([
    [255, '18ff'],
    [256, '190100'],
    [2 ** 32, '1b0000000100000000'],
    [new Float64Array(new BigInt64Array([-1n]).buffer)[0], 'fb7ff8000000000000'],
    ['é'.repeat(12), `7818${'c3a9'.repeat(12)}`],
  ])('writes %o in its one shortest form', (value, hex) => {
    expect(write(value).toString('hex')).toBe(hex);
  });

  it('writes values that cross the end of its buffer in any place', () => {
    const values = [times(70_000, () => true), 'é'.repeat(40_000), 'a'.repeat(70_000), '\ufffd'];
    expect(JSON.stringify(read(write(values))) === JSON.stringify(values)).toBe(true);
  });

  it('does not take text for ASCII when as many bytes are free as it has characters', () => {
    const filling = times(4, () => 'a'.repeat(16_360)); // Nearly all of the buffer's 64 KiB.
    for (let length = 24; length < 300; length++) {
      const text = 'é'.padEnd(length, 'z');
      expect(read(write([...filling, text])).at(-1)).toBe(text);
    }
  });

  it('reads long text whose characters cross the ends of its slices, unless one is cut', () => {
    const text = `\ufeff${'😀'.repeat(2 ** 22)}語`;
    const bytes = write(text);
    expect(read(bytes) === text).toBe(true);
    bytes.set([0x61, 0xe8, 0xaa], bytes.length - 3);
    expect(() => read(bytes)).toThrow('text is not UTF-8');
  });

  it('names detached data in its place, and keeps Buffers whole in a file', () => {
    const large = Float32Array.of(1, 2);
    const bytes = write([large, Buffer.from('a')], new Map([[large, 'name']]));
    const [attached, small] = read(bytes, new Map([['name', large.buffer]]));
    expectExact([attached, small], [large, Buffer.from('a')]);
    expect(attached.buffer).toBe(large.buffer);
  });
});
