import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sharded } from '../../../lib/data/index.js';
import { DataLoader } from '../../../lib/loader/index.js';
import { open, pull, range, read, readEach, rejection, sorted, stateAfter } from '../read.js';

/** Shard `i` has the rows 100 * i and up. */
function counted(sizes, options, { name = 'counted', opened = [], closed = [] } = {}) {
  const shards = () => sizes.map((size, i) => ({ from: 100 * i, size }));
  async function* read({ from, size }, position) {
    opened.push([from, position]);
    try {
      for (let at = position ?? 0; at < size; at++) yield [from + at, at + 1];
    } finally {
      closed.push(from);
    }
  }
  return sharded({ name, shards, read }, options);
}
const rowsOf = (sizes) => sizes.flatMap((size, i) => range(size).map((at) => 100 * i + at));
const yielding = (...values) => sharded({ name: 'odd', shards: () => [0], read: () => values });

describe('sharded', () => {
  const cases = [
    fc.array(fc.nat(6), { maxLength: 7 }),
    fc.integer({ min: 1, max: 5 }),
    fc.integer({ min: 1, max: 4 }),
    fc.boolean(),
  ];

  it('gives each row to exactly one partition', () =>
    fc.assert(
      fc.asyncProperty(...cases, async (sizes, partitions, interleave, shuffle) => {
        const shares = await readEach(counted(sizes, { interleave }), partitions, { shuffle });
        expect(sorted(shares.flat())).toEqual(rowsOf(sizes));
      }),
    ));

  it('goes on from the state after any row', () =>
    fc.assert(
      fc.asyncProperty(...cases, async (sizes, partitions, interleave, shuffle) => {
        const source = counted(sizes, { interleave });
        const pass = { partitions, partition: partitions - 1, shuffle };
        const all = await read(source, pass);
        for (const at of range(all.length + 1)) {
          const state = await stateAfter(source, at, pass);
          expect(await read(source, { ...pass, state })).toEqual(all.slice(at));
        }
      }),
    ));

  it('leaves no partition without rows when there are fewer shards', async () => {
    const shares = await readEach(counted([12, 12]), 6);
    expect(shares.map((rows) => rows.length)).toEqual([4, 4, 4, 4, 4, 4]);
  });

  it('resumes inside a shard, and opens none before it', async () => {
    const state = await stateAfter(counted([3, 5, 2]), 5);
    const opened = [];
    await read(counted([3, 5, 2], {}, { opened }), { state });
    expect(opened).toEqual([
      [100, 2],
      [200, undefined],
    ]);
  });

  it('orders the shards by the seed under shuffle, and keeps the order inside each', async () => {
    const source = counted(Array(20).fill(2));
    const [a, b] = await Promise.all([1, 2].map((seed) => read(source, { seed, shuffle: true })));
    expect(a).not.toEqual(b);
    expect(a.filter((_, i) => i % 2).map((row) => row - 1)).toEqual(
      a.filter((_, i) => i % 2 === 0),
    );
  });

  it('keeps the orders that stored states rely on', async () => {
    const source = counted([2, 3, 1, 2], { interleave: 2 });
    expect(await read(source)).toEqual([0, 100, 1, 101, 102, 200, 300, 301]);
    expect(await read(source, { shuffle: true })).toMatchInlineSnapshot(`
      [
        200,
        300,
        301,
        0,
        1,
        100,
        101,
        102,
      ]
    `);
  });

  it('has at most `interleave` shards open, and closes those that it leaves early', async () => {
    const [opened, closed] = [[], []];
    const cursor = await open(counted(Array(9).fill(4), { interleave: 3 }, { opened, closed }));
    await pull(cursor, 17);
    expect(opened.length - closed.length).toBe(3);
    await cursor.close();
    expect(sorted(closed)).toEqual(opened.map(([from]) => from));
  });

  it('tells how far it is, once a shard has shown how long one is', async () => {
    let gauge;
    const cursor = await open(counted([10, 10, 10, 10]), { watch: (given) => (gauge = given) });
    await pull(cursor, 5);
    expect(gauge()).toBeUndefined();
    await pull(cursor, 20);
    expect(gauge()).toBeCloseTo(25 / 40);
  });

  it('copies a position at its yield, and keeps null apart from the start', async () => {
    const source = sharded({
      name: 'reused',
      shards: () => ['only'],
      *read(_, position = { at: 0 }) {
        if (position === null) return;
        while (position.at < 2) yield [position.at++, position];
        position.at = 99;
        yield [2, null];
      },
    });
    for (const at of range(4)) {
      expect(await read(source, { state: await stateAfter(source, at) })).toEqual(
        range(3).slice(at),
      );
    }
  });

  it.each([
    ['a bare row', yielding('row'), 'INVALID_DATASET', /"odd".*\[row, next\].*row 0 of shard 0/],
    [
      'no position',
      yielding([1, 1], [2, undefined]),
      'INVALID_DATASET',
      /undefined for next as row 1/,
    ],
    ['a function as position', yielding([1, { at() {} }]), 'UNSUPPORTED_VALUE', /"odd".*next\.at/],
  ])('refuses %s', async (_, source, code, words) => {
    expect(await rejection(read(source), code)).toMatch(words);
  });

  it('refuses shards that are not plain data, and a read that is no generator', async () => {
    const of = (shards, read) => sharded({ name: 'odd', shards: () => shards, read });
    const urls = of([new URL('file:///a')], () => []);
    expect(await rejection(read(urls), 'UNSUPPORTED_VALUE')).toMatch(/"odd".*shards\[0\]/);
    expect(await rejection(read(of('ab', () => [])), 'INVALID_DATASET')).toMatch(/an array/);
    expect(await rejection(read(of([0], async () => [])), 'INVALID_DATASET')).toMatch(/generator/);
  });

  it('refuses wrong arguments at once', () => {
    const source = { name: 'a', shards: () => [], read: () => [] };
    expect(() => sharded({ ...source, name: '' })).toThrow(/name/);
    expect(() => sharded({ ...source, shards: [] })).toThrow(/shards/);
    expect(() => sharded({ ...source, interleave: 2 })).toThrow(
      /first argument has no option "interleave"/,
    );
    expect(() => sharded(source, { interleave: 0 })).toThrow(/interleave/);
    expect(() => sharded(source, { width: 2 })).toThrow(/no option "width"/);
  });

  it.each([
    ['other shards', counted([3, 5])],
    ['another name', counted([3, 4], {}, { name: 'other' })],
    ['another interleave', counted([3, 4], { interleave: 2 })],
  ])('refuses a state that was taken with %s', async (_, changed) => {
    const first = new DataLoader({ dataset: () => counted([3, 4]), batchSize: 2 });
    await first[Symbol.asyncIterator]().next();
    const second = new DataLoader({ dataset: () => changed, batchSize: 2 });
    second.loadStateDict(first.stateDict());
    const next = second[Symbol.asyncIterator]().next();
    expect(await rejection(next, 'WRONG_DATA')).toMatch(/"counted"/);
    await Promise.all([first.close(), second.close()]);
  });
});
