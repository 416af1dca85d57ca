import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { toPatterns } from '../../../lib/data/files/locate/pattern.js';
import { contentOf } from '../../../lib/data/files/read/bytes.js';
import { findFileSet } from '../../../lib/data/files/read/file-set.js';
import { loadZstd } from '../../../lib/data/files/read/zstd.js';
import { expectRefusal, fileOf, read, rowsOf } from './reading.js';
import { skippableFrame, storedFrame } from './zstd-frames.js';

const rows = Array.from({ length: 60 }, (_, id) => ({ id }));
const content = rows.map((row) => JSON.stringify(row) + '\n').join('');
/** That content as the zstd tool packs it, with a checksum. */
const packed = Buffer.from(
  'KLUv/QRYbQQAYgQMEcBnOF3Hv39aakRKmazv+wwB5Ji2bduWJEmS3LZt2/7/X5IkSWYQgnKLHIAohVGOOyCwk9IBRcoVpki5whYpV5gi5QorolxhRZYrrIhyhRUpp7Ai5RZWpJzCipQrTJFyhS1SToWdFDFXrmxhJEXGlRNbWEgRcOW+lvD2EZYIOcKIJEcYkUwuB3sE5MrTAg==',
  'base64',
);

describe('zstd', () => {
  it('is read in any number of frames, among skippable ones, whatever the name', async () => {
    const frames = [skippableFrame(4), packed, storedFrame(''), skippableFrame(300_000), packed];
    expect(await rowsOf(jsonl(fileOf(Buffer.concat(frames))))).toEqual([...rows, ...rows]);
  });

  it('is refused wherever it is cut short', async () => {
    for (let length = 4; length < packed.length; length += 3) {
      const source = jsonl(fileOf(packed.subarray(0, length)), { onError: 'skip' });
      await expectRefusal(source, 'UNREADABLE_FILE', /zstd data is damaged or cut short/);
    }
  });

  it('gives the right rows or an error, whichever byte has a flipped bit', async () => {
    for (let at = 4; at < packed.length; at++) {
      const damaged = Buffer.from(packed);
      damaged[at] ^= 1 << (at % 8);
      const outcome = await rowsOf(jsonl(fileOf(damaged))).catch(({ code }) => code);
      expect([rows, 'UNREADABLE_FILE']).toContainEqual(outcome);
    }
  });

  it('is refused if other bytes follow it', async () => {
    const file = fileOf(Buffer.concat([packed, Buffer.from(content)]));
    await expectRefusal(jsonl(file), 'UNREADABLE_FILE', /no frame starts/);
  });

  it('may have a window of 128 MiB, and no more', async () => {
    expect(await rowsOf(text(fileOf(storedFrame('a', 27))))).toEqual(['a']);
    await expectRefusal(text(fileOf(storedFrame('a', 28))), 'UNREADABLE_FILE', /window.*128 MiB/);
  });

  it('gives back the memory of a file that is left early', async () => {
    // Twenty of these windows would not fit in the decoder's memory.
    const source = text(fileOf(storedFrame('row\n'.repeat(150_000), 27)));
    for (let i = 0; i < 20; i++) expect(await rowsOf(source, { limit: 1 })).toEqual(['row']);
  });

  it('unpacks a page only to the length that it should have', async () => {
    const zstd = await loadZstd();
    expect(Buffer.from(zstd.decompress(packed, content.length)).toString()).toBe(content);
    for (const length of [content.length - 1, content.length + 1, -1, 2 ** 32]) {
      expect(() => zstd.decompress(packed, length)).toThrow();
    }
  });
});

describe('a damaged file', () => {
  const long = content.repeat(2000);
  it.each([
    ['a wrong value', '7'],
    ['a broken row', '!'],
  ])('is named as suspect when gzip first gives %s', async (_, character) => {
    const damaged = gzipSync(long, { level: 0 });
    damaged.write(character, damaged.indexOf('{"id":1}', 200_000) + 6);
    const file = fileOf(damaged);
    const error = await read(jsonl(file)).catch((error) => error);
    expect({ ...error }).toMatchObject({ code: 'UNREADABLE_FILE', suspectFile: file });
  });

  it('is not suspected for a row that was broken before it was packed', async () => {
    const error = await read(jsonl(fileOf(gzipSync(`${content}!\n`)))).catch((error) => error);
    expect(error.code).toBe('BROKEN_ROW');
    expect(error).not.toHaveProperty('suspectFile');
  });
});

it.each([
  ['plain', Buffer.from],
  ['gzip', gzipSync],
  ['zstd', storedFrame],
])('the content of a %s file is streamed from any offset', async (_, pack) => {
  const whole = content.repeat(5000);
  const { files } = await findFileSet(toPatterns('text', fileOf(pack(whole))));
  for (const offset of [0, 1, 2 ** 20 + 7, whole.length, whole.length + 1]) {
    let found = '';
    for await (const bytes of contentOf(files[0], offset)) found += bytes;
    expect(found === whole.slice(offset)).toBe(true);
  }
});
