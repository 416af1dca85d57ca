import { from, jsonl, mix } from 'dogear/data';
import { describe, expect, it } from 'vitest';
import { expectRefusal, failure, open, range, read, throughJson } from '../../loader/drive.js';

describe("from's fingerprint", () => {
  async function resume(before, after) {
    const options = (fingerprint) => ({
      dataset: () => from(range(4), { fingerprint }),
      batchSize: 2,
    });
    const first = open(options(before));
    await read(first, { steps: 1 });
    return read(open(options(after), throughJson(first.stateDict())));
  }

  it('lets a state go on with equal data, whatever the order of keys', async () => {
    const [at, size] = [new Date(5), 2n ** 70n];
    expect(await resume({ at, size }, { size, at })).toEqual([[2, 3]]);
  });

  it.each([
    ['v1', 'v2', ['v1', 'v2']],
    [['a', 'b'], ['b', 'a'], []],
    [new Set([1]), new Set([2]), []],
    [Uint8Array.of(1), Uint8Array.of(2), []],
    [1n, 1, []],
    ['v1', undefined, []],
  ])('refuses a state that was taken with %o when it is %o', (before, after, shown) =>
    expectRefusal(() => resume(before, after), 'WRONG_DATA', 'fingerprint', ...shown),
  );

  it('must be plain data', () =>
    expectRefusal(
      () => from([], { fingerprint: { of: Date } }),
      'UNSUPPORTED_VALUE',
      'fingerprint.of',
    ));

  it("is not confused with the index that an array's map passes", async () => {
    const dataset = () => mix([[1], [2]].map(from), { until: 'all' });
    expect((await read(open({ dataset }))).flat().sort()).toEqual([1, 2]);
  });
});

describe("from's close", () => {
  /** Each call opens a table, which cannot be read once it is closed. */
  function tables() {
    const closes = [];
    function table(length = 6) {
      const id = closes.push(0) - 1;
      const get = (index) => (expect(closes[id]).toBe(0), index);
      return from({ length, get }, { close: async () => closes[id]++ });
    }
    return { table, closes };
  }

  it.each([
    ['at the end of each epoch', (table) => table],
    ['and not after each round', (table) => table.repeat().take(30)],
    ['when the loop is left early', (table) => table.repeat()],
    ['when it is read twice', (table) => mix([table.take(2), table], { until: 'all' })],
    [
      'when it is retired',
      (table) =>
        mix({ table, other: from([1, 2]) }, { weights: { table: 0, other: 1 }, until: 'all' }),
    ],
  ])('is called once %s', async (_, use) => {
    const { table, closes } = tables();
    const loader = open({ dataset: () => use(table()), partitions: 2, batchSize: 4 });
    await read(loader, { epochs: 2, steps: 20 });
    await loader.close();
    expect(new Set(closes)).toEqual(new Set([1]));
  });

  it('is called when another source cannot be found, or a state is refused', async () => {
    const { table, closes } = tables();
    const first = open({ dataset: () => table(), batchSize: 1 });
    await read(first, { steps: 1 });
    const missing = open({ dataset: () => mix([table(), jsonl('/no/such/*')], { until: 'all' }) });
    const changed = open({ dataset: () => table(7) }, first.stateDict());
    for (const loader of [missing, changed]) await failure(() => read(loader));
    for (const loader of [first, missing, changed]) await loader.close();
    expect(new Set(closes)).toEqual(new Set([1]));
  });

  it('waits for the last partition that reads the same pipeline', async () => {
    const { table, closes } = tables();
    const shared = table(5000);
    const loader = open({ dataset: () => shared, partitions: 3 });
    expect((await read(loader)).flat()).toHaveLength(5000);
    await loader.close();
    expect(closes).toEqual([1]);
  });
});
