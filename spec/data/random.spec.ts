import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { permutation } from '../../lib/data/permutation.js';
import { epochKey, fold, randomFor } from '../../lib/data/random.js';
import { times } from '../state/exact.js';

/** Pearson's statistic, which is near the number of cells when all are equally likely. */
function chiSquare(counts) {
  const mean = counts.reduce((sum, count) => sum + count) / counts.length;
  return counts.reduce((sum, count) => sum + (count - mean) ** 2 / mean, 0);
}

describe('randomness', () => {
  it('is Threefry-2x32 with 20 rounds', () => {
    const hex = (key) => key.map((word) => (word >>> 0).toString(16));
    expect(hex(fold([0, 0], 0))).toEqual(['6b200159', '99ba4efe']);
    expect(hex(fold([-1, -1], -1))).toEqual(['1cb996fc', 'bb002be7']);
  });

  it('is spread evenly over [0, 1), and shared by no two seeds, epochs, rows or draws', () => {
    const numbers = times(9, (i) => epochKey(i % 3, Math.floor(i / 3))).flatMap((key) =>
      times(1000, (row) => times(4, randomFor(key, (row % 2) * 2 ** 32 + (row >> 1)))).flat(),
    );
    expect(new Set(numbers).size).toBe(36_000);
    const counts = times(100, () => 0);
    for (const number of numbers) counts[Math.floor(number * 100)]++;
    expect(counts).toHaveLength(100);
    expect(chiSquare(counts)).toBeLessThan(150);
  });
});

describe('a permutation', () => {
  it('has each index once', () =>
    fc.assert(
      fc.property(fc.oneof(fc.nat(40), fc.nat(3000)), fc.nat(), (length, seed) => {
        const order = Int32Array.from(times(length, permutation(epochKey(seed, 0), length)));
        expect(order.sort().every((index, position) => index === position)).toBe(true);
      }),
    ));

  it('gives each order of four rows equally often', () => {
    const counts = {};
    for (let seed = 0; seed < 4800; seed++) {
      const order = times(4, permutation(epochKey(seed, 0), 4)).join('');
      counts[order] = (counts[order] ?? 0) + 1;
    }
    expect(Object.keys(counts)).toHaveLength(24);
    expect(chiSquare(Object.values(counts))).toBeLessThan(50);
  });

  it.each([1e9, Number.MAX_SAFE_INTEGER])('scatters neighbours over %d rows', (length) => {
    const order = times(20_000, permutation(epochKey(1, 0), length));
    expect(new Set(order).size).toBe(20_000);
    const tenth = (index) => Math.floor((10 * index) / length);
    const pairs = times(100, () => 0);
    for (let i = 0; i < order.length; i += 2) pairs[10 * tenth(order[i]) + tenth(order[i + 1])]++;
    expect(pairs).toHaveLength(100);
    expect(chiSquare(pairs)).toBeLessThan(150);
  });
});
