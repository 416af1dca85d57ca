import { describe, expect, it } from 'vitest';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { DataLoader } from '../../../lib/loader/index.js';
import { bottomOf, expectRefusal, fileOf, fingerprint, read, rowsOf } from './reading.js';
import { collectWarnings } from './warnings.js';

collectWarnings();

describe('NaN and Infinity in jsonl', () => {
  const file = fileOf('{"loss": 1}\n{"loss": NaN}\n{"loss": 2}\n');

  it('are read as Python writes them', async () => {
    const lines =
      '[NaN]\n{"a": [Infinity, -Infinity], "NaN": "\\" NaN", "id": 9007199254740993}\nNaN';
    expect(await rowsOf(jsonl(fileOf(lines)))).toEqual([
      [NaN],
      { a: [Infinity, -Infinity], NaN: '" NaN', id: 9007199254740993n },
      NaN,
    ]);
    expect(await rowsOf(jsonl(fileOf('[NaN,\n1]'), { layout: 'array' }))).toEqual([NaN, 1]);
  });

  it.each(['{NaN: 1}', '-NaN', '1NaN', 'NaN1', 'NaN.5', 'nan', '+Infinity', '{"a": NaN'])(
    'do not make %s a row',
    (line) => expectRefusal(jsonl(fileOf(line)), 'BROKEN_ROW', /is not JSON/),
  );

  it('are skipped with other broken rows, until the option that the warning names is set', async () => {
    const { rows, skipped } = await read(jsonl(file, { onError: 'skip' }));
    expect(rows).toEqual([{ loss: 1 }, { loss: 2 }]);
    expect(skipped.map(String)).toEqual([expect.stringMatching(/line 2.*nonFinite: true/)]);
    expect(await rowsOf(jsonl(file, { onError: 'skip', nonFinite: true }))).toHaveLength(3);
    await expectRefusal(jsonl(file, { nonFinite: false }), 'BROKEN_ROW', /NaN/);
  });

  it('are in the fingerprint only by that option', async () => {
    const plain = await fingerprint(jsonl(file));
    expect(await fingerprint(jsonl(file, { onError: 'skip' }))).toEqual(plain);
    expect(await fingerprint(jsonl(file, { nonFinite: true }))).not.toEqual(plain);
  });

  it('cost no row when a run goes on with onError: "skip"', async () => {
    const lines = fileOf('0\nNaN\nNaN\n3\n4\n5\nbroken\n7\n');
    const loaderOf = (onError) =>
      new DataLoader({ dataset: () => jsonl(lines, { onError }), batchSize: 2 });
    await using before = loaderOf('throw');
    const batches = before[Symbol.asyncIterator]();
    const rows = [...(await batches.next()).value, ...(await batches.next()).value];
    await using after = loaderOf('skip');
    after.loadStateDict(before.stateDict());
    for await (const batch of after) rows.push(...batch);
    expect(rows).toEqual([0, NaN, NaN, 3, 4, 5, 7]);
  });
});

describe('a deeply nested row of jsonl', () => {
  const nested = (depth: number, inner = '') => '['.repeat(depth) + inner + ']'.repeat(depth);

  it.each([
    ['1', 1],
    ['9007199254740993', 9007199254740993n],
    ['NaN', NaN],
    [`"${'[\\"'.repeat(50_000)}"`, '["'.repeat(50_000)],
  ])('is read whole up to 10,000 levels, and is broken past them (%#)', async (inner, value) => {
    const depths = [257, 258, 300, 10_000];
    const lines = [0, ...depths, 10_001].map((depth) => nested(depth, inner));
    const source = jsonl(fileOf(lines.join('\n')), { onError: 'skip', nonFinite: true });
    const { rows, skipped } = await read(source);
    expect(rows.map(bottomOf)).toEqual([0, ...depths].map((depth) => [depth, value]));
    expect(skipped.map(String)).toEqual([expect.stringMatching(/line 6 .*past 10000 levels/)]);
  });

  it.each([
    ['that never close', '['.repeat(5e6), {}],
    ['that close', nested(2e6), {}],
    ['in an array', nested(2e6), { layout: 'array' }],
    ['with keys', '{"a":'.repeat(1e6), {}],
  ])('is refused at that limit for millions of brackets %s', (_, line, options) =>
    expectRefusal(jsonl(fileOf(line), options), 'BROKEN_ROW', /line 1 .*past 10000 levels/),
  );
});
