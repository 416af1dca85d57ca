import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { defineDataset } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import { describe, expect, it } from 'vitest';
import { expectRefusal, ids, MODES, open, range, read, throughJson } from './drive.js';
import { warnings, written } from './drive.js';

const args = { kind: 'iterable', size: 12 };

async function stateAfter(steps, options) {
  const loader = open({ batchSize: 2, ...options });
  await read(loader, { steps });
  return loader.stateDict();
}

describe('an option', () => {
  it.each([
    [{ batchsize: 4 }, 'no option "batchsize". It has dataset, args, batchSize'],
    [{ batchSize: 0 }, 'an integer from 1 up as batchSize; found 0'],
    [{ workers: '2' }, 'workers; found "2"'],
    [{ mode: 'fork' }, '"thread" or "process" as mode; found "fork"'],
    [{ seed: 0.5 }, 'seed; found 0.5'],
    [{ shuffle: 1000 }, 'true or false as shuffle'],
    [{ timeoutMs: 2 ** 31 }, 'timeoutMs'],
    [{ rank: 0, worldSize: 3, partitions: 2 }, 'found 3 and 2'],
    [{ dataset: undefined }, 'as dataset; found undefined'],
    [{ dataset: [1, 2] }, 'Pass a function that returns the rows'],
    [{ dataset: './data.js' }, 'new URL(path, import.meta.url)'],
    [{ dataset: () => [], workers: 1 }, 'defineDataset(import.meta.url'],
    [{ args: new Int8Array(new SharedArrayBuffer(1)), workers: 1, mode: 'process' }, 'shared'],
  ])('is refused as %o', (options, phrase) =>
    expectRefusal(() => open({ args, ...options }), 'INVALID_ARGUMENT', phrase),
  );

  it('cannot be left out altogether', () =>
    expectRefusal(() => new DataLoader(), 'INVALID_ARGUMENT', 'an object of options'));

  it('that cannot reach a worker is refused in args, without workers too', () =>
    expectRefusal(() => open({ args: { parse() {} } }), 'UNSUPPORTED_VALUE', 'args.parse'));

  it('in args is neither stored nor printed', async () => {
    const loader = open({ args: { ...args, token: 'hunter2' }, workers: 1, batchSize: 2 });
    await read(loader, { steps: 1 });
    expect(inspect([loader, loader.stateDict()], { depth: 99 })).not.toContain('hunter2');
  });
});

describe('a dataset', () => {
  const stateful = 'stateDict() { return 0; }, loadStateDict() {}';
  const rows = '*[Symbol.iterator]() { yield 1; }';

  it.each([
    ['undefined', {}, 'must return { length, get(index) }, a pipeline'],
    ['"text"', {}, 'found a string'],
    ['{ length: 1.5, get() {} }', {}, 'whose length is 1.5'],
    [`{ length: 1, get() {}, ${stateful} }`, {}, 'resumes by position'],
    ['[1, 2]', { shuffle: true }, 'cannot reorder an iterable'],
    ['[1, 2]', { partitions: 2 }, 'without reading `partition`'],
    [`{ ${rows}, stateDict() {} }`, {}, 'has stateDict() but no loadStateDict()'],
    [`{ ${rows}, stateDict() {}, loadStateDict() {} }`, {}, 'returned undefined'],
    ['{ [Symbol.iterator]: () => ({}) }', {}, 'must have next()'],
    ['{ [Symbol.iterator]: () => ({ next: () => 1 }) }', {}, 'must give { value, done }'],
  ])('is refused as %s with %o', (code, options, phrase) =>
    expectRefusal(() => read(open({ ...written(code), ...options })), 'INVALID_DATASET', phrase),
  );

  it('is refused if its state holds what no state can', () => {
    const code = `{ ${rows}, stateDict: () => ({ at: /x/ }), loadStateDict() {} }`;
    return expectRefusal(() => read(open(written(code))), 'UNSUPPORTED_VALUE', 'datasetState.at');
  });

  it.each([
    ['generator', () => range(3).values()],
    ['generator in a wrapper', (rows = range(3).values()) => ({ [Symbol.iterator]: () => rows })],
    ['stream', () => Readable.from(range(3))],
    ['web stream', () => Readable.toWeb(Readable.from(range(3)))],
  ])('is refused if it hands out a used %s, whose second epoch would be empty', (_, make) => {
    const shared = make();
    const loader = open({ dataset: () => shared });
    return expectRefusal(() => read(loader, { epochs: 2 }), 'INVALID_DATASET', 'returned before');
  });

  it('is refused if its length differs between partitions', () => {
    const loader = open({
      ...written('{ length: 5 + context.partition, get() {} }'),
      partitions: 2,
    });
    return expectRefusal(() => read(loader), 'WRONG_DATA', '5 rows', '6 rows');
  });

  it.each(MODES)('gets one warning if partitions begin alike: %s', async (_, hosting) => {
    const options = { ...written('(context.partition, [1, 2, 3])'), partitions: 3, ...hosting };
    await read(open(options), { epochs: 2 });
    expect(warnings).toEqual([expect.stringMatching(/^EQUAL_PARTITIONS: /)]);
  });

  it('gets no warning for sharing only a header row', async () => {
    await read(open({ ...written('["header", context.partition]'), partitions: 3 }));
    expect(warnings).toEqual([]);
  });

  it('gets a warning if it may split what the loader splits too', async () => {
    const dataset = ({ partition, partitions }) => ({
      length: 8 / partitions,
      get: () => partition,
    });
    await read(open({ dataset, partitions: 2 }));
    expect(warnings).toEqual([expect.stringMatching(/^SPLIT_TWICE: /)]);
  });

  it('is refused if its module does not export it, rather than taken for the default', () => {
    const dataset = defineDataset(new URL('datasets.js', import.meta.url), () => []);
    const loader = open({ dataset, args, workers: 1 });
    return expectRefusal(() => read(loader), 'INVALID_DATASET', 'does not export the dataset');
  });

  it('is refused if its module is missing', () => {
    const loader = open({ dataset: new URL('missing.js', import.meta.url), workers: 1 });
    return expectRefusal(() => read(loader), 'INVALID_DATASET', 'missing.js" does not exist');
  });

  it.each([
    [[() => []], 'import.meta.url first'],
    [[import.meta.url, []], 'a function'],
  ])('cannot be defined by %o', (values, phrase) =>
    expectRefusal(() => defineDataset(...values), 'INVALID_ARGUMENT', phrase),
  );
});

