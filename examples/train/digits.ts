/**
 * Handwritten digits from the MNIST database of Yann LeCun, Corinna Cortes and Christopher Burges:
 * the 10,000 in Juan Cazala's `mnist` package.
 */
import { createRequire } from 'node:module';
import { defineDataset, type Indexed } from 'dogear/data';

export const SIDE = 28;

export interface Digit {
  pixels: number[];
  label: number;
}

interface Args {
  split: 'train' | 'validation' | 'test';
  /** Uses only so many images of each digit. The default is all. */
  perDigit?: number;
}

interface Images {
  length: number;
  get(index: number): number[];
}

const mnist: Images[] = createRequire(import.meta.url)('mnist');
const all = Array.from({ length: 10 }, (_, label) =>
  Array.from({ length: mnist[label].length }, (_, index) => ({ label, index })),
).flat();

/** Of every twenty images, one is kept for validation and one for the test. */
function splitOf(index: number): Args['split'] {
  return index % 20 === 0 ? 'test' : index % 20 === 10 ? 'validation' : 'train';
}

function imagesFor({ split, perDigit = Infinity }: Args): typeof all {
  return all.filter(({ index }) => index < perDigit && splitOf(index) === split);
}

export const digits = defineDataset<Digit, Args>(import.meta.url, ({ args }): Indexed<Digit> => {
  const images = imagesFor(args);
  return {
    length: images.length,
    get(row, random) {
      const { label, index } = images[row];
      // Draws from `random`, unlike those from Math.random, are the same after a resume.
      const shift = args.split === 'train' ? Math.floor(random() * 3) - 1 : 0;
      const image = mnist[label].get(index);
      return { label, pixels: image.map((_, at) => image[at + shift] ?? 0) };
    },
  };
});
