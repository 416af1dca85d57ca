import { describe, expect, it, vi } from 'vitest';
import { from, mix, paged } from '../../../lib/data/index.js';
import { Pipeline } from '../../../lib/data/pipeline.js';
import { refusal } from '../../state/exact.js';
import { open, range, read, readEach, rejection, sorted, stateAfter, watched } from '../read.js';

describe('from', () => {
  const rows = [{ tags: ['a'] }];

  it.each([
    ['an array', rows],
    ['an indexed dataset', { length: 1, get: async (index) => rows[index] }],
  ])('hands out copies of the rows of %s', async (_, source) => {
    const counts = from(source).map((row) => row.tags.push('b'));
    expect(await read(counts.repeat().take(3))).toEqual([2, 2, 2]);
  });

  it.each(['text', new Set([1]), new Map(), { length: -1, get() {} }, undefined])(
    'refuses %o',
    (source) => {
      expect(refusal(() => from(source), 'INVALID_ARGUMENT').message).toContain('an array');
    },
  );
});

describe('paged', () => {
  function api(calls = []) {
    const pages = new Map([
      [undefined, { rows: [0, 1, 2], next: 0 }],
      [0, { rows: [], next: '' }],
      ['', { rows: [3, 4], next: false }],
      [false, { rows: [5], total: 6 }],
    ]);
    return paged(async (cursor) => calls.push(cursor) && pages.get(cursor));
  }

  it.each(range(7))('fetches each page once when it is resumed after %i rows', async (stop) => {
    const calls = [];
    const state = await stateAfter(api(calls), stop);
    expect(await read(api(calls), { state })).toEqual(range(6).slice(stop));
    expect(calls).toEqual([undefined, 0, '', false]);
  });

  it('runs its whole pipeline on partition 0, as if there were no others', async () => {
    const pipeline = mix([api(), from(range(9))], { until: 'all' })
      .shuffle(6)
      .take(14);
    expect(await readEach(pipeline, 3)).toEqual([await read(pipeline), [], []]);
  });

  it('warns once that it cannot be shuffled', async () => {
    using warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const twice = api().repeat().take(12);
    expect(await read(twice, { shuffle: true })).toEqual([...range(6), ...range(6)]);
    expect(warning.mock.calls.map(([, { code }]) => code)).toEqual(['PAGES_UNSHUFFLED']);
  });

  it.each([
    [undefined, 'found undefined'],
    [{ items: [1], next: 1 }, 'found undefined as rows'],
    [{ rows: [1], nextCursor: 1 }, '"nextCursor" and no next'],
  ])('refuses the page %j', async (page, words) => {
    expect(await rejection(read(paged(() => page)), 'INVALID_DATASET')).toContain(words);
  });
});

describe('mix', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => from([name]).repeat());

  it('draws by weight, and never from a pipeline of weight 0', async () => {
    const mixed = mix([a, c, b], { weights: [0.3, 0, 0.1], until: 'first' });
    const rows = await read(mixed, { most: 8000 });
    expect(rows.filter((row) => row === 'a').length / 8000).toBeCloseTo(0.75, 1.5);
    expect(rows).not.toContain('c');
  });

  it('ends with the first pipeline, or gives all rows of all', async () => {
    const pipelines = [from(range(4)), from(range(100).slice(4))];
    const all = await readEach(mix(pipelines, { until: 'all' }), 2);
    expect(sorted(all.flat())).toEqual(range(100));
    const first = await readEach(mix(pipelines, { until: 'first' }), 2);
    expect(sorted(first.flat()).slice(0, 4)).toEqual(range(4));
    expect(first.flat().length).toBeLessThan(30);
  });

  it('warns when a pipeline that is too small to repeat ends a partition', async () => {
    using warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    await readEach(mix([from(range(9)).repeat(), a], { until: 'first' }), 2, { most: 50 });
    expect(warning).toHaveBeenCalledExactlyOnceWith(
      expect.stringContaining('pipeline 1 has no row to repeat on partition 1'),
      expect.objectContaining({ code: 'MIX_ENDED_EARLY' }),
    );
  });

  it('closes the pipelines that it has opened when another fails to open', async () => {
    const unclosed = new Set();
    const broken = new Pipeline(() => ({ open: () => Promise.reject(new Error('Gone')) }));
    const mixed = mix([watched(a, [], unclosed), broken], { until: 'all' });
    await expect(open(mixed)).rejects.toThrow('Gone');
    expect(unclosed.size).toBe(0);
  });

  it.each([
    [[], { until: 'all' }, 'one or more pipelines'],
    [[a, [1]], { until: 'all' }, 'from(rows)'],
    [[a, b], undefined, '"first" or "all" as until'],
    [[a, b], { weights: [1, 1] }, '"first" or "all" as until'],
    [[a, b], { until: 'all', weight: [1, 1] }, 'no option "weight"'],
    ...[[1], [1, -1], [0, 0], [1, NaN], [1, Infinity], [1, '2']].map((weights) => [
      [a, b],
      { until: 'all', weights },
      '2 finite numbers',
    ]),
  ])('refuses bad arguments (%#)', (pipelines, options, words) => {
    expect(refusal(() => mix(pipelines, options), 'INVALID_ARGUMENT').message).toContain(words);
  });

  it.each([
    [[a, b], [1], 'a list of 1'],
    [[a, b], [1, -1], '-1 at index 1'],
    [[a, b], [0, 0], 'a sum of 0'],
    [[a, b], [1e308, 1e308], 'a sum of Infinity'],
    [[a, b], { a: 1, b: 1 }, 'an object, though the pipelines are a list'],
    [[a, b], null, 'null'],
    [{ a, b }, [1, 1], 'a list, though the pipelines have names'],
    [{ a, b }, { a: 1 }, 'none for "b"'],
    [{ a, b }, { a: 1, B: 1 }, 'one for "B"'],
    [{ a, b }, { b: '2', a: 1 }, '"2" for "b"'],
    [{ a, b }, { b: 1, a: NaN }, 'NaN for "a"'],
    [{ a, b }, 0, '0'],
  ])('says what is wrong with the weights (%#)', (pipelines, weights, found) => {
    const make = () => mix(pipelines, { weights, until: 'all' });
    expect(refusal(make, 'INVALID_ARGUMENT').message).toContain(`found ${found}.`);
  });
});
