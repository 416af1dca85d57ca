import { DataLoader } from 'dogear/loader';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import dataset, { KINDS, rowsOf } from './datasets.js';
import { ids, MODES, open, range, read, throughJson } from './drive.js';

const EPOCHS = 2;

const data = fc
  .record({
    kind: fc.constantFrom(...Object.keys(KINDS)),
    size: fc.oneof(fc.nat(6), fc.nat(90)),
    uneven: fc.boolean(),
    shuffle: fc.boolean(),
    seed: fc.nat(3),
    partitions: fc.integer({ min: 1, max: 7 }),
  })
  .map(({ shuffle, seed, partitions, ...args }) => ({
    args,
    seed,
    partitions,
    shuffle: shuffle && /indexed/i.test(args.kind),
  }));

/** One run of every rank, each of which is stopped after its own number of batches. */
const leg = (hosting) =>
  fc.record({
    hosting,
    batchSize: fc.integer({ min: 1, max: 9 }),
    prefetch: fc.constantFrom(undefined, 1, 3),
    worldSize: fc.integer({ min: 1, max: 3 }),
    stops: fc.array(fc.nat(7), { minLength: 3, maxLength: 3 }),
  });

/** Runs the legs and then on to the end, and returns the rows of each rank. */
async function runLegs(options, legs) {
  const rows = [[], [], []];
  let states;
  for (const [index, { hosting, stops, ...tuning }] of legs.entries()) {
    const worldSize = Math.min(tuning.worldSize, options.partitions);
    const runRank = async (rank) => {
      const loader = new DataLoader({
        dataset,
        ...options,
        ...hosting,
        ...tuning,
        worldSize,
        rank,
      });
      if (states) loader.loadStateDict(states);
      const steps = index === legs.length - 1 ? Infinity : stops[rank];
      rows[rank].push(...(await read(loader, { steps, epochs: EPOCHS })).flat());
      await loader.close();
      return loader.stateDict();
    };
    states = throughJson(await Promise.all(range(worldSize).map(runRank)));
  }
  return rows;
}

const inOrder = (rows) => rows.toSorted((a, b) => a.epoch - b.epoch || a.id - b.id);

async function expectExactResumes(options, legs, keepsWorld) {
  const [{ worldSize }] = legs;
  if (keepsWorld) legs = legs.map((each) => ({ ...each, worldSize }));
  const calm = await runLegs(options, [{ batchSize: 4, worldSize }]);
  const stopped = await runLegs(options, legs);
  const once = range(EPOCHS).flatMap((epoch) => range(options.args.size).map((id) => [epoch, id]));
  expect(inOrder(stopped.flat()).map(({ epoch, id }) => [epoch, id])).toEqual(once);
  // On another world size too, each row has the same random numbers.
  expect(inOrder(stopped.flat())).toEqual(inOrder(calm.flat()));
  if (keepsWorld) expect(stopped).toEqual(calm);
}

describe('through several stops, every row comes once an epoch, and on one world size in one order', () => {
  const property = (hosting, maxLength) =>
    fc.asyncProperty(
      data,
      fc.array(leg(hosting), { minLength: 2, maxLength }),
      fc.boolean(),
      expectExactResumes,
    );

  it('inline', () => fc.assert(property(fc.constant({}), 6)));

  it('on any mix of inline, thread and process workers', () => {
    const mode = fc.constantFrom('thread', 'thread', 'process');
    const hosting = fc.record({ workers: fc.nat(3), mode });
    const numRuns = Math.ceil(fc.readConfigureGlobal().numRuns / 25);
    return fc.assert(property(hosting, 3), { numRuns });
  }, 600_000);
});

describe('a batch', () => {
  it('takes each row from the live partition that has given the fewest, lowest first', () =>
    fc.assert(
      fc.asyncProperty(data, fc.integer({ min: 1, max: 9 }), async (options, batchSize) => {
        const { partitions } = options;
        const args = { ...options.args, kind: 'iterable' };
        const shares = range(partitions).map((partition) => rowsOf(args, partition, partitions));
        const expected = range(args.size).flatMap((turn) =>
          shares.flatMap((share) => share.slice(turn, turn + 1)),
        );
        const batches = await read(open({ args, partitions, batchSize }));
        expect(ids(batches)).toEqual(expected);
        expect(batches).toHaveLength(Math.ceil(args.size / batchSize));
        expect(batches.slice(0, -1).every(({ length }) => length === batchSize)).toBe(true);
      }),
    ));

  it.each(MODES)('keeps the index order of thousands of rows: %s', async (_, hosting) => {
    const batches = await read(open({ args: { kind: 'indexed', size: 5000 }, ...hosting }));
    expect(ids(batches)).toEqual(range(5000));
  });

  it.each(MODES)('resumes inside a long chunk: %s', async (_, hosting) => {
    const options = { args: { kind: 'both', size: 6000 }, partitions: 3, ...hosting };
    const first = open(options);
    const head = await read(first, { steps: 101 });
    const rest = await read(open(options, throughJson(first.stateDict())));
    expect([...head, ...rest]).toEqual(await read(open({ ...options, workers: 0 })));
  });

  it('resumes a billion shuffled rows without reading any again', async () => {
    const reads = new Int32Array(new SharedArrayBuffer(4));
    const options = { args: { kind: 'indexed', size: 1e9, reads }, shuffle: true, prefetch: 1 };
    const first = open(options);
    await read(first, { steps: 1 });
    const state = first.stateDict();
    state.positions[0].given = 1e9 - 40;
    reads[0] = 0;
    expect(new Set(ids(await read(open(options, state)))).size).toBe(40);
    expect(reads[0]).toBe(40);
  });

  it('does not wait for rows that it does not need', async () => {
    async function* burstThenSilence() {
      yield* range(100);
      await new Promise(() => {});
    }
    const loader = new DataLoader({ dataset: burstThenSilence, batchSize: 10 });
    expect((await read(loader, { steps: 10 })).flat()).toEqual(range(100));
  });
});
