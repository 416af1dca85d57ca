import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { expectRefusal, ids, open, range, read, throughJson, warnings } from './drive.js';

const world = (worldSize, options, states?) =>
  range(worldSize).map((rank) => open({ ...options, rank, worldSize }, states));
const readAll = (loaders, limits?) => Promise.all(loaders.map((loader) => read(loader, limits)));
const statesOf = (loaders) => throughJson(loaders.map((loader) => loader.stateDict()));
const indexed = (size) => ({ kind: 'indexed', size });

afterEach(() => vi.unstubAllEnvs());

describe('a rank', () => {
  it('hosts the partitions that leave it as a remainder', async () => {
    const ranks = await readAll(world(2, { args: indexed(9), partitions: 4 }));
    expect(ranks.map(ids)).toEqual([
      [0, 2, 4, 6, 8],
      [1, 3, 5, 7],
    ]);
  });

  it('goes on from its own state alone', async () => {
    const options = { args: indexed(9), batchSize: 1, rank: 1, worldSize: 2 };
    const first = open(options);
    await read(first, { steps: 1 });
    expect(ids(await read(open(options, first.stateDict())))).toEqual([3, 5, 7]);
  });

  it('comes from the environment, as the default of partitions does from workers', async () => {
    vi.stubEnv('RANK', '1');
    vi.stubEnv('WORLD_SIZE', '3');
    const loader = open({ args: indexed(9), workers: 2 });
    expect(loader.stateDict()).toMatchObject({ rank: 1, worldSize: 3, partitions: 6 });
    expect(ids(await read(loader))).toEqual([1, 4, 7]);
  });

  it.each([
    [{ RANK: 'one', WORLD_SIZE: '2' }, 'RANK must be a whole number; found "one"'],
    [{ RANK: '2', WORLD_SIZE: '2' }, 'found 2 and 2'],
    [{ WORLD_SIZE: '2' }, 'no rank is given'],
  ])('is refused as %j', (variables, phrase) => {
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    return expectRefusal(() => open({ args: indexed(9) }), 'INVALID_ARGUMENT', phrase);
  });

  it('warns of an uneven share, and of workers without a partition', async () => {
    const options = { args: { ...indexed(9), host: true }, partitions: 3, workers: 3 };
    const rows = (await read(open({ ...options, rank: 0, worldSize: 2 }))).flat();
    expect(new Set(rows.map(({ threadId }) => threadId)).size).toBe(2);
    expect(warnings).toEqual([
      expect.stringMatching(/^UNEVEN_RANKS: 2 ranks .* 3 partitions/),
      expect.stringMatching(/^IDLE_WORKERS: .* 1 stay idle/),
    ]);
  });
});

describe('on another world size', () => {
  const options = { args: indexed(8), batchSize: 1 };

  it('the epoch is the lowest hosted, the step the highest saved, and those ahead wait', async () => {
    const [behind, ahead] = world(2, options);
    await read(behind, { steps: 1 });
    await read(ahead, { steps: 6, epochs: 2 });
    const loader = open(options, statesOf([ahead, behind]));
    expect([loader.epoch, loader.step]).toEqual([0, 6]);
    expect(ids(await read(loader))).toEqual([2, 4, 6]);
    expect(ids(await read(loader, { epochs: 2 }))).toEqual([0, 2, 4, 5, 6, 7]);
  });

  it('one state of a world of one is enough', async () => {
    const first = open({ ...options, partitions: 2 });
    await read(first, { steps: 3 });
    expect((await readAll(world(2, options, first.stateDict()))).map(ids)).toEqual([
      [4, 6],
      [3, 5, 7],
    ]);
  });

  it.each([
    ['one is missing', ([a, , c]) => [a, c], 'without rank 1'],
    ['one comes twice', ([a, b, c]) => [a, b, b, c], 'rank 1 of 3, rank 1 of 3'],
    ["there is only one rank's", ([a]) => a, 'rank 0 of 1, and was given the state of rank 0 of 3'],
    ['there are none', () => [], 'an empty list'],
  ])('states are refused if %s', (_, pick, phrase) =>
    expectRefusal(() => open(options, pick(statesOf(world(3, options)))), 'WRONG_STATE', phrase),
  );

  it('more ranks than the state has partitions are refused', () =>
    expectRefusal(
      () => world(3, options, statesOf(world(2, options))),
      'WRONG_STATE',
      '2 partition(s), too few for 3 ranks',
    ));
});

