import { encodeDelta, IncrementalState } from 'dogear';
import { from } from 'dogear/data';
import { checkResumable } from 'dogear/testing';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { expectRefusal, open, range, read } from '../../loader/drive.js';
import { open as openCursor, pull, read as readRows } from '../read.js';

const dedupe = {
  name: 'dedupe',
  init: () => ({ seen: new Set() }),
  async *step(row, { seen }) {
    if (!seen.has(row)) yield (seen.add(row), row);
  },
  *flush({ seen }) {
    yield `${seen.size} rows`;
  },
};
const stageOf = (step, init = () => ({})) => ({ name: 'mine', init, step });

describe('through', () => {
  it('starts afresh in each partition, epoch and round, and flushes at each end', async () => {
    const dataset = () => from([1, 1, 1, 2]).through(dedupe).repeat().take(8);
    const epoch = [1, 1, '1 rows', 2, 1, '2 rows', '1 rows', 1];
    expect(await read(open({ dataset, partitions: 2 }), { epochs: 2 })).toEqual([epoch, epoch]);
  });

  it('resumes after any row, with Sets, Maps, Dates and typed arrays in its state', async () => {
    const tally = stageOf(
      function* (n, state) {
        state.counts[n % 4]++;
        state.last.setTime(state.last.getTime() + n);
        state.byRest.set(n % 3, [...(state.byRest.get(n % 3) ?? []), { bytes: Uint8Array.of(n) }]);
        state.byRest.get(0)[0].bytes[0]++;
        yield state;
        yield n;
      },
      () => ({ counts: new Int32Array(4), last: new Date(0), byRest: new Map() }),
    );
    const dataset = () =>
      from(range(12).map((n) => n % 7))
        .through(tally)
        .through(dedupeText);
    const dedupeText = {
      ...dedupe,
      step: (row, state) => (row.counts ? [row] : dedupe.step(row, state)),
    };
    expect((await checkResumable(dataset, { epochs: 1 })).complete).toBe(true);
  });

  it('copies each row at its yield, and shares nothing of what init() returns', async () => {
    const start = { list: [] };
    const grow = stageOf(
      function* (n, { list }) {
        yield (list.push(n), list);
        yield (list.push(-n), list);
      },
      () => start,
    );
    expect(await readRows(from([1, 2]).through(grow))).toEqual([
      [1],
      [1, -1],
      [1, -1, 2],
      [1, -1, 2, -2],
    ]);
    expect(start).toEqual({ list: [] });
  });

  it('gives the same rows wherever it is resumed, though a step puts one object in two places', async () => {
    const twice = stageOf(function* (n, state) {
      state.a ??= state.b = { n: 0 };
      state.a.n += n;
      yield state.b.n;
    });
    expect((await checkResumable(() => from(range(5)).through(twice))).complete).toBe(true);
  });

  it.each([1, 3])(
    'leaves no trace of a step that throws, behind concurrency %i',
    async (concurrency) => {
      let failures = 1;
      const summing = stageOf(
        function* (n, state) {
          yield (state.sum += n);
          if (n === 5 && failures-- > 0) throw new Error('Once');
        },
        () => ({ sum: 0 }),
      );
      const dataset = () => from(range(8)).through(summing).map(Number, { concurrency });
      const first = open({ dataset, batchSize: null });
      const rows = [];
      await expect(async () => {
        for await (const row of first) rows.push(row);
      }).rejects.toThrow('Once');
      expect(rows).toEqual([0, 1, 3, 6, 10]);
      expect(await read(open({ dataset, batchSize: null }, first.stateDict()))).toEqual([
        15, 21, 28,
      ]);
      expect(await read(first)).toEqual([15, 21, 28]);
    },
  );

  it('sends only what changed, when its state keeps rows', async () => {
    const keep = stageOf(
      (row, { kept }) => [kept.push(row)],
      () => ({ kept: [] }),
    );
    const rows = from({ length: 3000, get: (id) => ({ id, tokens: new Int32Array(20).fill(id) }) });
    const [cursor, tracker] = [await openCursor(rows.through(keep)), new IncrementalState()];
    await pull(cursor, 2000);
    tracker.generateDelta(cursor.state());
    await cursor.next();
    expect(encodeDelta(tracker.generateDelta(cursor.state())).length).toBeLessThan(300);
  });

  it('refuses a state that was taken under another name', async () => {
    const options = (name) => ({
      dataset: () => from(range(9)).through({ ...dedupe, name }),
      batchSize: 1,
    });
    const first = open(options('v1'));
    await read(first, { steps: 1 });
    await expectRefusal(
      () => read(open(options('v2'), first.stateDict())),
      'WRONG_DATA',
      'v1',
      'v2',
    );
  });

  it.each([
    [
      'a state that starts with a function',
      stageOf(Array.of, () => ({ test: Boolean })),
      'UNSUPPORTED_VALUE',
      '.test',
    ],
    [
      'a state that gains an instance',
      stageOf((_, state) => [(state.links = [new URL('a:b')]).length]),
      'UNSUPPORTED_VALUE',
      '.links[0]',
    ],
    [
      'a state that is an instance',
      stageOf(Array.of, () => new URL('a:b')),
      'UNSUPPORTED_VALUE',
      'URL',
    ],
    ['a state that is a number', stageOf(Array.of, () => 0), 'UNSUPPORTED_VALUE', 'found 0'],
    [
      'a row that is not plain data',
      stageOf(() => [{ url: new URL('a:b') }]),
      'UNSUPPORTED_VALUE',
      'row.url',
    ],
    ['a step that is no generator', stageOf((row) => row), 'INVALID_DATASET', '*step()'],
  ])('names the stage and the place of %s', (_, stage, code, phrase) =>
    expectRefusal(() => readRows(from([1]).through(stage)), code, 'through("mine")', phrase),
  );
});

