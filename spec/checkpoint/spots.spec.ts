import fc from 'fast-check';
import { expect, it } from 'vitest';
import { applySpots, findSpots } from '../../lib/checkpoint/part/spots.js';

it('spots hold every changed word, at the edges of blocks and at an odd end too', () => {
  const length = fc.oneof(
    fc.integer({ min: 1, max: 40 }),
    fc.integer({ min: 16_380, max: 16_390 }),
  );
  const fromEnd = fc.array(fc.oneof(fc.nat(12), fc.nat()));
  fc.assert(
    fc.property(length, fromEnd, (length, places) => {
      const [before, after] = [new Int32Array(length), new Int32Array(length)];
      for (const place of places) after[length - 1 - (place % length)] = 1 << (place % 32);
      const [held, next] = [before, after].map(({ buffer }) => Buffer.from(buffer));
      const spots = findSpots(held, next);
      applySpots(held, spots);
      expect(held.equals(next)).toBe(true);
      expect(spots.words.length).toBeLessThanOrEqual(3 * places.length);
    }),
  );
});