describe('dropLast', () => {
  const upTo = (max) => fc.integer({ min: 1, max });
  const leg = fc.record({ worldSize: upTo(4), batchSize: upTo(5), steps: fc.nat(4) });

  it('keeps ranks in lock step through any resumes, and repeats no row', () =>
    fc.assert(fc.asyncProperty(fc.nat(120), upTo(8), fc.array(leg, { maxLength: 4 }), leg, check), {
      numRuns: 150,
    }));

  async function check(size, partitions, legs, last) {
    const seen = [];
    let states;
    for (const { worldSize, batchSize, steps } of [...legs, { ...last, steps: Infinity }]) {
      const options = { args: indexed(size), partitions, batchSize, dropLast: true, shuffle: true };
      const loaders = world(Math.min(worldSize, partitions), options, states);
      const ranks = await readAll(loaders, { steps });
      expect(new Set(ranks.map(({ length }) => length)).size).toBe(1);
      expect(ranks.flat().every(({ length }) => length === batchSize)).toBe(true);
      seen.push(...ranks.flatMap(ids));
      states = statesOf(loaders);
      last = { ...last, batchSize };
      if (loaders[0].epoch > 0) break;
    }
    expect(new Set(seen).size).toBe(seen.length);
    // The rank with the fewest rows left drops less than a batch, and the next epoch is whole.
    const { length: worldSize } = states;
    const options = { args: indexed(size), partitions, batchSize: last.batchSize, shuffle: true };
    const shares = await readAll(world(worldSize, { ...options, batchSize: 1 }));
    const kept = new Set(seen);
    const dropped = shares.map((share) => ids(share).filter((id) => !kept.has(id)).length);
    expect(Math.min(...dropped)).toBeLessThan(last.batchSize);
    const next = await readAll(world(worldSize, { ...options, dropLast: true }, states), {
      epochs: 2,
    });
    const fewest = Math.min(...shares.map(({ length }) => length));
    for (const { length } of next) expect(length).toBe(Math.floor(fewest / last.batchSize));
  }

  it('cuts no rank short for the sake of one that was far ahead', async () => {
    const options = { args: indexed(24), partitions: 4, batchSize: 2, dropLast: true };
    const before = world(4, options);
    await read(before[0], { steps: 2 });
    const [, behind] = await readAll(world(2, options, statesOf(before)));
    expect(ids(behind)).toEqual(range(12).map((i) => 2 * i + 1));
  });

  it('drops no more than it must', async () => {
    const ranks = await readAll(world(2, { args: indexed(15), batchSize: 4, dropLast: true }));
    expect(ranks.map(ids)).toEqual([
      [0, 2, 4, 6],
      [1, 3, 5, 7],
    ]);
  });

  it("drops an iterable's short batch", async () => {
    const loader = open({ args: { kind: 'iterable', size: 10 }, batchSize: 4, dropLast: true });
    expect(ids(await read(loader, { epochs: 2 }))).toEqual([...range(8), ...range(8)]);
  });
});

describe('length', () => {
  const upTo = (max) => fc.integer({ min: 1, max });

  it("is the number of this rank's batches, at once for an inline function", () =>
    fc.assert(
      fc.asyncProperty(fc.nat(50), upTo(3), upTo(3), upTo(5), fc.boolean(), async (...values) => {
        const [size, worldSize, more, batchSize, dropLast] = values;
        const options = { args: indexed(size), partitions: worldSize + more, batchSize, dropLast };
        for (const loader of world(worldSize, options)) {
          expect(loader.length).toBe((await read(loader)).length);
        }
      }),
      { numRuns: 100 },
    ));

  it('is known with workers after open(), or from a state', async () => {
    const options = { args: indexed(100), workers: 1 };
    const loader = open(options);
    expect(loader.length).toBeUndefined();
    await loader.open();
    expect([loader.length, open(options, loader.stateDict()).length]).toEqual([4, 4]);
  });

  it('is unknown for an iterable', async () => {
    const loader = open({ args: { kind: 'iterable', size: 5 } });
    await read(loader);
    expect(loader.length).toBeUndefined();
  });
});
