import { times } from '../exact.js';

const long = (name) => `${name} `.repeat(12);
const tensor = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });
const ramp = (length) => times(length, (i) => (i * 7919) % 251);
const VIEWS = [
  Uint8Array,
  Uint8ClampedArray,
  Uint16Array,
  Uint32Array,
  Int8Array,
  Int16Array,
  Int32Array,
  Float32Array,
  Float64Array,
];

const first = {
  scalars: [
    undefined,
    null,
    true,
    false,
    0,
    -0,
    23,
    24,
    -25,
    65_536,
    2 ** 40,
    -(2 ** 40),
    0.1,
    NaN,
    -Infinity,
  ],
  bigints: [0n, -1n, 2n ** 70n],
  text: { ascii: long('a'), accents: 'é😀', '\ud800': '\udc00', ['__proto__']: 1 },
  dates: [new Date(1e12), new Date(NaN)],
  views: [...VIEWS.map((View) => View.of(1, 2)), BigInt64Array.of(-1n), BigUint64Array.of(1n)],
  bytes: {
    buffer: Buffer.from('abc'),
    raw: Uint8Array.of(1, 2).buffer,
    long: Uint8Array.from(ramp(200)),
  },
  tensors: {
    table: tensor('float32', [20, 2], Float32Array.from(ramp(40))),
    words: tensor(
      'string',
      [6],
      times(6, (i) => new Uint8Array(12).fill(250 + i)),
    ),
    others: [
      tensor('int32', [], Int32Array.of(7)),
      tensor('bool', [2], Uint8Array.of(0, 1)),
      tensor('complex64', [1], Float32Array.of(1, -1)),
    ],
  },
  rows: times(6, (id) => ({ id, text: long(`row${id}`) })),
  cache: new Map(times(5, (i) => [i, long(`entry${i}`)])),
  seen: new Set(ramp(60)),
  empty: {},
  leaf: 1,
  branch: { a: 1 },
};

const second = {
  ...first,
  bytes: { ...first.bytes, long: Uint8Array.from([...ramp(200).slice(30), 1, 2]) },
  tensors: {
    ...first.tensors,
    table: tensor('float32', [21, 2], Float32Array.from([...ramp(40).with(3, 0.5), 1, 2])),
    words: tensor('string', [5], first.tensors.words.data.slice(1)),
  },
  rows: [...first.rows.slice(2, 5), { ...first.rows[5], id: 9, extra: true }, first.rows[0], 'new'],
  cache: new Map([...[...first.cache].slice(1), [0, long('entry0')], [9, null]]).set(2, 'edited'),
  seen: new Set([...ramp(60).slice(5), 1000]),
  empty: { filled: 1 },
  leaf: { now: 'a branch' },
  branch: 'now a leaf',
};

/** The states after each delta of version-1.json. Like that file, they never change. */
export const states = [
  first,
  second,
  second,
  { leaf: second.leaf, added: 1, text: first.text },
  null,
];
