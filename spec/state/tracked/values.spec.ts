import { inspect } from 'node:util';
import { freeze } from 'immer';
import { describe, expect, it } from 'vitest';
import { flatten, IncrementalState, tracked, unflatten } from '../../../lib/state/index.js';
import { OwnedState } from '../../../lib/state/tracked/owned.js';
import { expectExact, link, refusal, times } from '../exact.js';
import { initialState } from './programs.js';

const LONG = 'x'.repeat(100);

describe('tracked', () => {
  it('gives a deep copy that reads as the original does', () => {
    const original = initialState();
    const state = tracked(original);
    expectExact(state, original);
    expect(JSON.stringify(state)).toBe(JSON.stringify(original));
    expect(inspect(state, { depth: 9 })).toBe(inspect(original, { depth: 9 }));
    expect([Array.isArray(state.b), state.c instanceof Map, state.c.size]).toEqual([
      true,
      true,
      80,
    ]);
    state.a.b.d.push(4);
    state.e.a[0] = 1;
    state.e.b.setTime(9);
    expectExact(original, initialState());
  });

  it('keeps the identity of objects, its own and the caller’s', () => {
    const shared = { n: 0 };
    const state = tracked({ a: shared, list: [shared], by: {}, words: Object.create(null) });
    expect(state.a).toBe(state.list[0]);
    expect(state.list.indexOf(state.a)).toBe(0);
    expect(new Set([state.a]).has(state.list.pop())).toBe(true);
    expect('constructor' in state.words).toBe(false);
    const mine = (state.by.key ??= []);
    expect(state.by.key).toBe(mine);
  });

  it('gives no way to a child that it does not watch', () => {
    const state = tracked({ list: [{ text: LONG }], map: new Map([[{ n: 0 }, { text: LONG }]]) });
    const { send } = link();
    const ways = [
      () => Object.getOwnPropertyDescriptor(state.list, 0).value,
      () => ({ ...state }).list.slice()[0],
      () => flatten(state).get(['list']).at(0),
      () => state.map.keys().next().value,
      () => new Map(state.map).values().next().value,
    ];
    send(state);
    ways.forEach((way, n) => {
      way().n = n + 1;
      send(state);
    });
  });

  it('takes as many items in one call as a plain array does', () => {
    const items = times(90_000, (i) => i);
    const [list, plain] = [tracked([-1, -2, -3]), [-1, -2, -3]];
    expect(list.splice(1, 1, ...items)).toEqual(plain.splice(1, 1, ...items));
    expect(list.unshift(...items)).toBe(plain.unshift(...items));
    expect(list.join() === plain.join()).toBe(true);
  });

  it('has iterators that go on after a break, and see what is added', () => {
    const set = tracked(new Set([1, 2]));
    const iterator = set.values();
    for (const member of iterator) if (member === 1) break;
    set.add(3);
    expect([...iterator]).toEqual([2, 3]);
  });

  it('has the set operations that this Node has', () => {
    const set = tracked(new Set([1, 2]));
    expect(set.union?.(new Set([3]))).toEqual(new Set([1, 2]).union?.(new Set([3])));
    expect(new Set([1]).isSubsetOf?.(set)).toBe(new Set().isSubsetOf?.(new Set()));
  });

  it('follows keys that are hidden and shown again, and ignores those that a state does', () => {
    const state = tracked({ a: 1, b: 2, list: [LONG] });
    const { send } = link();
    for (const enumerable of [false, true]) {
      send(state);
      Object.defineProperty(state, 'a', { enumerable });
      state[Symbol.for('note')] = state.list.note = () => {};
    }
    send(state);
    expect(Object.keys(state)).toEqual(['a', 'b', 'list']);
  });

  it('can be frozen by immer, and be put in a recipe or a flat form', () => {
    const state = tracked(initialState());
    const { sender, receiver, send } = link();
    send(state);
    receiver.applyDelta(sender.update((draft) => void (draft.copy = state.c)));
    expectExact(receiver.getState(), { ...state, copy: state.c });
    expectExact(unflatten(flatten(state)), state);
    freeze(state.b, true);
    expect(() => state.b.push(1)).toThrow(TypeError);
    send(state);
  });

  it('follows a long history of a large Map and Set, whose indexes are rebuilt on the way', () => {
    const state = tracked({ map: new Map(times(200, (i) => [i, i])), set: new Set() });
    const { send } = link();
    for (let i = 0; i < 1500; i++) {
      const key = (i * 7919) % 400;
      if (!state.map.delete(key)) state.map.set(key, i);
      if (!state.set.delete(key)) state.set.add(key);
      if (i % 23 === 0) send(state);
    }
  });
});

