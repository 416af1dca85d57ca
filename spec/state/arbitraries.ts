import fc from 'fast-check';
import { times } from './exact.js';

export const key = fc.constantFrom(
  ...['a', 'b', 'c', 'd', 'e', '', '0', '7', 'a.b', 'é', '\ud800', 'length', 'then'],
  ...['__proto__', 'constructor', 'prototype', 'hasOwnProperty'],
);

export const scalar = fc.oneof(
  fc.constantFrom(undefined, null, true, false, 0, -0, NaN, Infinity, 2 ** 53, -(2 ** 53), 0n),
  fc.constantFrom('', '\ud800', 'a\udc00', '\ufeffa', '\ufffd', 'x'.repeat(80), 'é'.repeat(40)),
  fc.integer({ min: -2, max: 30 }),
  fc.maxSafeInteger(),
  fc.double(),
  fc.bigInt(),
  fc.string({ unit: 'binary' }),
);

const VIEWS = [
  ...[Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
];

const binary = fc
  .tuple(fc.uint8Array({ maxLength: 400, size: 'max' }), fc.nat(VIEWS.length + 1))
  .map(([bytes, kind]) => {
    const { buffer } = bytes.slice(0, bytes.length & ~7);
    if (kind < VIEWS.length) return new VIEWS[kind](buffer);
    return kind === VIEWS.length ? buffer : Buffer.from(buffer);
  });

const objectOf = (value, maxLength) =>
  fc.array(fc.tuple(key, value), { maxLength, size: 'max' }).map(Object.fromEntries);

/** Objects with more keys than a narrow branch of the trie holds. */
const wideObjectOf = (value) =>
  fc
    .array(
      fc.tuple(
        fc.nat(60).map((n) => (n % 9 ? `k${n}` : `${n}`)),
        value,
      ),
      { minLength: 20, maxLength: 45 },
    )
    .map(Object.fromEntries);

export const scalarObject = fc.letrec((tie) => ({
  object: fc.oneof(objectOf(tie('child'), 5), wideObjectOf(fc.nat(1))),
  child: fc.oneof({ maxDepth: 3 }, scalar, fc.nat(1), tie('object')),
})).object;

export const value = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.oneof(binary, fc.date()),
    objectOf(tie('value'), 5),
    fc.array(tie('value'), { maxLength: 6 }),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 4 }).map((all) => new Map(all)),
    fc.array(tie('value'), { maxLength: 4 }).map((all) => new Set(all)),
    fc.oneof(wideObjectOf(scalar), fc.array(fc.nat(3), { minLength: 60, maxLength: 200 })),
  ),
})).value;

export const state = fc.oneof(objectOf(value, 6), value);

/** A deep copy. `structuredClone` would lose Buffers, and the library's copy is under test. */
export function clone(original) {
  if (typeof original !== 'object' || original === null) return original;
  if (Buffer.isBuffer(original)) return Buffer.from(original);
  if (Array.isArray(original)) return original.map(clone);
  if (original instanceof Map) return new Map(clone([...original]));
  if (original instanceof Set) return new Set(clone([...original]));
  if (!isPlain(original)) return structuredClone(original);
  return Object.fromEntries(clone(Object.entries(original)));
}

export const isPlain = (item) =>
  typeof item === 'object' && item !== null && Object.getPrototypeOf(item) === Object.prototype;

/** Every object in a state, the state itself included. */
export function objectsIn(item) {
  if (typeof item !== 'object' || item === null) return [];
  if (item instanceof Map) return [item, ...[...item.values()].flatMap(objectsIn)];
  if (Array.isArray(item) || item instanceof Set) return [item, ...[...item].flatMap(objectsIn)];
  return [item, ...(isPlain(item) ? Object.values(item).flatMap(objectsIn) : [])];
}

/** A function that changes a state in place, somewhere inside it. Its choices show in a failure. */
export const mutation = fc
  .record({ target: fc.nat(), how: fc.nat(4), at: fc.nat(), span: fc.nat(40), key, item: value })
  .map((choices) =>
    Object.assign((root) => mutate(root, choices), {
      [fc.toStringMethod]: () => fc.stringify(choices),
    }),
  );

