import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { csv, from, jsonl, mix, parquet, text } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { newFolder } from '../folders.js';
import { refusal } from '../state/exact.js';
import { model } from './model.js';
import { passOf, range, rejection, viaJson } from './read.js';
import { build, recipes } from './recipes.js';

const MOST_ROWS = 80;
const folder = newFolder(afterAll);

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const lines = (toLine) => range(30).map(toLine).join('\n');
const columnData = [{ name: 'n', type: 'INT32', data: range(30) }];
const files = {
  jsonl: save('a.jsonl', lines((n) => (n % 7 === 3 ? '{"n":' : `{"n":${n}}`))), // prettier-ignore
  csv: save('a.csv', `n,note\n${lines((n) => `${n},"two\nlines"`)}`),
  text: [save('a.txt.gz', gzipSync(lines(String))), save('b.txt', lines((n) => n + 30))], // prettier-ignore
  parquet: save('a.parquet', Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 8 }))),
};
const sources = {
  jsonl: () => jsonl(files.jsonl, { onError: 'skip' }),
  parquet: () => parquet(files.parquet),
  // A mix stands between, since the model counts a recipe's own stages only.
  csv: () => alone(csv(files.csv).map(({ n }) => ({ n: Number(n) }))),
  text: () => alone(text(files.text).map((line) => ({ n: Number(line) }))),
};
const alone = (pipeline) => mix([pipeline], { until: 'first' });

/** The partitions' models, which take turns. */
async function expectedRows(recipe, { partitions, ...pass }) {
  const turns = range(partitions).map((partition) =>
    model(recipe, passOf({ ...pass, partition, partitions }), sources),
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
    const dataset = () => build(recipe, { variant, sources });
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

describe('a pipeline in a loader', () => {
  it('gives the rows of its model from any source, stopped after any batch', async () => {
    vi.spyOn(process, 'emitWarning').mockImplementation(() => {}); // Rows are skipped on purpose.
    const leaves = Object.keys(sources).map((kind) => fc.constant({ kind }));
    const count = (max) => fc.integer({ min: 1, max });
    const options = fc.record({ seed: fc.nat(), shuffle: fc.boolean(), partitions: count(3) });
    const legs = fc.array(fc.tuple(count(9), count(6)), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(
        recipes({ leaves, failing: [0] }),
        options,
        legs,
        async (recipe, options, legs) => {
          const expected = await expectedRows(recipe, options);
          expect(await loadedRows(recipe, options, legs)).toEqual(expected);
        },
      ),
      { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 5) },
    );
  });

  it('refuses a state that was taken with other stages, and shows both', async () => {
    const loaderOf = (rows) => new DataLoader({ dataset: () => from(range(99)).shuffle(rows) });
    await using before = loaderOf(10);
    await before[Symbol.asyncIterator]().next();
    await using after = loaderOf(20);
    after.loadStateDict(before.stateDict());
    const message = await rejection(after.open(), 'WRONG_DATA');
    expect(message).toMatch(/shuffle\(10\)/);
    expect(message).toMatch(/shuffle\(20\)/);
  });

  it('refuses a state whose packed rows have been through JSON', async () => {
    const dataset = () =>
      from([range(999)])
        .pack(2)
        .shuffle(5);
    await using loader = new DataLoader({ dataset });
    await loader[Symbol.asyncIterator]().next();
    refusal(() => loader.loadStateDict(viaJson(loader.stateDict())), 'WRONG_STATE');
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
    await rejection(loader[Symbol.asyncIterator]().next(), 'NO_ROWS');
  });
});
