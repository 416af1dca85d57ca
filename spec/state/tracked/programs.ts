/** Random programs that change a state in every way, and can be run on two states side by side. */
import fc from 'fast-check';
import { times } from '../exact.js';

const TEXT = 'long enough that a container of a few is patched, and not sent whole';
const KEYS = ['a', 'b', 'c', 'd', 'e', '0', '7', 'constructor'];

export const initialState = () => ({
  a: { a: 1, b: { c: TEXT, d: [1, 2, 3] } },
  b: times(12, (id) => ({ a: id, b: TEXT, c: [TEXT, id] })),
  c: new Map(times(80, (i) => [i, i % 8 === 0 ? { a: TEXT, b: [i] } : i])),
  d: new Set(times(80, (i) => i)),
  e: { a: new Uint8Array(80), b: new Date(0), c: new Set([{ a: TEXT }, { a: 2 }]) },
  wide: Object.fromEntries(times(20, (i) => [`k${i}`, { a: i }])),
});

export const kindOf = (value) => Object.getPrototypeOf(value).constructor.name;
const isContainer = (value) => Object(value) === value && kindOf(value) in WRITES && !isAtom(value);
const isAtom = (value) => value instanceof Date || value instanceof Uint8Array;

export function childrenOf(value) {
  if (!isContainer(value)) return [];
  if (value instanceof Map) return [...value].flat();
  return value instanceof Set ? [...value] : Object.values(value);
}

const reaches = (from, to) => from === to || childrenOf(from).some((child) => reaches(child, to));
const count = (value) => childrenOf(value).reduce((sum, child) => sum + count(child), 1);

/** The ways to write to each kind of object. `n` gives numbers, and `v` values. */
const WRITES = {
  Object: [
    (o, { key, v }) => (o[key()] = v()),
    (o, { key, v }) => (o[key()] = v()),
    (o, { key }) => delete o[key()],
    (o, { key, v }) => Object.assign(o, { [key()]: v(), [key()]: v() }),
    (o, { key, v }) => Object.defineProperty(o, key(), { value: v(), ...ORDINARY }),
    (o, { key }, k = key()) => Object.hasOwn(o, k) && moveToEnd(o, k),
    (o, { n }) => Array.isArray((o.list ??= [])) && o.list.push(n(9)),
    (o, { n }) => times(70, (i) => (o.a = i + n(9))),
    (o, { n }) => times(70, (i) => ((o[`t${i}`] = i), n(30) && delete o[`t${i}`])),
    (o, { n }) => n(4) || Object.keys(o).forEach((key) => delete o[key]),
  ],
  Array: [
    (a, { n, v }) => (a[n(a.length + 1)] = v()),
    (a, { n, v }) => (a[n(a.length + 3)] = v()),
    (a, { n }) => delete a[n(a.length + 1)],
    (a, { n }) => (a.length = Math.max(0, a.length + n(6) - 3)),
    (a, { n, v }) => a.push(...times(n(3), v)),
    (a, { n, v }) => a.unshift(...times(n(3), v)),
    (a) => a.pop(),
    (a) => a.shift(),
    (a, { n, v }) => a.splice(n(30) - 15, n(4) - 1, ...times(n(3), v)),
    (a, { n }) => a.splice(...[n(30) - 3].slice(n(2))),
    (a, { v }) => Array.prototype.unshift.call(a, v()),
    (a) => a.push(a.shift()),
    (a) => a.reverse(),
    (a) => a.sort((x, y) => (count(x) % 3) - (count(y) % 3)),
    (a, { n, v }) => a.fill(v(), n(9), n(9)),
    (a, { n }) => a.copyWithin(n(9), n(9), n(9)),
    (a, { n }, i = n(a.length), j = n(a.length)) => ([a[i], a[j]] = [a[j], a[i]]),
    (a, { n }) => times(70, (i) => (a[n(2)] = i)),
    (a, { n }) => times(70, (i) => a.splice(n(9), 0, i) && a.splice(n(9), 1)),
    (a, { v }) => a.indexOf(v()),
  ],
  Map: [
    (m, { n, v }) => m.set(n(100), v()),
    (m, { n, v }) => m.set(n(2) ? -0 : NaN, v()),
    (m, { v }) => m.set(v(), v()),
    (m, { n }) => m.delete(n(100)),
    (m, { v }) => m.delete(v()),
    (m) => m.delete(m.keys().next().value),
    (m, { n }, key = n(100), value = m.get(key)) => m.delete(key) && m.set(key, value),
    (m, { n }) => times(n(300), () => m.delete(n(100)) || m.set(n(100), 1)),
    (m, { n }) => m.forEach((_, key) => n(9) || m.delete(key)),
    (m, { n }) => n(4) || m.clear(),
  ],
  Set: [
    (s, { n }) => s.add(n(200)),
    (s, { v }) => s.add(v()),
    (s, { n }) => s.delete(n(100)),
    (s, { v }) => s.delete(v()),
    (s, { v }) => s.has(v()),
    (s, { n }, member = n(100)) => s.delete(member) && s.add(member),
    (s, { n }) => times(n(300), () => s.delete(n(100)) || s.add(n(100))),
    (s, { n }) => n(4) || s.clear(),
  ],
  Date: [(date, { n }) => date.setTime(n(1000))],
  Uint8Array: [(bytes, { n }) => (bytes[n(80)] = n(256))],
};

