import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { random, state } from './arbitraries.js';
import { link, times, wholeSize } from './exact.js';

const text = (next, length) => String.fromCharCode(...times(length, () => 97 + next(26)));

/** Ways to make an item of a list, each with the most bytes that one takes. */
const ITEMS = {
  tokens: [3, (next) => next(50_000)],
  bits: [1, (next) => next(2)],
  'mostly zeros': [1, (next) => Number(next(20) === 0)],
  doubles: [9, (next) => next(1e9) / 7],
  'a few file names': [16, (next) => `shard-${next(4)}.jsonl`],
  texts: [102, (next) => text(next, 100)],
  'texts from one template': [170, (next) => `${'a'.repeat(77)}${text(next, 6)}${'z'.repeat(77)}`],
  rows: [75, (next) => ({ id: next(1e9), text: text(next, 50) })],
  lists: [62, (next) => times(20, () => next(50_000))],
  'typed arrays': [84, (next) => Int32Array.from(times(20, () => next(50_000)))],
};

/** Ways to change a list. Each returns how many new items it made, and in how many places. */
const EDITS = {
  'slots replaced': (list, next, make) => {
    for (let i = 0; i < 10; i++) list[next(list.length)] = make();
    return [10, 10];
  },
  'a head dropped': (list, next) => [0, list.splice(0, 1 + next(1500)) && 1],
  'a tail appended': (list, next, make) => [30, list.push(...times(30, make)) && 1],
  'a queue advanced': (list, next, make) => {
    list.splice(0, 50);
    return [50, list.push(...times(50, make)) && 2];
  },
  'most dropped and as much appended': (list, next, make) => {
    list.splice(0, 1200);
    return [1200, list.push(...times(1200, make)) && 2];
  },
  'items inserted': (list, next, make) => {
    for (let i = 0; i < 5; i++) list.splice(next(list.length), 0, make());
    return [5, 5];
  },
  'items removed': (list, next) => {
    for (let i = 0; i < 5; i++) list.splice(next(list.length), 1 + next(4));
    return [0, 5];
  },
  'a stretch replaced by a longer one': (list, next, make) => {
    list.splice(next(1000), 5, ...times(17, make));
    return [17, 1];
  },
  'items moved': (list, next) => {
    for (let i = 0; i < 3; i++)
      list.splice(next(list.length), 0, ...list.splice(next(list.length), 1));
    return [0, 9];
  },
};

const seeded = (check, numRuns = 3) =>
  fc.assert(
    fc.property(fc.noShrink(fc.noBias(fc.integer())), (seed) => check(random(seed))),
    { numRuns },
  );

