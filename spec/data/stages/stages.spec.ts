import { describe, expect, it, vi } from 'vitest';
import { from, mix } from '../../../lib/data/index.js';
import { open, pull, range, read, readEach, rejection, sorted, stateAfter } from '../read.js';

describe('flatMap', () => {
  function* counting(n) {
    const row = { n, i: 0 };
    for (; row.i < n; row.i++) yield row;
  }
  async function* later(n) {
    yield* counting(n);
  }

  it.each([counting, later])('takes each row as a generator yields it', async (fn) => {
    const rows = await read(from([2, 0, 1]).flatMap(fn));
    expect(rows.map(({ n, i }) => `${n}.${i}`)).toEqual(['2.0', '2.1', '1.0']);
  });

  it('does not call its function again for the rows that it holds', async () => {
    const calls = [];
    const pipeline = from([3, 2]).flatMap((n) => calls.push(n) && range(n));
    expect(await read(pipeline, { state: await stateAfter(pipeline, 1) })).toEqual([1, 2, 0, 1]);
    expect(calls).toEqual([3, 2]);
  });

  it('warns once of a very large result, and names sharded', async () => {
    using warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const mebibyte = 'x'.repeat(2 ** 20);
    const ofSizes = (...sizes) => read(from(sizes).flatMap((size) => Array(size).fill(mebibyte)));
    await ofSizes(8, 8, 8);
    expect(warning).not.toHaveBeenCalled();
    await ofSizes(8, 40, 40);
    expect(warning).toHaveBeenCalledExactlyOnceWith(
      expect.stringMatching(/40 MiB.*sharded/),
      expect.objectContaining({ code: 'LARGE_FLAT_MAP' }),
    );
  });

  it.each(['text', undefined, { n: 1 }])('refuses %j as a list of rows', async (result) => {
    const failure = read(from([1]).flatMap(() => result));
    expect(await rejection(failure, 'INVALID_DATASET')).toContain('Return [row]');
  });
});

describe('shuffle', () => {
  it('gives each order equally often when all rows fit', async () => {
    const counts = {};
    for (const seed of range(2400)) {
      const order = (await read(from(range(4)).shuffle(4), { seed })).join('');
      counts[order] = (counts[order] ?? 0) + 1;
    }
    expect(Object.keys(counts)).toHaveLength(24);
    for (const count of Object.values(counts)) expect(Math.abs(count - 100)).toBeLessThan(40);
  });

  it('shares out its buffer over the partitions', async () => {
    let fetched = 0;
    const source = from({ length: 1000, get: () => fetched++ });
    await readEach(source.shuffle(100), 3, { most: 1 });
    expect(fetched).toBe(100);
  });

  it('gives each row once, also with more partitions than its buffer has rows', async () => {
    expect(sorted((await readEach(from(range(50)).shuffle(2), 5)).flat())).toEqual(range(50));
  });

  it('resumes rows that JSON could not hold', async () => {
    const pipeline = from(range(9))
      .map((n) => [Int32Array.of(n), new Date(n)])
      .shuffle(4);
    const cursor = await open(pipeline);
    await pull(cursor, 2);
    const state = structuredClone(cursor.state());
    expect(await read(pipeline, { state })).toEqual(await pull(cursor));
  });
});

describe('pack', () => {
  it('joins and cuts lists of any kind, and drops the remainder', async () => {
    const lists = [[1, 2], [], Uint16Array.of(3, 4, 5, 6, 7), [8n, -9n], BigInt64Array.of(10n)];
    expect(await read(from(lists).pack(3))).toEqual(
      [[1, 2, 3], [4, 5, 6], [7, 8, -9]].map((row) => Int32Array.from(row)), // prettier-ignore
    );
  });

  it('gives each row memory of its own, which can be transferred', async () => {
    const rows = await read(from([range(8)]).pack(2));
    expect(rows.map((row) => row.buffer.byteLength)).toEqual([8, 8, 8, 8]);
  });

  it.each([1.5, 2 ** 31, NaN, '7', null, 2n ** 40n])('refuses the token %s', async (token) => {
    const failure = read(from([[1, token]]).pack(2));
    expect(await rejection(failure, 'INVALID_DATASET')).toContain('at index 1');
  });

  it.each(['text', 7, { tokens: [1] }])('refuses the row %j', async (row) => {
    expect(await rejection(read(from([row]).pack(2)), 'INVALID_DATASET')).toContain('lists');
  });
});

describe('take', () => {
  it('shares out its count, and reads no row beyond it', async () => {
    let fetched = 0;
    const source = from({ length: 100, get: (index) => ++fetched && index });
    expect(await readEach(source.take(5), 3)).toEqual([[0, 3], [1, 4], [2]]);
    expect(fetched).toBe(5);
  });
});

describe('repeat', () => {
  it('shuffles each round anew, and the partitions still share out each row once', async () => {
    const shares = await readEach(from(range(20)).repeat(), 2, { shuffle: true, most: 30 });
    const rounds = [0, 10, 20].map((at) => shares.flatMap((rows) => rows.slice(at, at + 10)));
    expect(rounds.map(sorted)).toEqual([range(20), range(20), range(20)]);
    expect(new Set(rounds.map(String)).size).toBe(3);
  });

  it('ends a partition that has no rows', async () => {
    expect(await readEach(from([7]).repeat(), 2, { most: 3 })).toEqual([[7, 7, 7], []]);
  });

  const few = from([1, 2, 3]).repeat();
  it.each([
    ['filter', few.shuffle(2).filter(() => false)],
    ['flatMap', mix([few, from([4])], { until: 'all' }).flatMap(() => [])],
    ['pack', few.map(() => []).pack(2)],
  ])('stops a %s after it that would search for ever', async (stage, pipeline) => {
    expect(await rejection(read(pipeline), 'NO_ROWS')).toContain(`${stage} has made nothing`);
  });

  it('lets a filter search on while some source has rows that it has not seen', async () => {
    const many = from({ length: 300_000, get: (index) => index });
    for (const source of [many, many.repeat()]) {
      const mixed = mix([few, source], { weights: [1, 3], until: 'all' });
      const last = mixed.filter((n) => n === 299_999);
      expect(await read(last, { most: 1 })).toEqual([299_999]);
    }
  });
});