function mutate(root, { target, how, at, span, key, item }) {
  const objects = objectsIn(root);
  if (objects.length === 0) return;
  const object = objects[target % objects.length];
  const fresh = clone(item);
  if (object instanceof Date) object.setTime(at);
  else if (Array.isArray(object)) mutateList(object, how, at % (object.length + 1), span, fresh);
  else if (object instanceof Map || object instanceof Set) mutateKeyed(object, how, at, key, fresh);
  else if (isPlain(object)) mutateObject(object, how, at, key, fresh);
  else mutateBytes(object, how, at, span);
}

function mutateList(list, how, at, span, fresh) {
  if (how === 0) list[at] = fresh;
  else if (how === 1) list.splice(at, 0, fresh);
  else if (how === 2) list.splice(at, 1 + (span % 3));
  else if (how === 3) list.push(...list.splice(at, span));
  else list.splice(0, span, ...times(at % 5, (i) => i));
}

function mutateKeyed(keyed, how, at, key, fresh) {
  const old = keyed.size > 0 ? [...keyed.keys()][at % keyed.size] : key;
  const kept = keyed instanceof Map ? keyed.get(old) : undefined;
  if (how < 2) keyed.delete(old);
  if (how === 0) return;
  if (keyed instanceof Set) keyed.add(how === 1 ? old : fresh);
  else keyed.set(how === 4 ? key : old, how === 1 ? kept : fresh);
}

function mutateObject(object, how, at, key, fresh) {
  const keys = Object.keys(object);
  const name = how < 4 && keys.length > 0 ? keys[at % keys.length] : key;
  const value = how === 1 && Object.hasOwn(object, name) ? object[name] : fresh;
  if (how < 2) delete object[name];
  if (how === 0) return;
  if (name !== '__proto__' || Object.hasOwn(object, name)) object[name] = value;
}

function mutateBytes(binary, how, at, span) {
  const bytes = ArrayBuffer.isView(binary)
    ? new Uint8Array(binary.buffer, binary.byteOffset, binary.byteLength)
    : new Uint8Array(binary);
  if (how < 3) bytes[at % bytes.length] ^= 1 << (span % 8);
  else bytes.copyWithin(how === 3 ? 0 : span, how === 3 ? span : 0);
}

/** A first state, and steps that each either replace it or change it in place. */
export const history = fc.tuple(
  state,
  fc.array(
    fc.oneof(
      { weight: 5, arbitrary: fc.array(mutation, { maxLength: 4 }) },
      { weight: 1, arbitrary: fc.record({ replacement: state }) },
    ),
    { minLength: 1, maxLength: 6 },
  ),
);

/** Yields each state of a history, the first included. */
export function* play([first, steps]) {
  let current = clone(first);
  yield current;
  for (const step of steps) {
    if (Array.isArray(step)) step.forEach((change) => change(current));
    else current = clone(step.replacement);
    yield current;
  }
}

/** Changes every part of a value that can be changed. */
export function vandalise(root) {
  for (const object of objectsIn(root)) {
    if (object instanceof Date) object.setTime(12345);
    else if (object instanceof Map || object instanceof Set) object.clear();
    else if (Array.isArray(object)) object.fill('gone').push('extra');
    else if (isPlain(object)) Object.keys(object).forEach((name) => delete object[name]);
    else mutateBytes(object, 0, 0, 0);
  }
}

/** A seeded source of whole numbers below a bound, for data too large for fast-check to shrink. */
export function random(seed) {
  let x = seed | 1;
  return (bound) => {
    x = (x + 0x9e3779b9) | 0;
    let z = Math.imul(x ^ (x >>> 16), 0x21f0aaad);
    z = Math.imul(z ^ (z >>> 15), 0x735a2d97);
    return ((z ^ (z >>> 15)) >>> 0) % bound;
  };
}
