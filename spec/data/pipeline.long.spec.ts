import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { from, mix, paged } from '../../lib/data/index.js';
import { END, isThenable, PLAN } from '../../lib/data/plan.js';
import { IncrementalState } from '../../lib/state/index.js';
import { expectExact, refusal } from '../state/exact.js';
import { build } from './build.js';
import { model } from './model.js';
import { open, passOf, range, read, readEach, viaJson, watched } from './read.js';
import { recipes } from './recipes.js';

const MOST_ROWS = 60;

/** The first rows, and then what ended them. */
async function outcome(rows) {
  const all = [];
  try {
    for await (const row of rows) if (all.push(row.n) === MOST_ROWS) return all;
    return [...all, 'the end'];
  } catch (error) {
    return [...all, error.message];
  }
}

/**
 * Before each row, `moves` says in turn whether to go straight on, to send a delta, or to send one
 * and then resume in a new pipeline, of another timing, from what the receiver holds.
 */
async function* interrupted(makePipeline, pass, moves) {
  const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
  let cursor = await open(makePipeline(0), pass);
  try {
    for (let at = 0; ; at++) {
      const move = moves[at % moves.length];
      if (move !== 'go') receiver.applyDelta(sender.generateDelta(cursor.state()));
      if (move === 'resume') {
        const state = viaJson(receiver.getState());
        expectExact(state, cursor.state());
        await cursor.close();
        cursor = await open(makePipeline(at), { ...pass, state });
      }
      const row = await cursor.next();
      if (row === END) break;
      yield row;
      row.n = -1;
    }
    const state = viaJson(cursor.state());
    expect(await read(makePipeline(1), { ...pass, state })).toEqual([]);
  } finally {
    await cursor.close();
  }
}

describe('a pipeline', () => {
  it('gives the rows of its model, however it is composed, timed, stopped and resumed', async () => {
    vi.spyOn(process, 'emitWarning').mockImplementation(() => {}); // Some recipes earn one.
    const passes = fc
      .tuple(fc.nat(), fc.boolean(), fc.integer({ min: 1, max: 3 }), fc.nat(2))
      .map(([seed, shuffle, partitions, n]) => ({
        seed,
        shuffle,
        partitions,
        partition: n % partitions,
      }));
    const moves = fc.array(fc.constantFrom('resume', 'send', 'send', 'go'), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(recipes(), passes, moves, async (recipe, pass, moves) => {
        const expected = await outcome(model(recipe, passOf(pass)));
        expect(await outcome(interrupted(() => build(recipe), pass, ['go']))).toEqual(expected);

        const [faults, unclosed] = [[], new Set()];
        const watch = (pipeline) => watched(pipeline, faults, unclosed);
        const remake = (variant) =>
          build(recipe, { variant, wrap: variant % 3 ? undefined : watch });
        expect(await outcome(interrupted(remake, pass, moves))).toEqual(expected);
        expect([...faults, ...unclosed]).toEqual([]);
      }),
    );
  });

  it('shares no draw between rows, stages, partitions, rounds or branches', async () => {
    const draws = [];
    const note = (row, random) => draws.push(random(), random()) && [row];
    const source = from({ length: 6, get: note });
    const branch = source.map(note).filter(note).flatMap(note).repeat().take(12).repeat();
    await readEach(mix([branch, branch], { until: 'all' }).map(note).take(150), 3);
    expect(draws).toHaveLength(150 * 5 * 2);
    expect(new Set(draws).size).toBe(draws.length);
  });

  it('keeps the order of its source when a stage is added', async () => {
    const source = from(range(30));
    const same = source.map((row) => row).filter(() => true);
    expect(await read(same, { shuffle: true })).toEqual(await read(source, { shuffle: true }));
  });

  it('makes no promise where its source and functions make none', async () => {
    const pages = paged(() => ({ rows: range(9), next: 1 }));
    const cursor = await open(
      mix([from(range(500)).repeat(), pages], { until: 'first' })
        .filter((n) => n % 2)
        .flatMap((n) => [n, n])
        .map((n) => [n, n, n])
        .pack(4)
        .shuffle(10)
        .take(100),
    );
    expect(range(101).filter(() => isThenable(cursor.next()))).toEqual([]);
  });

  it.each([
    ['at once', (n) => n === 99_999],
    ['later', async (n) => n === 99_999],
  ])('gets past any number of rows that are dropped %s', async (_, test) => {
    expect(await read(from(range(100_000)).filter(test))).toEqual([99_999]);
  });

  it('names in its fingerprint each stage and setting that decides its rows', async () => {
    const source = from([[1], [2]]);
    const lists = source.filter(Boolean).flatMap(Array.of).map(Array.from, { concurrency: 4 });
    const mixed = mix([lists.pack(8).repeat(), paged(Object)], { weights: [3, 1], until: 'all' });
    const { fingerprint } = await mixed.shuffle(100).take(5)[PLAN]();
    const first = [{ source: 'from', length: 2 }, 'filter', 'flatMap', 'map', 'pack(8)', 'repeat'];
    expect(fingerprint).toEqual([
      { source: 'mix', of: [first, { source: 'paged' }], weights: [3, 1], until: 'all' },
      'shuffle(100)',
      'take(5)',
    ]);
  });

  it('is endless where only a lack of rows could end it', async () => {
    const [once, ever] = [from([1]), from([1]).repeat()];
    const cases = [
      [ever.shuffle(2).map(String), true],
      [ever.take(3), false],
      [mix([once, ever], { until: 'all' }), true],
      [mix([once, ever], { until: 'all', weights: [1, 0] }), false],
      [mix([once, ever], { until: 'first' }), false],
      [mix([ever, ever], { until: 'first' }), true],
    ];
    for (const [pipeline, endless] of cases) expect((await pipeline[PLAN]()).endless).toBe(endless);
  });

  it.each([
    ['map', ['text'], 'a function'],
    ['map', [String, { concurrency: 0 }], 'from 1 to 65536'],
    ['map', [String, { parallel: 2 }], 'no option "parallel"'],
    ['filter', [], 'a function'],
    ['filter', [Boolean, { concurrency: 2 }], 'in a map before it'],
    ['flatMap', [null], 'a function'],
    ['flatMap', [Array.of, { concurrency: 2 }], 'in a map before it'],
    ['shuffle', [], 'an integer from 1 up'],
    ['shuffle', [Infinity], 'found Infinity'],
    ['shuffle', [10, 42], "the loader's seed"],
    ['pack', [0], 'an integer from 1'],
    ['pack', [8, { pad: 0 }], 'padding'],
    ['map', [String, { onError: 'ignore' }], '"throw" or "skip"'],
    ['through', [Array.of], 'an object { name'],
    ['through', [{ init: Object, step: Array.of }], 'as name'],
    ['through', [{ name: 'a', step: Array.of }], 'as init'],
    ['through', [{ name: 'a', init: Object, step: Array.of, finish: Array }], 'no option "finish"'],
    ['batch', [0], 'an integer from 1 up'],
    ['batch', [2, { drop: true }], 'no option "drop"'],
    ['bucket', [{ maxTokens: 8 }], 'a function as length'],
    ['bucket', [{ length: Number }], 'as maxTokens'],
    ['take', [-1], 'an integer from 0 up'],
    ['repeat', [3], 'never ends'],
  ])('refuses %s with %j at once', (method, args, words) => {
    expect(refusal(() => from([])[method](...args), 'INVALID_ARGUMENT').message).toContain(words);
  });
});
