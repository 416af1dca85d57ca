import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { describe, expect, it } from 'vitest';
import { resultLines } from '../../lib/jobs/formats/jsonl.js';
import { ParquetFormat } from '../../lib/jobs/formats/parquet.js';
import { catchWarnings } from '../checkpoint/stores.js';
import { newJob, refused, stopAfter } from './jobs.js';

const cycle = { id: 1 };
cycle.self = cycle;

/** A job that gives one of the results for each batch. */
const giving = (results, options = {}) =>
  newJob(results.length, { batchSize: 1, process: ([{ id }]) => [results[id]], ...options });

describe('JSONL output', () => {
  const toLine = (value) => Buffer.from(resultLines().encode([value]).data).toString();

  it('has typed arrays as lists, and every digit of a bigint', async () => {
    const job = await giving([
      { vector: new Float32Array([0.5, -0]), bytes: Buffer.from([1, 2]), big: 2n ** 64n + 1n },
      {
        ids: new BigInt64Array([-(2n ** 63n)]),
        at: new Date(0),
        none: undefined,
        text: 'a\n\ud800',
      },
      new URL('https://example.com/'),
      null,
    ]);
    await job.run();
    expect(Buffer.from(await job.output.get('part-0000000000.jsonl')).toString()).toBe(
      '{"vector":[0.5,-0.0],"bytes":[1,2],"big":18446744073709551617}\n' +
        '{"ids":[-9223372036854775808],"at":"1970-01-01T00:00:00.000Z","text":"a\\n\\ud800"}\n' +
        '"https://example.com/"\nnull\n',
    );
  });

  it('treats a toJSON that is not enumerable as any other', () => {
    const hiding = (json) => Object.defineProperty({ a: 1 }, 'toJSON', { value: () => json });
    expect(toLine(hiding({ zero: -0 }))).toBe('{"zero":-0.0}\n');
    expect(toLine({ inner: hiding(2n ** 64n) })).toBe('{"inner":18446744073709551616}\n');
    for (const json of [undefined, NaN, new Map([[1, 2]])]) {
      expect(() => toLine(hiding(json))).toThrow('JSON cannot hold');
      expect(() => toLine([hiding(json)])).toThrow('JSON cannot hold');
    }
  });

  it('warns once of half a character, and not of text that only looks like one', async () => {
    const warnings = catchWarnings();
    const { encode } = resultLines();
    encode(['😀', '\\ud83d', '\\\\ud83d']);
    expect(warnings).toEqual([]);
    for (const text of ['nice 😀'.slice(0, 6), '\\\ude00']) encode([{ text }]);
    resultLines().encode([{ '\\\ude00': 1n }]);
    expect(warnings).toEqual(
      [/nice .*toWellFormed/, /^LONE_SURROGATE/].map((each) => expect.stringMatching(each)),
    );
  });

  it('spells JSON values alike, with or without a bigint beside them', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (value) => {
        const line = toLine(value);
        expect(JSON.parse(line)).toEqual(value);
        expect(toLine([value, 1n])).toBe(`[${line.slice(0, -1)},1]\n`);
      }),
    );
  });

  it.each([
    [{ score: NaN }, 'results[0].score is NaN'],
    [{ vector: new Float32Array([1, Infinity]) }, 'results[0].vector[1] is Infinity'],
    [{ tags: new Set() }, 'is an instance of "Set"'],
    [{ later: Promise.resolve() }, '"Promise", which JSON cannot hold. Await it'],
    [{ at: new Date(NaN) }, 'results[0].at'],
    [[undefined], 'results[0][0] is undefined'],
    [undefined, 'results[0] is undefined'],
    [cycle, 'contains itself'],
  ])('refuses %o without a retry, and keeps what came before', async (result, phrase) => {
    const job = await giving([{ id: 0 }, result], { maxFailedRows: 5 });
    await refused(job.run(), 'INVALID_RESULT', phrase);
    expect([job.calls.length, await job.results()]).toEqual([2, [{ id: 0 }]]);
  });
});

