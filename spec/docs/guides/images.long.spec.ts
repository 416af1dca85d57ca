import jpeg from 'jpeg-js';
import { expect, it } from 'vitest';
import { openGuide } from '../guide.js';
import { killAt } from './kill-at.js';

const photo = (shade) =>
  jpeg.encode({ width: 8, height: 8, data: Buffer.alloc(8 * 8 * 4, shade) }).data;

it('the guide to images counts each one once in each epoch through a kill, and names a broken one', async () => {
  const guide = openGuide('images');
  for (let n = 0; n < 40; n++) guide.write(`photos/cat/${n}.jpg`, photo(n));
  for (let n = 0; n < 25; n++) guide.write(`photos/dog/${n}.JPEG`, photo(100 + n));
  guide.write('photos/dog/broken.jpg', 'Not found');

  const killed = await guide.node(...killAt(/^Step 7$/, ['read.mjs']));
  const { stdout } = await guide.node(['read.mjs']);

  const lines = stdout.trim().split('\n');
  expect(killed.stderr).toContain('photos/dog/broken.jpg');
  expect(lines[0]).toBe('Step 8');
  expect(JSON.parse(lines.at(-1))).toEqual({ counts: { cat: 120, dog: 75 }, skipped: 3 });
});