describe('law 8: the size of a delta follows the change', () => {
  describe.each(Object.entries(ITEMS))('in a list of %s', (_, [itemBytes, makeItem]) => {
    it.each(Object.entries(EDITS))('with %s', (_, edit) => {
      seeded((next) => {
        const list = times(2000, () => makeItem(next));
        const { send } = link({ list });
        const [made, places] = edit(list, next, () => makeItem(next));
        // Where items repeat, it takes a few wrong guesses to find the true alignment.
        const perPlace = itemBytes <= 16 ? 128 : 12;
        expect(send({ list })).toBeLessThan(64 + made * itemBytes + places * perPlace);
      });
    });
  });

  describe.each([
    ['a Set', (keys) => new Set(keys)],
    ['a Map', (keys) => new Map(keys.map((key) => [key, key.repeat(20)]))],
    ['an object', (keys) => Object.fromEntries(keys.map((key) => [key, key.repeat(20)]))],
    [
      'an object in a list',
      (keys) => [Object.fromEntries(keys.map((key) => [key, key.repeat(20)]))],
    ],
  ])('in %s', (name, build) => {
    it.each(Object.entries(EDITS))('with %s', (_, edit) => {
      seeded((next) => {
        const keys = times(2000, () => text(next, 10));
        const { send } = link(build(keys));
        const [made, places] = edit(keys, next, () => text(next, 10));
        const tombstones = name === 'an object' ? 2000 + made - keys.length : 0;
        const entryBytes = name === 'a Set' ? 11 : 214;
        expect(send(build(keys))).toBeLessThan(
          64 + made * entryBytes + places * 16 + tombstones * 12,
        );
      }, 1);
    });
  });

  describe.each([Int32Array, Float64Array])('in a %o', (View) => {
    it.each(Object.entries(EDITS).filter(([name]) => name !== 'items moved'))(
      'with %s',
      (_, edit) => {
        seeded((next) => {
          const numbers = times(20_000, () => next(50_000));
          const { send } = link(View.from(numbers));
          const [made, places] = edit(numbers, next, () => next(50_000));
          expect(send(View.from(numbers))).toBeLessThan(
            64 + made * View.BYTES_PER_ELEMENT + places * 24,
          );
        });
      },
    );
  });

  it('in bytes that are mostly alike', () => {
    seeded((next) => {
      const seen = new Uint8Array(300_000);
      const { send } = link({ seen });
      for (let i = 0; i < 32; i++) seen[next(seen.length)] ^= 1 << next(8);
      expect(send({ seen })).toBeLessThan(64 + 32 * 8);
    });
  });

  it.each([
    [
      'a tenth are ones',
      (next) => Uint8Array.from(times(200_000, () => Number(next(10) === 0))),
      32,
    ],
    [
      'a hundredth are ones',
      (next) => Uint8Array.from(times(200_000, () => Number(next(100) === 0))),
      32,
    ],
    [
      'rows are padded',
      (next) => Int32Array.from(times(102_400, (i) => (i % 512 < 99 ? next(50_000) : 0))),
      512,
    ],
  ])('in binary data that shifts either way, where %s', (_, make, shift) => {
    seeded((next) => {
      const data = make(next);
      const { send } = link(data);
      expect(send(data.slice(shift))).toBeLessThan(data.byteLength / 100);
      expect(send(data)).toBeLessThan(data.byteLength / 50);
    });
  });

  it.each([
    [
      'readers, of which one ends and all advance',
      (next) => ({ at: 0, buffer: times(500, () => next(1e4)) }),
      (list) => (list.shift(), list.forEach((reader) => reader.at++)),
    ],
    [
      'rows, of which one leaves and all age',
      (next) => ({ text: text(next, 500), age: 0 }),
      (list) => (list.shift(), list.forEach((row) => row.age++)),
    ],
    [
      'lists, taken from in turn',
      (next) => times(500, () => next(1e4)),
      (list) => list.push(list.shift().slice(1)),
    ],
    [
      'lists, added to in turn',
      (next) => times(500, () => next(1e4)),
      (list) => list.push([...list.shift(), 1]),
    ],
    [
      'typed arrays, read from the front',
      (next) => Int32Array.from(times(500, () => next(1e4))),
      (list) => list.splice(0, list.length, ...list.slice(1).map((ints) => ints.slice(5))),
    ],
  ])('in a list of %s', (_, make, change) => {
    seeded((next) => {
      const list = times(4, () => make(next));
      const { send } = link(list);
      change(list);
      expect(send(list)).toBeLessThan(120);
    });
  });

  it('when a tenth of a list is filtered out', () => {
    seeded((next) => {
      const ids = times(5000, (i) => 1e6 + i);
      const kept = ids.filter(() => next(10) > 0);
      expect(link(ids).send(kept)).toBeLessThan(wholeSize(kept) / 4);
    });
  });

  it('when a list is rotated, reversed or sorted', () => {
    seeded((next) => {
      const tokens = times(5000, () => next(50_000));
      expect(link(tokens).send([...tokens.slice(2000), ...tokens.slice(0, 2000)])).toBeLessThan(
        200,
      );
      const texts = times(500, () => text(next, 100));
      expect(link(texts).send(texts.toReversed())).toBeLessThan(500 * 4);
      expect(link(texts).send(texts.toSorted())).toBeLessThan(500 * 6);
    });
  });

  it('deep inside lists, Maps and objects that also shift', () => {
    seeded((next) => {
      const entry = () => ({ hits: 0, bytes: Int32Array.from(times(500, () => next(1e9))) });
      const cache = new Map(times(50, (i) => [i, entry()]));
      const lists = times(50, () => times(500, () => next(50_000)));
      const { send } = link({ nested: [cache, lists] });
      const hit = cache.get(7);
      cache.delete(7);
      cache.set(7, hit);
      hit.hits++;
      hit.bytes[100]++;
      lists.shift();
      lists[0].splice(0, 10);
      lists.at(-1).push(1, 2, 3);
      expect(send({ nested: [cache, lists] })).toBeLessThan(200);
    });
  });

  it('and is at most about twice the state when everything changes', () => {
    fc.assert(
      fc.property(state, state, (before, after) => {
        const larger = Math.max(wholeSize(before), wholeSize(after));
        expect(link(before).send(after)).toBeLessThanOrEqual(2 * larger);
      }),
    );
    seeded((next) => {
      const makers = [
        ...Object.values(ITEMS).map(
          ([, make]) =>
            () =>
              times(2000, () => make(next)),
        ),
        () => Object.fromEntries(times(2000, () => [text(next, 5), { a: next(9), b: next(9) }])),
        () => Object.fromEntries(times(2000, () => [`k${next(3000)}`, next(9)])),
        () => new Map(times(2000, () => [next(3000), next(9)])),
        () => Uint8Array.from(times(20_000, () => next(2))),
      ];
      for (const make of makers) {
        const after = make();
        expect(link(make()).send(after)).toBeLessThan(2.1 * wholeSize(after));
      }
    }, 1);
  });

  it.each([
    ['distinct', (i, side) => ({ id: 2 * i + side })],
    ['alike to the hash', (i, side) => ({ a: [[[times(1100, () => 0)]]][0].concat(2 * i + side) })],
  ])('reading each item a bounded number of times when all change and are %s', (_, make) => {
    const readsPerItem = (length) => {
      let reads = 0;
      const counting = { get: (list, index) => (reads++, list[index]) };
      const { sender } = link(times(length, (i) => make(i, 0)));
      sender.generateDelta(
        new Proxy(
          times(length, (i) => make(i, 1)),
          counting,
        ),
      );
      return reads / length;
    };
    expect(readsPerItem(800)).toBeLessThan(1.25 * readsPerItem(100));
  });
});
