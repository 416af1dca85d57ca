import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { from } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { expectRefusal } from '../loader/drive.js';
import { build, ofRecipe } from './build.js';
import { model } from './model.js';
import { passOf, range, viaJson } from './read.js';
import { recipes } from './recipes.js';

const MOST_ROWS = 80;
const folder = newFolder(afterAll);

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const lines = (toLine) => range(30).map(toLine).join('\n');
const columnData = [{ name: 'n', type: 'INT32', data: range(30) }];
const file = (format, files, options = {}) => ({ kind: 'file', format, files, options });
const broken = save(
  'a.jsonl',
  lines((n) => (n % 7 === 3 ? '{"n":' : `{"n":${n}}`)),
);
const texts = [
  save('a.txt.gz', gzipSync(lines(String))),
  save(
    'b.txt',
    lines((n) => n + 30),
  ),
];
const table = save('a.parquet', Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 8 })));
const samples = range(14).map((n) => basename(save(`${n}.cls`, 'x'.repeat(n))));
const tarOf = (names) => execFileSync('tar', ['-c', ...names], { cwd: folder });
const shards = [
  save('a.tar', tarOf(samples.slice(0, 9))),
  save('b.tar.gz', gzipSync(tarOf(samples.slice(9)))),
];
const FILES = [
  file('webdataset', shards),
  file('webdataset', shards, { interleave: 2 }),
  file('wholeFiles', join(folder, '*.cls')),
  file('parquet', table, { interleave: 3 }),
  file('jsonl', broken, { onError: 'skip' }),
  file('csv', save('a.csv', `n,note\n${lines((n) => `${n},"two\nlines"`)}`)),
  file('text', texts),
  file('text', texts, { interleave: 2 }),
  file('parquet', table),
];
const allRecipes = recipes({
  leaves: [{ weight: 4, arbitrary: fc.constantFrom(...FILES) }],
  failing: [0],
});
const count = (max) => fc.integer({ min: 1, max });
const share = (divisor) => ({ numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / divisor) });

/** The partitions' models, which take turns. */
async function expectedRows(recipe, { partitions, ...pass }) {
  const turns = range(partitions).map((partition) =>
    model(recipe, passOf({ ...pass, partition, partitions })),
  );
  const rows = [];
  while (turns.length > 0 && rows.length < MOST_ROWS) {
    const { done, value } = await turns[0].next();
    const partition = turns.shift();
    if (!done && turns.push(partition)) rows.push(value.n);
  }
  return rows;
}

/** Each leg is a new loader, which takes some batches of some size and leaves its state as JSON. */
async function loadedRows(recipe, options, legs) {
  const rows = [];
  for (let variant = 0, state; rows.length < MOST_ROWS; variant++) {
    const [batchSize, batches] = legs[variant % legs.length];
    const dataset = () => build(recipe, { variant });
    await using loader = new DataLoader({ ...options, dataset, batchSize });
    if (state) loader.loadStateDict(state);
    const lastStep = loader.step + batches;
    try {
      for await (const batch of loader) {
        rows.push(...batch.map(({ n }) => n));
        if (loader.step === lastStep) break;
      }
    } catch (error) {
      if (error.code !== 'NO_ROWS') throw error;
      if (batchSize === 1) break;
      legs = [[1, MOST_ROWS]]; // The last rows did not fill a batch.
    }
    if (loader.epoch > 0) break;
    state = viaJson(loader.stateDict());
  }
  return rows.slice(0, MOST_ROWS);
}

const PARTITIONS = 3;

