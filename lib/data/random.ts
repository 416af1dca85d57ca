/**
 * Randomness without state, by the block cipher Threefry-2x32 (Salmon and others, 2011). Stored
 * loader states rely on every number that comes from here, so none may ever change.
 */

/** Names a stream of random numbers, in 64 bits. */
export type RandomKey = readonly [number, number];

/**
 * Gives numbers from 0 up to, but not including, 1. In a pipeline they follow from the seed, the
 * epoch, the round of each `repeat`, the branch of each `mix`, the stage, the partition and the
 * row's place there. No two rows or stages share them, and timing, workers and resumes do not
 * change them.
 *
 * @example
 * images.map((image, random) => (random() < 0.5 ? flip(image) : image));
 */
export type Random = () => number;

const ROTATIONS = [13, 15, 26, 6, 17, 29, 16, 24];

/** Derives a key from a key and a safe integer. No two integers give the same one. */
export function fold(key: RandomKey, value: number): RandomKey {
  let [a, b] = key;
  let c = a ^ b ^ 0x1bd11bda;
  let x = ((value | 0) + a) | 0;
  let y = (Math.floor(value / 2 ** 32) + b) | 0;
  for (let group = 0; group < 5; group++) {
    for (let round = 0; round < 4; round++) {
      const bits = ROTATIONS[4 * (group & 1) + round];
      x = (x + y) | 0;
      y = ((y << bits) | (y >>> (32 - bits))) ^ x;
    }
    const used = a;
    a = b;
    b = c;
    c = used;
    x = (x + a) | 0;
    y = (y + b + group + 1) | 0;
  }
  return [x, y];
}

/** The key from which all of an epoch's randomness is derived. */
export function epochKey(seed: number, epoch: number): RandomKey {
  return fold(fold([0, 0], seed), epoch);
}

/** The number at one place of a key's stream. */
export function draw(key: RandomKey, place: number): number {
  const [low, high] = fold(key, place);
  return ((high >>> 11) * 2 ** 32 + (low >>> 0)) / 2 ** 53;
}

/** The stream of the row at `place`. It costs next to nothing until it is drawn from. */
export function randomFor(key: RandomKey, place: number): Random {
  let own: RandomKey | undefined;
  let drawn = 0;
  return () => draw((own ??= fold(key, place)), drawn++);
}