describe('batch', () => {
  it('gives arrays of rows, and the last short one unless it is to be dropped', async () => {
    expect(await readRows(from(range(5)).batch(2))).toEqual([[0, 1], [2, 3], [4]]);
    expect(await readRows(from(range(5)).batch(2, { dropLast: true }))).toEqual([
      [0, 1],
      [2, 3],
    ]);
    expect(await readRows(from(range(2)).batch(2))).toEqual([[0, 1]]);
  });
});

describe('bucket', () => {
  const bucketed = (lengths, options) =>
    readRows(
      from(lengths.map((size, id) => ({ id, size }))).bucket({
        length: (row) => row.size,
        ...options,
      }),
    );
  const padded = (rows) => rows.length * Math.max(...rows.map(({ size }) => size));

  it('gives each row once, within maxTokens unless it comes alone', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.nat(30), { maxLength: 40, size: 'max' }),
        fc.integer({ min: 1, max: 60 }),
        fc.option(fc.integer({ min: 1, max: 20 }), { nil: undefined }),
        async (lengths, maxTokens, pool) => {
          const arrays = await bucketed(lengths, { maxTokens, pool });
          expect(
            arrays
              .flat()
              .map(({ id }) => id)
              .sort((a, b) => a - b),
          ).toEqual(range(lengths.length));
          expect(
            arrays.filter(
              (rows) => rows.length !== 1 && !(rows.length > 1 && padded(rows) <= maxTokens),
            ),
          ).toEqual([]);
        },
      ),
    ));

  it('pads long-tailed lengths little by default, and gives them in no order of length', async () => {
    const lengths = range(8000).map((i) =>
      Math.min(1024, Math.ceil(20 / ((i * 0.618034 + 0.5) % 1) ** 0.7)),
    );
    const arrays = await bucketed(lengths, { maxTokens: 2048 });
    const total = (numbers) => numbers.reduce((sum, each) => sum + each);
    expect(total(lengths) / total(arrays.map(padded))).toBeGreaterThan(0.9);
    expect(total(lengths) / (2048 * arrays.length)).toBeGreaterThan(0.8);
    const rises = arrays.filter((rows, i) => i > 0 && rows[0].size > arrays[i - 1][0].size);
    expect(rises.length / arrays.length).toBeGreaterThan(0.3);
  });

  it('fills a pool of any number of rounds of its input', async () => {
    const arrays = from([1, 2, 3])
      .repeat()
      .bucket({ length: () => 1, maxTokens: 3200 });
    expect((await readRows(arrays, { most: 1 }))[0]).toHaveLength(3200);
  });

  it.each([undefined, -1, NaN, '3'])('refuses the length %o', (size) =>
    expectRefusal(() => bucketed([size], { maxTokens: 8 }), 'INVALID_DATASET', "bucket's length"),
  );
});