/** Each leg is a world of loaders, which go on from the states of the one before. */
async function rowsByPartition(recipe, options, legs) {
  const rows = range(PARTITIONS).map(() => []);
  async function runRank({ batches, ...settings }, states) {
    await using loader = new DataLoader({ ...options, ...settings, dataset: ofRecipe });
    if (states) loader.loadStateDict(states);
    const lastStep = loader.step + batches;
    // It is taken before the end of an epoch, so that no partition goes on to the next.
    let state = loader.stateDict();
    try {
      for await (const batch of loader) {
        for (const { n, partition } of batch) rows[partition].push(n);
        state = loader.stateDict();
        if (loader.step === lastStep) break;
      }
    } catch (error) {
      if (error.code !== 'NO_ROWS') throw error;
    }
    return viaJson(state);
  }
  let states;
  for (const [variant, leg] of legs.entries()) {
    const world = { ...leg, args: { recipe, variant }, partitions: PARTITIONS };
    const saved = states;
    states = await Promise.all(
      range(leg.worldSize).map((rank) => runRank({ ...world, rank }, saved)),
    );
  }
  return rows;
}

describe('a pipeline in a loader', () => {
  it('gives the rows of its model from any source, stopped after any batch', async () => {
    const options = fc.record({ seed: fc.nat(), shuffle: fc.boolean(), partitions: count(3) });
    const legs = fc.array(fc.tuple(count(9), count(6)), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(allRecipes, options, legs, async (recipe, options, legs) => {
        const expected = await expectedRows(recipe, options);
        expect(await loadedRows(recipe, options, legs)).toEqual(expected);
      }),
      share(5),
    );
  });

  it.each([
    ['other ranks', [0], 10],
    ['other ranks and workers', [0, 1, 2], 150],
  ])('gives each partition the rows of its model, resumed on %s', async (_, workers, divisor) => {
    const options = fc.record({ seed: fc.nat(), shuffle: fc.boolean() });
    const leg = fc.record({
      worldSize: count(PARTITIONS),
      workers: fc.constantFrom(...workers),
      batchSize: count(5),
      batches: count(3),
    });
    // The last leg takes at least so many rows from each partition that has them.
    const last = { worldSize: PARTITIONS, batchSize: 1, batches: 10 };
    await fc.assert(
      fc.asyncProperty(
        allRecipes,
        options,
        fc.array(leg, { minLength: 2, maxLength: 4 }),
        async (recipe, options, legs) => {
          const given = await rowsByPartition(recipe, options, [...legs, last]);
          for (const [partition, rows] of given.entries()) {
            const expected = [];
            for await (const { n } of model(
              recipe,
              passOf({ ...options, partition, partitions: PARTITIONS }),
            )) {
              if (expected.push(n) >= Math.max(rows.length, last.batches)) break;
            }
            expect(rows).toEqual(expected);
          }
        },
      ),
      share(divisor),
    );
  });

  it('refuses a state that was taken with other stages, and shows both', async () => {
    const loaderOf = (rows) => new DataLoader({ dataset: () => from(range(99)).shuffle(rows) });
    await using before = loaderOf(10);
    await before[Symbol.asyncIterator]().next();
    await using after = loaderOf(20);
    after.loadStateDict(before.stateDict());
    await expectRefusal(() => after.open(), 'WRONG_DATA', 'shuffle(10)', 'shuffle(20)');
  });

  it('refuses a state whose packed rows have been through JSON', async () => {
    const dataset = () =>
      from([range(999)])
        .pack(2)
        .shuffle(5);
    await using loader = new DataLoader({ dataset });
    await loader[Symbol.asyncIterator]().next();
    await expectRefusal(() => loader.loadStateDict(viaJson(loader.stateDict())), 'WRONG_STATE');
  });

  it('resumes a held -0 as 0, and without an undefined field, after JSON', async () => {
    const dataset = () => from(range(3).map(() => ({ n: -0, gone: undefined }))).shuffle(3);
    await using before = new DataLoader({ dataset, batchSize: 1 });
    await before[Symbol.asyncIterator]().next();
    await using after = new DataLoader({ dataset, batchSize: 1 });
    after.loadStateDict(viaJson(before.stateDict()));
    expect((await after[Symbol.asyncIterator]().next()).value).toStrictEqual([{ n: 0 }]);
  });

  it('throws on a rank that has no row to repeat', async () => {
    const dataset = () => from([1]).repeat().shuffle(4);
    await using loader = new DataLoader({ dataset, rank: 1, worldSize: 2 });
    await expectRefusal(() => loader[Symbol.asyncIterator]().next(), 'NO_ROWS');
  });
});
