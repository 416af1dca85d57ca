import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { flatten, IncrementalState } from '../../lib/state/index.js';
import { expectExact, link, refusal, times } from './exact.js';

const padding = times(100, (i) => i);
/** Each way that a value can be reached by a scan. */
const PLACES = {
  'the top': (value) => value,
  'a key': (value) => ({ a: { value } }),
  'a wide object': (value) => ({ ...padding, value }),
  'a short list': (value) => [value],
  'a long list of numbers': (value) => [...padding, value, ...padding],
  'a row in a list': (value) => [...padding.map(String), { id: 1, value }],
  'a Map': (value) => new Map([...padding.entries(), ['key', value]]),
  'a Set': (value) => new Set([...padding, [value]]),
};

const nan = (payload, length) =>
  new Float32Array(new Uint32Array(length).fill(0x7fc00000 + payload).buffer);

describe.each(Object.entries(PLACES))('in %s', (_, place) => {
  it.each([
    ['0 and -0', 0, -0],
    ['1 and 1n', 1, 1n],
    ['null and undefined', null, undefined],
    ['two lone surrogates', '\ud800', '\ud801'],
    ['an empty object and an empty list', {}, []],
    ['an empty object and an empty Map', {}, new Map()],
    ['a list and an object with its keys', [1], { 0: 1 }],
    ['a missing key and an undefined one', { a: 1 }, { a: 1, b: undefined }],
    ['two orders of keys', { a: 1, b: 1 }, { b: 1, a: 1 }],
    ['two orders of a Set', new Set([1, 2]), new Set([2, 1])],
    ['two orders of a Map', new Map([[1, 0], [2, 0]]), new Map([[2, 0], [1, 0]])], // prettier-ignore
    ['a Buffer and a Uint8Array', Buffer.from([1]), Uint8Array.of(1)],
    ['two views of the same bytes', new Int32Array(99), new Float32Array(99)],
    ['0 and -0 in a typed array', Float32Array.of(0), Float32Array.of(-0)],
    ['two NaNs in a short typed array', nan(1, 2), nan(2, 2)],
    ['two NaNs in a long typed array', nan(1, 500), nan(2, 500)],
    ['a valid and an invalid Date', new Date(0), new Date(NaN)],
    ['two values of a constructor key', { constructor: [1] }, { constructor: [2] }],
  ])('a tracker tells apart %s', (_, one, other) => {
    const { send } = link(place(one));
    expect(Math.min(send(place(other)), send(place(one)))).toBeGreaterThan(send(place(one)));
  });

  it.each([
    ['a function', () => 1],
    ['a symbol', Symbol('s')],
    ['"RegExp"', /x/],
    ['"Promise"', Promise.resolve()],
    ['"WeakMap"', new WeakMap()],
    ['"DataView"', new DataView(new ArrayBuffer(1))],
    ['"SharedArrayBuffer"', new SharedArrayBuffer(1)],
    ['"Number"', new Number(1)],
    ['"Reader"', new (class Reader { a = 1; })()], // prettier-ignore
    ['"Queue"', new (class Queue extends Array {})()],
    ['which a state cannot hold', Object.create({ a: 1 })],
    ['reserved', { $dogear: 1 }],
  ])('a tracker refuses %s', (name, bad) => {
    for (const like of [{ a: 1 }, [], undefined]) {
      const tracker = new IncrementalState(place(like));
      expect(
        refusal(() => tracker.generateDelta(place(bad)), 'UNSUPPORTED_VALUE').message,
      ).toContain(name);
    }
    refusal(() => new IncrementalState(place(bad)), 'UNSUPPORTED_VALUE');
    refusal(() => flatten(place(bad)), 'UNSUPPORTED_VALUE');
  });

  it('values from another realm are like our own', () => {
    const source = `({ a: { b: [1, { c: 2 }] }, m: new Map([[1, new Set([2])]]), d: new Date(5),
      t: new Int32Array(40), s: new Int8Array(2), b: new ArrayBuffer(4) })`;
    const { sender } = link(place(runInNewContext(source)));
    expect(sender.generateDelta(place(runInNewContext(source))).changes).toEqual([]);
    expectExact(sender.getState(), place(runInNewContext(source)));
  });
});

