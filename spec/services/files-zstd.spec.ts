import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { text } from '../../lib/data/files/formats/text.js';
import { expectRefusal, expectSameRows, fileOf, read, rowsOf } from '../data/files/reading.js';
import { anyTextFiles, onDisk, runs } from '../data/files/resuming.js';
import { skippableFrame } from '../data/files/zstd-frames.js';

const PROGRAM = fileURLToPath(new URL('../../.ci/zstd/prefix/bin/zstd', import.meta.url));
const zstd = (input: string | Buffer, ...flags: string[]) =>
  execFileSync(PROGRAM, ['-q', '-c', ...flags], { input, maxBuffer: 2 ** 30 });

/** Rows that do not compress, so that only a window that holds them all finds their repeat. */
const noise = (count: number) =>
  Array.from({ length: count }, (_, i) =>
    createHash('shake128', { outputLength: 750 }).update(String(i)).digest('base64'),
  );
const rows = noise(2000);
const content = `${rows.join('\n')}\n`;

describe('a file from the zstd tool', () => {
  it.each(['-1', '-19', '--no-check', '--rsyncable', `--stream-size=${content.length}`])(
    'is read when it was made with %s',
    async (flag) => expectSameRows(await rowsOf(text(fileOf(zstd(content, flag)))), rows),
  );

  it('may have several frames that end inside rows, and skippable frames', async () => {
    const frames = [content.slice(0, 1234), '', content.slice(1234)].map((part) => zstd(part));
    const packed = Buffer.concat(frames.flatMap((frame) => [skippableFrame(4), frame]));
    expectSameRows(await rowsOf(text(fileOf(Buffer.concat([packed, skippableFrame(9)])))), rows);
  });

  it('may have a long window', async () => {
    const far = noise(20_000);
    const packed = zstd([...far, ...far].join('\n'), '--long=27');
    expect(packed.length).toBeLessThan(16e6);
    expectSameRows(await rowsOf(text(fileOf(packed))), [...far, ...far]);
  });

  it('is refused if a window is past the limit, in any frame', async () => {
    const wide = zstd(content, '--long=31');
    for (const packed of [wide, Buffer.concat([zstd(content), wide])]) {
      await expectRefusal(text(fileOf(packed)), 'UNREADABLE_FILE', /window.*128 MiB/);
    }
  });

  it('is refused and named as suspect when it is cut short or fails its checksum', async () => {
    const packed = zstd(content);
    const flipped = Buffer.from(packed);
    flipped[packed.length - 1] ^= 1;
    await expectRefusal(text(fileOf(flipped)), 'UNREADABLE_FILE', /checksum/);
    for (const damaged of [flipped, packed.subarray(0, -1), packed.subarray(0, 700_000)]) {
      const file = fileOf(damaged);
      await expect(read(text(file, { onError: 'skip' }))).rejects.toMatchObject({
        suspectFile: file,
      });
    }
  });

  it.each([
    ['small', 0.1],
    ['large', 0.02],
  ] as const)('that is %s gives each row once, wherever a reading stops', async (size, share) => {
    const pack = (bytes: Buffer) =>
      Buffer.concat([zstd(bytes.subarray(0, 7)), zstd(bytes.subarray(7))]);
    await fc.assert(anyTextFiles(size, onDisk, { txt: pack, gz: pack, zst: pack }), runs(share));
  });
});