const ORDINARY = { writable: true, enumerable: true, configurable: true };

function moveToEnd(object, key) {
  const value = object[key];
  delete object[key];
  object[key] = value;
}

/** A program is a list of seeds, each of which stands for one statement. */
export const programs = fc.array(fc.noBias(fc.integer({ min: 1, max: 2 ** 31 - 2 })), {
  maxLength: 60,
  size: 'max',
});

export function randomFrom(seed) {
  return (bound) => Math.floor(((seed = (seed * 48271) % (2 ** 31 - 1)) / (2 ** 31 - 1)) * bound);
}

/**
 * Runs statements on a state. It holds on to objects that it has met, in or out of the state, and
 * later writes to them or puts them in. `wrap` is applied to some of the objects that it makes.
 */
export class Runner {
  held = [];

  constructor(
    readonly state,
    readonly wrap = (value) => value,
    readonly mayFreeze = true,
  ) {}

  /** Returns what the statement gave or threw. */
  run(seed) {
    const n = randomFrom(seed);
    const target = this.#pick(n);
    const key = () => (n(4) > 0 ? KEYS[n(KEYS.length)] : `k${n(24)}`);
    const writes = WRITES[kindOf(target)];
    try {
      if (this.mayFreeze && n(40) === 0 && target !== this.state && !isAtom(target)) {
        return [Object.freeze, Object.seal, Object.preventExtensions][n(3)](target);
      }
      const result = writes[n(writes.length)](target, { n, key, v: () => this.#value(n, target) });
      if (Object(result) === result && !Array.isArray(result)) this.held.push(result);
      return result;
    } catch (error) {
      if (
        !(error instanceof TypeError) ||
        (Object.isExtensible(target) && Object.isExtensible(target.list ?? {}))
      )
        throw error;
      return 'refused';
    }
  }

  /** An object: one that is held, or one on a random way down from the top. */
  #pick(n) {
    if (this.held.length > 0 && n(3) === 0) return this.held[n(this.held.length)];
    let object = this.state;
    for (let depth = n(12) === 0 ? 0 : 1 + n(3); depth > 0; depth--) {
      const objects = childrenOf(object).filter((child) => Object(child) === child);
      object = objects[n(objects.length)] ?? object;
    }
    this.held.push(object);
    return object;
  }

  #value(n, target) {
    const known = () => {
      const object = this.#pick(n);
      return count(object) > 150 || reaches(object, target) ? null : object;
    };
    const makers = [
      () => n(100),
      () => [TEXT, -0, 0, NaN, undefined, true][n(6)],
      known,
      known,
      () => ({ a: n(9), b: TEXT }),
      () => ({ a: known(), b: [known()] }),
      () => [{}, [], new Map(), new Set(), new Date(5), new Uint8Array(80)][n(6)],
      () => Object.freeze({ a: TEXT, b: Object.freeze([n(9)]) }),
      () => Object.freeze({ a: { a: n(9) } }),
      () => this.wrap([{ a: TEXT, b: [TEXT, new Date(1)] }, [TEXT, { a: 1 }]][n(2)]),
    ];
    const value = makers[n(makers.length)]();
    if (Object(value) === value) this.held.push(value);
    return value;
  }
}
