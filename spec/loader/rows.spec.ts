import { describe, expect, it } from 'vitest';
import { spell } from '../state/exact.js';
import { expectRefusal, MODES, open, range, read, written } from './drive.js';

const ROWS = `[
  undefined, null, -0, NaN, 2n ** 70n, '\\ud800', new Date(5), [1, , 3], Object.create(null),
  JSON.parse('{"__proto__": 1, "$dogear": 2}'), new Map([[Buffer.from('k'), new Set([1])]]),
  { small: Buffer.from('abc'), large: Buffer.alloc(100_000, 7), bytes: new Uint8Array([1]) },
  new Float64Array([1, 2, 3, 4]).subarray(1, 3), new ArrayBuffer(20_000), new Int16Array(0),
]`;

describe.each(MODES)('%s', (_, hosting) => {
  const rowsOf = async (code) =>
    (await read(open({ ...written(code), ...hosting, partitions: 1 }))).flat();

  it.each(['Array.from', 'data.from'])(
    'rows by %s keep their types, bits and memory of their own',
    async (source) => {
      const rows = await rowsOf(`${source}(${ROWS})`);
      expect(spell(rows)).toBe(spell(new Function(`return ${ROWS}`)()));
      const views = [rows[11].small, rows[11].large, rows[12]];
      expect(views.map(({ buffer }) => buffer.byteLength)).toEqual([3, 100_000, 16]);
    },
  );

  it.each([1, 100_000])('a dataset may fill one array of %i again and again', async (length) => {
    const code = `(function* (row) {
      for (let i = 0; i < 50; i++) yield (row.pixels.fill(i), row);
    })({ pixels: new Float32Array(${length}) })`;
    const rows = await rowsOf(code);
    expect(rows.map(({ pixels }) => pixels.at(-1))).toEqual(rows.map((_, index) => index));
    expect(rows).toHaveLength(50);
  });

  it.each([
    ['{ a: [new (class Point {})()] }', 'UNSUPPORTED_VALUE', 'row.a[0] is an instance of "Point"'],
    ['{ hit: "ab".match(/(?<x>a)/) }', 'UNSUPPORTED_VALUE', 'row.hit is an array with named keys'],
    ['Object.assign([], { 1e8: 1 })', 'TOO_LARGE', 'mostly holes'],
    ['{ f() {} }', 'UNSUPPORTED_VALUE', 'row.f is a function'],
    ['((row) => (row.self = row))({})', 'TOO_DEEP', 'contains itself'],
  ])('the row %s is refused at its place', async (row, code, phrase) => {
    const options = { ...written(`[1, 2, ${row}]`), ...hosting, partitions: 1, batchSize: 1 };
    const loader = open(options);
    expect((await expectRefusal(() => read(loader), code, phrase)).partition).toBe(0);
    expect(loader.step).toBe(2);
  });

  it('a tracked row arrives as a plain copy, as it was at its yield', async () => {
    const code = `(function* (row) {
      for (let i = 0; i < 3; i++) yield (row.list.push(i), row.byName.set('last', { i }), row);
    })(tracked({ list: [], byName: new Map() }))`;
    expect(structuredClone(await rowsOf(code))).toEqual(
      [[0], [0, 1], [0, 1, 2]].map((list, i) => ({ list, byName: new Map([['last', { i }]]) })),
    );
  });

  it('a tensor is refused', () => {
    const dataset = new URL('tensors.js', import.meta.url);
    const loader = open({ dataset, ...hosting, partitions: 1 });
    return expectRefusal(() => read(loader), 'UNSUPPORTED_VALUE', 'row.x', 'dataSync()');
  });
});

it('a row that would double thirty times as it is copied is refused', () => {
  const row = range(30).reduce((half) => [half, half], []);
  return expectRefusal(() => read(open({ dataset: () => [row] })), 'TOO_LARGE', 'several places');
});

it("changing a row inline does not change the dataset's own", async () => {
  const rows = [{ tags: [] }];
  const [[row]] = await read(open({ dataset: () => rows }));
  row.tags.push('changed');
  expect(rows).toEqual([{ tags: [] }]);
});

it('a large array is moved out of its thread, and not copied a second time', async () => {
  const code = `(function* () {
    const port = process.getBuiltinModule('worker_threads').parentPort;
    const post = port.postMessage.bind(port);
    let left;
    port.postMessage = (parcel, ...more) => {
      post(parcel, ...more);
      left ??= parcel.dogear.rows?.[0]?.byteLength;
    };
    yield new Uint8Array(2 ** 20);
    yield left;
  })()`;
  const [moved, left] = await read(
    open({ ...written(code), batchSize: null, prefetch: 1, workers: 1 }),
  );
  expect([moved.length, left]).toEqual([2 ** 20, 0]);
});
