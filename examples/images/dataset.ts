/** Images in a folder for each class, such as `cat/1.jpg`. All of this runs on the workers. */
import { basename, dirname } from 'node:path';
import { defineDataset, wholeFiles, type Random } from 'dogear/data';
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';

export const SIDE = 16;

export interface Example {
  pixels: Float32Array;
  label: number;
}

interface Image {
  width: number;
  height: number;
  /** Red, green, blue and alpha. */
  data: Uint8Array;
}

/** Goes by the content, since downloaded images often have the wrong extension. */
function decode(path: string, bytes: Uint8Array): Image {
  try {
    if (bytes[0] === 0xff) return jpeg.decode(bytes, { useTArray: true });
    return PNG.sync.read(Buffer.from(bytes));
  } catch (cause) {
    throw new Error(`${JSON.stringify(path)} is no sound PNG or JPEG file.`, { cause });
  }
}

/** A random part of the image in gray, scaled to `SIDE` by `SIDE`. */
function randomCrop({ width, height, data }: Image, random: Random): Float32Array {
  const share = 0.85 + 0.15 * random();
  const [left, top] = [random() * (1 - share), random() * (1 - share)];
  return Float32Array.from({ length: SIDE * SIDE }, (_, i) => {
    const x = Math.floor(width * (left + (share * ((i % SIDE) + 0.5)) / SIDE));
    const y = Math.floor(height * (top + (share * (Math.floor(i / SIDE) + 0.5)) / SIDE));
    const at = 4 * (y * width + x);
    return (data[at] + data[at + 1] + data[at + 2]) / (3 * 255);
  });
}

export const images = defineDataset<Example, { root: string; classes: string[] }>(
  import.meta.url,
  ({ args: { root, classes } }) =>
    wholeFiles(`${root}/*/*.{png,jpg,jpeg}`).map(
      // Draws from `random`, unlike those from Math.random, are the same after a resume.
      ({ path, bytes }, random) => ({
        pixels: randomCrop(decode(path, bytes), random),
        label: classes.indexOf(basename(dirname(path))),
      }),
      { onError: 'skip' },
    ),
);