describe('tracked refuses', () => {
  it.each([5, null, new Uint8Array(1), new Date(), new URLSearchParams()])('%s', (value) => {
    refusal(() => tracked(value), 'INVALID_ARGUMENT');
  });

  it('what a state cannot hold, at once or at the next delta', () => {
    expect(refusal(() => tracked({ a: [() => {}] }), 'UNSUPPORTED_VALUE').path).toEqual(['a', 0]);
    const state = tracked({ list: [LONG, { a: 1 }], map: new Map([['k', { text: LONG }]]) });
    const { sender, send } = link();
    const cases = [
      [state.list[1], 'a', Symbol(), 'UNSUPPORTED_VALUE', ['list', 1, 'a']],
      [state.list[1], '$dogear', 1, 'UNSUPPORTED_VALUE', ['list', 1]],
      [state.map.get('k'), 'up', state.map, 'CYCLE', ['map', 0, 'up']],
      [state, 'self', state, 'CYCLE', ['self']],
    ];
    for (const [object, key, value, code, path] of cases) {
      send(state);
      object[key] = value;
      expect(refusal(() => sender.generateDelta(state), code).path).toEqual(path);
      delete object[key];
    }
    send(state);
  });

  it('a chain that has grown too deep', () => {
    const state = tracked({});
    let last = state;
    for (let i = 0; i < 20_000; i++) last = last.next = tracked({});
    refusal(() => new IncrementalState().generateDelta(state), 'TOO_DEEP');
    last.next = 1;
  });

  it.each([
    ['a getter', (row) => Object.defineProperty(row, 'n', { get: () => 1 }), ['n']],
    ['a setter', (row) => row.__defineSetter__('m', () => {}), ['m']],
    ['a prototype', (row) => Object.setPrototypeOf(row, { m: 1 }), []],
    ['an assignment to __proto__', (row) => (row['__proto__'] = { m: 1 }), []],
  ])('%s, with its path, and stays as it was', (_, write, rest) => {
    const start = () => ({ by: new Map([['a', 0]]).set('b', [0, { n: 0 }]) });
    const state = tracked(start());
    const error = refusal(() => write(state.by.get('b')[1]), 'UNTRACKED_WRITE');
    expect(error.path).toEqual(['by', 1, 1, ...rest]);
    expectExact(state, start());
  });

  it('a built-in method that is applied behind its back', () => {
    const set = tracked(new Set());
    expect(() => Set.prototype.add.call(set, 1)).toThrow(TypeError);
  });
});

describe('an owned state', () => {
  it('lets go of the caller’s objects when a step ends', () => {
    const owned = new OwnedState({ rows: [] });
    const row = { tokens: new Int32Array(1) };
    owned.value.rows.push(row);
    row.tokens[0] = 1;
    owned.settle();
    row.tokens[0] = 2;
    expect(owned.value.rows[0].tokens[0]).toBe(1);
  });

  it('names the place of what it cannot hold', () => {
    const owned = new OwnedState({ rows: [1] }, 'held');
    owned.value.rows.push({ read() {} });
    const error = refusal(() => owned.settle(), 'UNSUPPORTED_VALUE');
    expect(error.path).toEqual(['rows', 1, 'read']);
    expect(error.message).toMatch(/^held\.rows\[1\]\.read is a function/);
    refusal(() => Object.freeze(owned.value.rows), 'UNTRACKED_WRITE');
    refusal(() => new OwnedState(0), 'UNSUPPORTED_VALUE');
  });
});
