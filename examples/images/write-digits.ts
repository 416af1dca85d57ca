/**
 * Writes a tree to try the example on: a folder for each digit, with PNG and JPEG files. They are
 * from the MNIST database of Yann LeCun, Corinna Cortes and Christopher Burges, as Juan Cazala's
 * `mnist` package has it.
 */
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { program } from 'commander';
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';

const SIDE = 28;

program
  .argument('<folder>', 'where to write')
  .option('--per-digit <count>', 'how many images of each digit', Number, 200)
  .parse();

const mnist: { length: number; get(index: number): number[] }[] = createRequire(import.meta.url)(
  'mnist',
);
for (let digit = 0; digit < 10; digit++) {
  const folder = join(program.args[0], String(digit));
  mkdirSync(folder, { recursive: true });
  for (let i = 0; i < Math.min(program.opts().perDigit, mnist[digit].length); i++) {
    const colors = mnist[digit].get(i).flatMap((ink) => [255 * ink, 255 * ink, 255 * ink, 255]);
    const image = { width: SIDE, height: SIDE, data: Buffer.from(colors) };
    // Most are PNG, since the JPEG encoder is slow to start.
    if (i % 20 === 0) writeFileSync(join(folder, `${i}.jpg`), jpeg.encode(image, 90).data);
    else writeFileSync(join(folder, `${i}.png`), PNG.sync.write(image as PNG));
  }
}