describe('a state', () => {
  it('comes back with plain objects, no holes and no shared references', () => {
    const shared = { n: 1 };
    const bare = Object.assign(Object.create(null), { a: 1 });
    const original = { bare, list: [bare, shared, shared], holes: new Array(2) };
    const { receiver, send } = link(undefined);
    send(original);
    const copy = receiver.getState();
    expect(copy).toStrictEqual({
      bare: { a: 1 },
      list: [{ a: 1 }, shared, shared],
      holes: [undefined, undefined],
    });
    expect(copy.list[1]).not.toBe(copy.list[2]);
  });

  it('takes only the bytes of a view, not the buffer behind it', () => {
    const view = new Float64Array(new ArrayBuffer(1e6), 80, 2).fill(1.5);
    const { receiver, send } = link({});
    expect(send({ view, pooled: Buffer.from('abc') })).toBeLessThan(80);
    expect(Object.values(receiver.getState()).map(({ buffer }) => buffer.byteLength)).toEqual([
      16, 3,
    ]);
  });

  it('keeps __proto__ as a key, and reaches no prototype through it', () => {
    const wide = JSON.stringify('x'.repeat(100));
    const { receiver, send } = link({ list: [JSON.parse(`{"a":${wide}}`)] });
    const text = (
      n,
    ) => `{"__proto__":{"polluted":${n}},"constructor":{"prototype":{"polluted":${n}}},
      "list":[{"a":${wide},"__proto__":{"polluted":${n},"b":${wide}}}]}`;
    send(JSON.parse(text(1)));
    send(JSON.parse(text(2)));
    expect(Object.getPrototypeOf(receiver.getState().list[0])).toBe(Object.prototype);
    expect({}.polluted).toBeUndefined();
  });

  it.each([
    ['objects', (inner) => ({ inner })],
    ['lists', (inner) => [inner]],
    ['Maps', (inner) => new Map([[0, inner]])],
  ])('may nest %s 256 deep and no deeper', (_, wrap) => {
    const nest = (depth, core) =>
      times(depth, () => wrap).reduce((inner, next) => next(inner), core);
    const bytes = new Uint8Array(5000);
    const { sender, send } = link(undefined);
    send(nest(256, bytes));
    send(nest(256, bytes.with(5, 1)));
    send(nest(256, Buffer.from('abc')));
    refusal(() => sender.generateDelta(nest(257, 1)), 'TOO_DEEP');
    refusal(() => sender.generateDelta(nest(256, {})), 'TOO_DEEP');
    refusal(() => new IncrementalState(nest(100_000, 1)), 'TOO_DEEP');
  });

  it('with a fault gives its path, as data and as text that is safe to print', () => {
    const bad = { rows: [0, { 'file\u001b[2J\u009b': /x/ }] };
    const error = refusal(
      () => new IncrementalState({ rows: [] }).generateDelta(bad),
      'UNSUPPORTED_VALUE',
    );
    expect(error.path).toEqual(['rows', 1, 'file\u001b[2J\u009b']);
    expect(error.message).toContain(
      'state.rows[1]["file\\u001b[2J\\u{9b}"] is an instance of "RegExp"',
    );
  });

  it('whose many rows all point back at their list is refused at the first', () => {
    const rows = times(5000, (id) => ({ id, list: null }));
    const tracker = new IncrementalState({ rows });
    for (const row of rows) row.list = rows;
    expect(refusal(() => tracker.generateDelta({ rows }), 'CYCLE').path).toEqual([
      'rows',
      0,
      'list',
    ]);
  });
});
