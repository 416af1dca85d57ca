import { from, jsonl, mix, paged } from 'dogear/data';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  expectRefusal,
  MODES,
  open,
  range,
  read,
  throughJson,
  warnings,
  written,
} from '../../loader/drive.js';
import { ofWeights } from '../build.js';

const rowsOf = (name, size = 40) => range(size).map((n) => `${name} ${n}`);
const only = (name, rows) => rows.filter((row) => row.startsWith(name));

function mixOf(weights, branches = {}) {
  const all = Object.keys(weights).map((name) => [name, branches[name] ?? from(rowsOf(name))]);
  return mix(Object.fromEntries(all), { weights, until: 'all' });
}

/** Each leg is a pipeline and a number of rows, and goes on from the state of the one before. */
async function inLegs(...legs) {
  const rows = [];
  let state;
  for (const [pipeline, steps] of legs) {
    const loader = open({ dataset: () => pipeline, batchSize: 1 }, state);
    rows.push((await read(loader, { steps })).flat());
    state = throughJson(loader.stateDict());
  }
  return rows;
}

describe('a mix with names', () => {
  const count = (max) => fc.integer({ min: 1, max });
  const weight = fc.constantFrom(0, 0.1, 1, 3, 10);

  it.each([
    ['inline', [0], 6],
    ['on workers', [0, 1, 2], 150],
  ])('gives each row of each branch once, changed at every resume, %s', (_, workers, divisor) => {
    const leg = fc.record({
      // One branch is never retired and has rows to spare, so the epoch lasts until the last leg.
      weights: fc.record({ web: fc.constantFrom(0.1, 1, 3), code: weight, books: weight }),
      concurrency: count(5),
      workers: fc.constantFrom(...workers),
      batchSize: count(4),
      steps: count(3),
    });
    const run = fc.record({ seed: fc.nat(), shuffle: fc.boolean(), partitions: count(3) });
    const legs = fc.array(leg, { minLength: 2, maxLength: 6 });
    const size = 150;
    return fc.assert(
      fc.asyncProperty(run, count(12), legs, fc.nat(3), async (run, buffer, legs, addAt) => {
        const last = { weights: { books: 1, code: 2, web: 1 }, concurrency: 2, batchSize: 50 };
        const rows = [];
        let state;
        for (const [at, leg] of [...legs, last].entries()) {
          const {
            weights: { books, ...fewer },
            concurrency,
            steps,
            ...options
          } = leg;
          const weights = at < addAt && leg !== last ? fewer : { books, ...fewer };
          const args = { weights, size, concurrency, buffer };
          await using loader = open({ ...run, ...options, dataset: ofWeights, args }, state);
          rows.push(...(await read(loader, { steps })).flat());
          state = throughJson(loader.stateDict());
        }
        const all = ['books', 'code', 'web'].flatMap((name) => rowsOf(name, size));
        expect(rows.sort()).toEqual(all.filter((row) => !row.endsWith('7')).sort());
      }),
      { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / divisor) },
    );
  });

  const holding = {
    name: 'holding',
    init: () => ({ rows: [] }),
    *step(row, { rows }) {
      if (rows.push(row) > 3) yield rows.shift();
    },
    flush: ({ rows }) => rows,
  };
  const STAGES = {
    shuffle: (rows) => rows.shuffle(7),
    filter: (rows) => rows.filter(() => true),
    concurrent: (rows) => rows.map(async (row) => row, { concurrency: 3 }),
    batch: (rows) => rows.batch(4).flatMap((all) => all),
    through: (rows) => rows.through(holding),
    take: (rows) => rows.take(1000),
    list: (rows) => mix([rows, from([])], { until: 'all' }),
    names: (rows) => mix({ rows, none: from([]) }, { until: 'all' }),
  };

  it('takes up a branch on partitions that had read the mix to its end', () => {
    const sizes = fc.record({ a: count(9), b: count(9), c: count(9) });
    const stages = fc.array(fc.constantFrom(...Object.keys(STAGES)), { maxLength: 4 });
    const leg = fc.record({
      weights: fc.record({ a: weight, b: weight, c: weight }).filter(({ a, b }) => a + b > 0),
      // Without `prefetch`, states are rare and a resume drops rows.
      prefetch: fc.constantFrom(undefined, 1, 3),
      steps: count(6),
    });
    const legs = fc.array(leg, { minLength: 1, maxLength: 5 });
    const run = fc.record({ seed: fc.nat(), partitions: count(3) });
    return fc.assert(
      fc.asyncProperty(
        run,
        sizes,
        stages,
        legs,
        fc.nat(5),
        async (run, sizes, stages, legs, addAt) => {
          const last = { weights: { a: 1, b: 1, c: 1 } };
          const branches = Object.fromEntries(
            [...'abc'].map((name) => [name, from(rowsOf(name, sizes[name]))]),
          );
          const rows = [];
          let state;
          for (const [
            at,
            {
              weights: { c, ...fewer },
              steps,
              prefetch,
            },
          ] of [...legs, last].entries()) {
            const source = mixOf(at < addAt && steps ? fewer : { c, ...fewer }, branches);
            const dataset = () => stages.reduce((each, name) => STAGES[name](each), source);
            await using loader = open({ ...run, prefetch, dataset, batchSize: 1 }, state);
            let left = steps ?? Infinity;
            // The state is that of the last batch, also when the loop goes on to the epoch's end.
            for await (const [row] of loader) {
              rows.push(row);
              state = throughJson(loader.stateDict());
              if (--left === 0) break;
            }
          }
          const all = [...'abc'].flatMap((name) => rowsOf(name, sizes[name]));
          expect(rows.sort()).toEqual(all);
        },
      ),
      { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 3) },
    );
  });

  it.each(MODES)('reads an added branch whole after a partition has ended, %s', async (_, mode) => {
    const make = (more) => ({
      ...{ ...mode, partitions: 2, batchSize: 4 },
      ...written(
        `data.mix({ a: data.from([...Array(40).keys()]).filter((n) => n % 2 || n < 4), ${more} }, { until: 'all' })`,
      ),
    });
    const first = open(make(''));
    const before = await read(first, { steps: 3 });
    const after = await read(open(make('b: data.from([-1, -2, -3, -4])'), first.stateDict()));
    const all = [-4, -3, -2, -1, ...range(40).filter((n) => n % 2 || n < 4)];
    expect([...before, ...after].flat().sort((a, b) => a - b)).toEqual(all);
  });

  it.each([0, 1])(
    'counts the rows skipped at the end of a partition with %i rows once',
    async (good) => {
      const check = (n) => (n % 2 || n < good ? n : JSON.parse('{'));
      const dataset = () =>
        mix({ a: from(range(20)) }, { until: 'all' }).map(check, { onError: 'skip' });
      let loader;
      for (const steps of [4, 2, undefined]) {
        loader = open({ dataset, partitions: 2, batchSize: 1 }, loader?.stateDict());
        await read(loader, { steps });
      }
      expect(loader.skipped).toBe(10 - good);
    },
  );

  it('keeps the state of a stage without flush when its mix gains rows', async () => {
    const unique = {
      name: 'unique',
      init: () => ({}),
      step: (row, seen) => (seen[row] ? [] : [(seen[row] = row)]),
    };
    const make = (b) =>
      mixOf({ a: 1, b }, { b: from(rowsOf('a', 50)) })
        .through(unique)
        .shuffle(99);
    const rows = await inLegs([make(0), 5], [make(1)]);
    expect(rows.flat().sort()).toEqual(rowsOf('a', 50).sort());
  });

  it('says why it needs the data of a retired branch, if that has gone too soon', async () => {
    const first = open({ dataset: () => mixOf({ a: 1, b: 1 }), batchSize: 1 });
    await read(first, { steps: 1 });
    const state = first.stateDict();
    state.positions[0].given += 10; // As when those rows were given without a state.
    const gone = mixOf({ a: 0, b: 1 }, { a: jsonl('/no/such/folder/*.jsonl') });
    const resume = () => read(open({ dataset: () => gone, batchSize: 1 }, state));
    await expectRefusal(resume, 'WRONG_DATA', '"a" was retired', '/no/such/folder');
  });

  it('loses and repeats no row of a round when repeat() begins the mix anew', async () => {
    const rounds = (a, b) =>
      mixOf({ a, b }, { a: from(rowsOf('a', 3)), b: from(rowsOf('b', 3)) }).repeat();
    for (const stop of range(12)) {
      const rows = (await inLegs([rounds(9, 1), 5 + stop], [rounds(1, 9), 19 - stop])).flat();
      for (const name of 'ab')
        expect(only(name, rows)).toEqual(range(4).flatMap(() => rowsOf(name, 3)));
    }
  });

  it('follows the new weights from the first new row, and lists the change in a warning', async () => {
    const [, after] = await inLegs([mixOf({ a: 1, b: 1 }), 9], [mixOf({ a: 0, b: 1, c: 2 }), 30]);
    expect(only('a', after)).toEqual([]);
    expect(only('c', after).length).toBeGreaterThan(only('b', after).length);
    expect(warnings).toEqual([expect.stringMatching(/^MIX_CHANGED.*"a".* 1 to 0.*"c" is added/)]);
  });

  it('keeps the place of a retired branch, whose data need not be there meanwhile', async () => {
    const gone = { a: jsonl('/no/such/folder/*.jsonl') };
    const rows = await inLegs(
      [mixOf({ a: 1, b: 1 }), 1],
      [mixOf({ a: 1, b: 1 }), 9],
      [mixOf({ a: 0, b: 1 }), 3],
      [mixOf({ a: 0, b: 1 }, gone), 5],
      [mixOf({ a: 1, b: 1 })],
    );
    for (const name of 'ab') expect(only(name, rows.flat())).toEqual(rowsOf(name));
  });

  it('keeps the buffer of a retired branch', async () => {
    const held = { a: from(rowsOf('a')).shuffle(20) };
    const legs = [1, 0, 0].map((a) => [mixOf({ a, b: 1 }, held), 9]);
    const rows = (await inLegs(...legs, [mixOf({ a: 1, b: 1 }, held)])).flat();
    expect(only('a', rows)).toEqual((await inLegs([mixOf({ a: 1 }, held)]))[0]);
  });

  it('changes inside another mix', async () => {
    const nested = (a, b) =>
      mix([mixOf({ a, b }).map(String), from(rowsOf('c'))], { until: 'all' });
    const rows = (await inLegs([nested(5, 1), 20], [nested(1, 5), 20], [nested(1, 1)])).flat();
    for (const name of 'abc') expect(only(name, rows)).toEqual(rowsOf(name));
  });

  it('seeds a branch by its name, whatever the other names and their order', async () => {
    const a = from(rowsOf('a')).shuffle(40);
    const [first] = await inLegs([mixOf({ a: 1, b: 2 }, { a })]);
    expect(await inLegs([mixOf({ b: 2, a: 1 }, { a })])).toEqual([first]);
    const [other] = await inLegs([mixOf({ A: 1, a: 1 }, { a })]);
    expect(only('a', other)).toEqual(only('a', first));
    const [renamed] = await inLegs([mixOf({ z: 1 }, { z: a })]);
    expect(renamed).not.toEqual(only('a', first));
  });

  const pair = [from(rowsOf('a')), from(rowsOf('b'))];
  const listOf = (...weights) => mix(pair, { weights, until: 'all' });

  it.each([
    ['names', (a, b) => mixOf({ a, b })],
    ['a list', listOf],
  ])('takes the same proportions for no change, with %s', async (_, make) => {
    const rows = await inLegs([make(3, 1), 9], [make(0.1 + 0.2, 0.1)]);
    expect([rows.flat()]).toEqual(await inLegs([make(3, 1)]));
    expect(warnings).toEqual([]);
  });

  const pages = paged(() => ({ rows: ['p'] }));
  const both = mixOf({ a: 1, b: 1 });

  it.each([
    ['a name that is gone', [both], mixOf({ a: 1 }), ['lost its branch "b"', 'weight 0']],
    ['a retired name that is gone', [both, mixOf({ a: 1, b: 0 })], mixOf({ a: 1 }), ['"b"']],
    [
      'other data under a name',
      [both],
      mixOf({ a: 1, b: 1 }, { b: from([1]) }),
      ['"b" has changed'],
    ],
    [
      'other data under a revived name',
      [both, mixOf({ a: 1, b: 0 })],
      mixOf({ a: 1, b: 1 }, { b: from([1]) }),
      ['"b" has changed'],
    ],
    ['the first paged branch', [both], mixOf({ a: 1, b: 1, p: 0 }, { p: pages }), ['paged']],
    ['a list', [both], listOf(1, 1), ['a list and names']],
    ['names', [listOf(1, 1)], both, ['a list and names']],
    ['other weights for a list', [listOf(1, 1)], listOf(1, 2), ['Only a mix with names']],
  ])('refuses to go on with %s', (_, earlier, changed, phrases) =>
    expectRefusal(
      () => inLegs(...earlier.map((each) => [each, 6]), [changed]),
      'WRONG_DATA',
      ...phrases,
    ),
  );

  it('stays on one partition when its only paged branch is retired', async () => {
    const make = (p) => ({
      dataset: () => mixOf({ a: 1, p }, { p: pages }),
      partitions: 2,
      batchSize: 4,
    });
    const first = open(make(1));
    const before = await read(first, { steps: 2 });
    const after = await read(open(make(0), first.stateDict()));
    expect(only('a', [...before, ...after].flat())).toEqual(rowsOf('a'));
  });

  it.each([[{ a: 1 }], [{ a: 1, b: 1, c: 1 }], [[1, 1]], [{ a: 0, b: 0 }], [{ a: 1, b: -1 }]])(
    'refuses the weights %j',
    (weights) => {
      const make = () => mix({ a: pair[0], b: pair[1] }, { weights, until: 'all' });
      return expectRefusal(make, 'INVALID_ARGUMENT', 'each of "a", "b"');
    },
  );
});
