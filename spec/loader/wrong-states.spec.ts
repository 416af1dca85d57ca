/** States from which a loader would lose or repeat rows, if it took them. */
import { describe, expect, it } from 'vitest';
import { expectRefusal, ids, open, range, read, throughJson, written } from './drive.js';

const indexed = (size) => ({ args: { kind: 'indexed', size }, batchSize: 2, partitions: 4 });

async function stateOf(options, steps = 1) {
  const loader = open(options);
  if (steps > 0) await read(loader, { steps });
  return loader.stateDict();
}

describe('a damaged state is refused', () => {
  const options = { args: { kind: 'iterable', size: 12 }, batchSize: 4, partitions: 2 };
  const refusal = (state, ...phrases) =>
    expectRefusal(() => open(options, state), 'WRONG_STATE', ...phrases);

  it('whichever field it has lost, or holds as text', async () => {
    const state = throughJson(await stateOf(options));
    for (const partOf of [(all) => all, (all) => all.positions[1], (all) => all.data[0]]) {
      for (const field of Object.keys(partOf(state))) {
        for (const value of [undefined, '1', -1]) {
          const damaged = structuredClone(state);
          partOf(damaged)[field] = value;
          await refusal(damaged);
        }
      }
    }
  });

  it.each([
    ['its positions have changed places', ({ positions }) => positions.reverse()],
    ['it has a position too many', ({ positions }) => positions.push(positions[0])],
    ['a position is missing', ({ positions }) => (positions[1] = null)],
    [
      "a dataset's state is missing",
      ({ positions: [own] }) => ([own.stateAt, own.state] = [1, null]),
    ],
    [
      "a dataset's state is of no row",
      ({ positions: [own] }) => ([own.stateAt, own.state] = [0, {}]),
    ],
    [
      "a dataset's state is ahead of the rows",
      ({ positions: [own] }) => ([own.stateAt, own.state] = [own.given + 1, {}]),
    ],
    [
      'its rank is outside its world',
      (state) => Object.assign(state, { rank: 1, positions: state.positions.slice(1) }),
    ],
    [
      'its world has more ranks than partitions',
      (state) => Object.assign(state, { worldSize: 3, positions: state.positions.slice(0, 1) }),
    ],
    ['its quota has no rows', (state) => (state.quota = { epoch: 0 })],
    ['its quota has no epoch', (state) => (state.quota = { rows: 4 })],
    [
      'one epoch has data of no known kind',
      ({ data }) => data.push({ epoch: 1, fingerprint: { kind: 'other' } }),
    ],
    ['its data is missing', ({ data }) => (data[0] = null)],
    ['its data has no length', ({ data }) => (data[0].fingerprint = { kind: 'indexed' })],
  ])('if %s', async (_, damage) => {
    const state = throughJson(await stateOf(options));
    damage(state);
    await refusal(state, 'damaged');
  });

  it.each([
    'NaN',
    '1n',
    'new Date(0)',
    '{ dtype: "float32", shape: [1], data: new Float32Array(1) }',
  ])('if it held %s, and has lost that', async (held) => {
    const dataset = written(`{ *[Symbol.iterator]() { for (;;) yield 1; }, loadStateDict() {},
        stateDict: () => ({ held: ${held} }) }`);
    const state = await stateOf(dataset);
    expect(open(dataset, state).step).toBe(1);
    const toText = (_, value) => (typeof value === 'bigint' ? `${value}` : value);
    await expectRefusal(
      () => open(dataset, JSON.parse(JSON.stringify(state, toText))),
      'WRONG_STATE',
      'JSON',
    );
  });
});

describe("the ranks' states are refused", () => {
  const ofRank = (rank, worldSize, size = 12, steps = 1) =>
    stateOf({ ...indexed(size), rank, worldSize }, steps);

  it('if they were taken on different data', async () => {
    const states = [await ofRank(0, 2), await ofRank(1, 2, 13)];
    for (const size of [12, 13]) {
      await expectRefusal(
        () => read(open(indexed(size), states)),
        'WRONG_DATA',
        '12 rows',
        '13 rows',
      );
    }
  });

  it('on other data, also by a rank that had read nothing', async () => {
    const states = [await ofRank(0, 2), await ofRank(1, 2, 12, 0)];
    const resume = (size) => read(open({ ...indexed(size), rank: 1, worldSize: 2 }, states));
    await expectRefusal(() => resume(13), 'WRONG_DATA');
    expect(ids(await resume(12))).toEqual([1, 3, 5, 7, 9, 11]);
  });

  it.each([
    [
      'they are of worlds of different sizes',
      [
        [0, 2],
        [1, 4],
      ],
    ],
    [
      'one stands in for another',
      [
        [0, 2],
        [0, 2],
      ],
    ],
    [
      'one is missing',
      [
        [0, 4],
        [1, 4],
        [3, 4],
      ],
    ],
  ])('if %s', async (_, ranks) => {
    const states = await Promise.all(ranks.map(([rank, worldSize]) => ofRank(rank, worldSize)));
    // Neither by a loader of a new world, nor by one whose own state is among them.
    for (const [rank, worldSize] of [[0, 1], ranks[0]]) {
      await expectRefusal(() => open({ ...indexed(12), rank, worldSize }, states), 'WRONG_STATE');
    }
  });
});

describe('a dataset with another length in each epoch', () => {
  const growing =
    (more) =>
    ({ epoch }) => ({ length: 4 + 2 * epoch + (more[epoch] ?? 0), get: (id) => ({ id }) });
  const options = (more = {}) => ({ dataset: growing(more), batchSize: 1, partitions: 2 });
  const epochsOf = (loader) => loader.stateDict().data.map(({ epoch }) => epoch);

  it('is held to the epoch that a state was taken in, and the state forgets those before', async () => {
    const first = open(options());
    await read(first, { steps: 4 + 6 + 1, epochs: 3 });
    expect(epochsOf(first)).toEqual([2]);
    await expectRefusal(
      () => read(open(options({ 2: 1 }), first.stateDict()), { epochs: 3 }),
      'WRONG_DATA',
    );
    const second = open(options({ 0: 1, 1: 1 }), first.stateDict());
    expect(ids(await read(second, { epochs: 3 }))).toEqual(range(7).map((id) => id + 1));
    expect(epochsOf(second)).toHaveLength(1);
  });

  it("is held to each rank's epoch, when one was ahead", async () => {
    const [ahead, behind] = [0, 1].map((rank) => open({ ...options(), rank, worldSize: 2 }));
    await read(ahead, { steps: 3, epochs: 2 });
    await read(behind, { steps: 1 });
    const states = [ahead.stateDict(), behind.stateDict()];
    const loader = open(options(), states);
    expect(loader.length).toBe(4);
    expect(ids(await read(loader))).toEqual([3]);
    expect(loader.length).toBe(6);
    expect(ids(await read(loader, { epochs: 2 })).sort()).toEqual([1, 2, 3, 4, 5]);
    await expectRefusal(() => read(open(options({ 1: 2 }), states), { epochs: 2 }), 'WRONG_DATA');
  });
});

it('refuses the state of a pipeline for an indexed dataset, and the other way round', async () => {
  const kinds = ['data.from([1, 2, 3, 4]).map(Number)', '{ length: 4, get: Number }'].map(
    (code) => ({ ...written(code), batchSize: 1 }),
  );
  for (const [before, now] of [kinds, kinds.toReversed()]) {
    const state = await stateOf(before);
    await expectRefusal(() => read(open(now, state)), 'WRONG_DATA', 'a pipeline', 'an indexed');
  }
});