describe('a dataset without a URL, as in a CommonJS bundle', () => {
  const dataset = defineDataset(undefined, () => [1, 2]);

  it('is read inline', async () => {
    expect(await read(open({ dataset }))).toEqual([[1, 2]]);
  });

  it('is refused on workers, with what to keep out of the bundle', () =>
    expectRefusal(() => open({ dataset, workers: 1 }), 'INVALID_ARGUMENT', '--external:dogear'));
});

describe('a state', () => {
  it.each([
    [{ seed: 2 }, 'seed: 0, but this loader has 2'],
    [{ shuffle: true }, 'shuffle: false, but this loader has true'],
    [{ partitions: 3 }, 'partitions: 1, but this loader has 3'],
    [{ rank: 1, worldSize: 2 }, 'too few for 2 ranks'],
  ])('is refused by a loader with %o', async (options, phrase) => {
    const state = await stateAfter(1, { args });
    await expectRefusal(() => open({ args, ...options }, state), 'WRONG_STATE', phrase);
  });

  it.each([
    ['nothing', () => undefined, 'found undefined'],
    ['text', JSON.stringify, 'may need JSON.parse'],
    ['a promise', (state) => Promise.resolve(state), '"Promise"'],
    ['one without positions', (state) => ({ ...state, positions: [] }), 'its positions'],
    ['one without data', (state) => ({ ...state, data: [{}] }), 'its data'],
    [
      'one with a bad count',
      (state) => ({ ...state, positions: [{ ...state.positions[0], given: '2' }] }),
      'position of partition 0',
    ],
  ])('is refused as %s, and the loader goes on as it was', async (_, spoil, phrase) => {
    const loader = open({ args, batchSize: 2 });
    await read(loader, { steps: 1 });
    const state = spoil(loader.stateDict());
    await expectRefusal(() => loader.loadStateDict(state), 'WRONG_STATE', phrase);
    expect(ids(await read(loader))).toEqual(range(12).slice(2));
  });

  it('is refused from a newer release', async () => {
    const state = { ...(await stateAfter(1, { args })), version: 2 };
    await expectRefusal(() => open({ args }, state), 'UNSUPPORTED_VERSION', 'version 2');
  });

  it.each(MODES)("is refused on other data even at an epoch's end: %s", async (_, hosting) => {
    const options = (size) => ({ args: { kind: 'indexed', size }, partitions: 2, ...hosting });
    const state = await stateAfter(1, { ...options(11), batchSize: 12 });
    expect(state.positions.map(({ ended }) => ended)).toEqual([true, true]);
    await expectRefusal(() => open(options(13), state).open(), 'WRONG_DATA', '11 rows', '13 rows');
    await expectRefusal(() => read(open(options(13), state)), 'WRONG_DATA', '11 rows', '13 rows');
    expect(await read(open(options(11), state))).toEqual([]);
  });

  it.each(['new Set([1])', '[undefined]'])('is refused once JSON has spoilt %s', async (seen) => {
    const code = `{ *[Symbol.iterator]() { for (;;) yield 1; }, loadStateDict() {},
      stateDict: () => ({ seen: ${seen} }) }`;
    const state = await stateAfter(1, written(code));
    expect(open(written(code), structuredClone(state)).step).toBe(1);
    await expectRefusal(() => open(written(code), throughJson(state)), 'WRONG_STATE', 'JSON');
  });

  it.each([
    ['iterable', { kind: 'indexed' }, 2, 'an iterable, but the dataset now is an indexed dataset'],
    ['indexed', { size: 13 }, Infinity, '12 rows, but the dataset now is an indexed dataset of 13'],
    ['stateless', { size: 3 }, 2, 'had given 4 rows, but now ends at 3'],
    ['iterable', { kind: 'stateless' }, 2, 'iterable with a stateDict(); this one has none'],
    ['iterable', { kind: 'both' }, 2, 'iterator with no stateDict(); this one has one'],
  ])('of an %s is refused on other data: %o', async (kind, change, steps, phrase) => {
    const state = await stateAfter(steps, { args: { ...args, kind } });
    const loader = open({ args: { ...args, kind, ...change } }, state);
    await expectRefusal(() => read(loader, { epochs: 2 }), 'WRONG_DATA', phrase);
  });

  it('shares nothing with the loader that gave it, or that took it', async () => {
    const options = { args: { kind: 'iterator', size: 12 }, batchSize: 2, prefetch: 1 };
    const first = open(options);
    await read(first, { steps: 1 });
    const state = first.stateDict();
    const second = open(options, state);
    state.positions[0].state.fetcherState.datasetIterState.ids.length = 0;
    for (const loader of [open(options, first.stateDict()), second]) {
      expect(ids(await read(loader))).toEqual(range(12).slice(2));
    }
  });
});