describe.each(['jsonl', 'parquet'])('%s output', (format) => {
  it('has the results as they were returned, though process reuses them', async () => {
    const result = { vector: new Float32Array(1) };
    const process = ([{ id }]) => ((result.vector[0] = id), [result]);
    const job = await newJob(3, { format, batchSize: 1, process });
    await job.run();
    expect(await job.results()).toEqual([{ vector: [0] }, { vector: [1] }, { vector: [2] }]);
  });
});

describe('Parquet output', () => {
  const format = 'parquet';

  it('holds each kind of value exactly', async () => {
    const same = { n: 0.1, big: 2n ** 63n - 1n, text: 'Zoë', yes: true, at: new Date(1) };
    const nested = { meta: { 'a.b': [{ x: 1 }, null], lists: [[], ['a', null]] } };
    const arrays = {
      v: new Float32Array([0.1]),
      u: new Uint32Array([2 ** 32 - 1]),
      b: Buffer.of(255),
    };
    const odd = [NaN, -0, 0, -0, 0, 0, 0, Infinity];
    const job = await giving([{ ...same, ...nested, ...arrays }, ...odd.map((n) => ({ n }))], {
      format,
    });
    await job.run();
    const [first, ...rest] = await job.results();
    const lists = { v: [Math.fround(0.1)], u: [2n ** 32n - 1n], b: Uint8Array.of(255) };
    expect(first).toEqual({ ...same, ...nested, ...lists });
    expect(rest.map(({ n, text }) => [n, text])).toEqual(odd.map((n) => [n, null]));
  });

  it('holds text of several pages, with bounds in the order of its bytes', async () => {
    const labels = ['', 'é', '\uffff', '🦊'];
    const texts = fc.sample(fc.string({ unit: 'binary', size: 'large' }), 20);
    const rows = Array.from({ length: 4000 }, (_, i) => ({
      label: labels[i % 4],
      text: `${i} ${texts[i % 20]}`.padEnd(600, 'text '),
    }));
    const parquet = new ParquetFormat(new Map(), async (proposal) => proposal);
    const { buffer: file } = await parquet.toFile([parquet.encode(rows).data]);
    expect(await parquetReadObjects({ file })).toEqual(rows);
    const { statistics } = parquetMetadata(file).row_groups[0].columns[0].meta_data;
    expect(statistics).toMatchObject({ min_value: '', max_value: '🦊' });
  });

  it('has one schema in all files, from the option and the first results', async () => {
    const results = [
      { id: 1, note: null, tags: [] },
      { score: 1, tags: ['a'] },
      { note: 'x', id: 2n },
    ];
    const job = await giving(results, { format, schema: { id: 'int64', note: 'string' } });
    await job.run(stopAfter(2));
    await job.run({ schema: undefined });
    const schemaOf = async (key) => parquetMetadata((await job.output.get(key)).buffer).schema;
    const [first, second] = await Promise.all((await job.output.list('')).map(schemaOf));
    expect(second).toEqual(first);
    expect((await job.results()).map(({ id, note }) => [id, note])).toEqual([
      [1n, null],
      [null, null],
      [2n, 'x'],
    ]);
    await refused(job.run({ schema: { id: 'string' } }), 'WRONG_JOB', 'id: int64', 'id: string');
  });

  const LARGE = 1436278513418522631n;
  const shaped = (id) => ({ id, ids: [id], meta: { id } });

  it.each([
    [
      [20, LARGE, 7],
      [20n, LARGE, 7n],
    ],
    [
      [LARGE, 20],
      [LARGE, 20n],
    ],
    [
      [20, 3n, 0.5],
      [20, 3, 0.5],
    ],
    [
      [20, -0],
      [20, -0],
    ],
  ])('finds one type for %o in its first file', async (ids, stored) => {
    const job = await giving(ids.map(shaped), { format });
    await job.run();
    expect(await job.results()).toEqual(stored.map(shaped));
  });

  it("takes another rank's int64 for its whole numbers, but for no fraction", async () => {
    const theirs = async () => new Map([['id', 'int64']]);
    const [whole, mixed] = [0, 1].map(() => new ParquetFormat(new Map(), theirs));
    const file = await whole.toFile([whole.encode([{ id: 20 }]).data]);
    expect(await parquetReadObjects({ file: file.buffer })).toEqual([{ id: 20n }]);
    const agreeing = mixed.toFile([mixed.encode([{ id: 20 }]).data]);
    mixed.encode([{ id: 0.5 }]);
    await refused(agreeing, 'INVALID_RESULT', 'float64', 'int64');
  });

  it('learns nothing from results that it refuses', async () => {
    const parquet = new ParquetFormat(new Map(), async (own) => own);
    const good = parquet.encode([{ a: 1, b: [] }]).data;
    expect(() => parquet.encode([{ a: LARGE, b: [1], c: 1, d: new Set() }])).toThrow('cannot hold');
    const file = await parquet.toFile([good, parquet.encode([{ a: 0.5, b: ['x'] }]).data]);
    expect(await parquetReadObjects({ file: file.buffer })).toEqual([
      { a: 1, b: [] },
      { a: 0.5, b: ['x'] },
    ]);
  });

  it.each([
    [{ a: 1 }, { a: '1' }, 'results[0].a is "1", which a column of the type float64'],
    [{ a: 1 }, { a: 2n ** 53n + 1n }, '9007199254740993n'],
    [{ a: 1n }, { a: 1.5 }, 'int64'],
    [{ a: 1n }, { a: 2n ** 63n }, 'int64'],
    [{ a: new Float32Array(1) }, { a: [0.1] }, 'results[0].a[0] is 0.1'],
    [{ a: new Int8Array(1) }, { a: [2 ** 31] }, 'int32'],
    [{ a: 'x' }, { a: '\ud800' }, 'string'],
    [{ a: 1 }, { a: 1, b: 2 }, 'results[0].b is 2, which the first file has no column for'],
    [{ a: { b: 1 } }, { a: { c: 1 } }, 'results[0].a.c'],
    [{ a: 1 }, { b: new Map() }, 'Parquet cannot hold'],
    [{ a: 1 }, 7, 'a plain object of columns'],
  ])('after %o refuses %o, in a later run too', async (first, second, phrase) => {
    const job = await giving([first, second], { format });
    await job.run(stopAfter(1));
    await refused(job.run(), 'INVALID_RESULT', phrase);
    expect(await job.results()).toHaveLength(1);
  });

  it("refuses half a character in a column's name, which would become another", async () => {
    const [one, other] = ['a\ud83d', 'a\ud83e'];
    for (const result of [{ [one]: 1, [other]: 2 }, { inner: { [one]: 1 } }]) {
      const job = await giving([result], { format });
      await refused(job.run(), 'INVALID_RESULT', 'toWellFormed');
      await refused(job.run({ schema: { [one]: 'float64' } }), 'INVALID_ARGUMENT', 'schema');
    }
  });

  it('names the value that it cannot hold, though that also spoils the first file', async () => {
    const job = await giving([{ a: 1 }, { b: [new Map()] }], { format });
    await refused(job.run(), 'INVALID_RESULT', 'results[0].b[0]', 'Parquet cannot hold');
  });

  it.each([
    [{ a: 1, note: null }, 'result.note was null or empty'],
    [{ tags: [] }, 'result.tags[0]'],
    [{}, 'result was null or empty'],
    [cycle, 'contains itself'],
  ])('does not guess the types of %o', async (result, phrase) => {
    const job = await giving([result], { format });
    await refused(job.run(), 'INVALID_RESULT', phrase);
    expect(await job.output.list('')).toEqual([]);
  });
});
