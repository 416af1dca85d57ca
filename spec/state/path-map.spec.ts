import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { flatten, PathMap, unflatten } from '../../lib/state/index.js';
import { key } from './arbitraries.js';
import { refusal, times } from './exact.js';

describe('a PathMap', () => {
  it('behaves as a Map keyed by the JSON of its paths', () => {
    const path = fc.array(fc.oneof(key, fc.nat(30).map(String)), { maxLength: 2 });
    const step = fc.tuple(path, fc.constantFrom('delete', undefined, 1, 2));
    fc.assert(
      fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
        const [map, model] = [new PathMap(), new Map()];
        for (const [at, value] of steps) {
          const json = JSON.stringify(at);
          expect([map.has([...at]), map.get([...at])]).toEqual([model.has(json), model.get(json)]);
          if (value === 'delete') expect(map.delete(at)).toBe(model.delete(json));
          else model.set(json, map.set(at, value) && value);
          expect(map.size).toBe(model.size);
        }
        expect(new Map([...map].map(([at, value]) => [JSON.stringify(at), value]))).toEqual(model);
      }),
    );
  });

  it('lists paths that start alike together, and otherwise in the order added', () => {
    const map = new PathMap([[['b', 'y'], 1], [['a'], 2], [['b', 'x'], 3]]); // prettier-ignore
    const visited = [];
    map.forEach((value, path) => visited.push([path, value]));
    expect([...map.keys()]).toEqual([['b', 'y'], ['b', 'x'], ['a']]);
    expect([...map.values()]).toEqual([1, 3, 2]);
    expect(visited).toEqual([...map.entries()]);
    expect(inspect(map)).toContain("[ 'b', 'x' ] => 3");
    map.clear();
    expect([map.size, [...map]]).toEqual([0, []]);
  });

  it.each([5, null, [[1]]])('cannot be made from %o', (bad) => {
    refusal(() => new PathMap(bad), 'INVALID_ARGUMENT');
  });

  it('can be emptied while it is being listed', () => {
    const map = new PathMap(times(100, (i) => [['shards', `s${i}`], i]));
    let visits = 0;
    for (const [path] of map) visits += Number(map.delete(path));
    expect([visits, map.size]).toEqual([100, 0]);
  });

  it.each(['a.b', [1], undefined, times(257, String)])('refuses what is not a path', (path) => {
    refusal(() => new PathMap().set(path, 1), 'INVALID_ARGUMENT');
    refusal(() => new PathMap().get(path), 'INVALID_ARGUMENT');
  });
});

describe('flatten', () => {
  it('descends through non-empty plain objects alone', () => {
    const map = new Map([['k', { deep: 1 }]]);
    expect([...flatten({ a: { b: 1, empty: {} }, list: [{ c: 2 }], map })]).toEqual([
      [['a', 'b'], 1],
      [['a', 'empty'], {}],
      [['list'], [{ c: 2 }]],
      [['map'], map],
    ]);
  });

  it.each([null, undefined, 7, [[1]], {}])('gives the leaf %o the empty path', (leaf) => {
    expect([...flatten(leaf)]).toEqual([[[], leaf]]);
  });

  it('keeps keys with dots apart from nesting', () => {
    const flat = flatten({ 'a.b': 1, a: { b: 2 } });
    expect([flat.get(['a.b']), flat.get(['a', 'b']), flat.has(['a'])]).toEqual([1, 2, false]);
  });
});

describe('unflatten', () => {
  it('shows what was done to the flat form', () => {
    const flat = flatten({ a: { b: 1 }, c: 2 }).set(['d', 'e'], 3);
    flat.delete(['a', 'b']);
    expect(unflatten(flat)).toEqual({ c: 2, d: { e: 3 } });
    expect(unflatten(new PathMap())).toEqual({});
  });

  it('refuses a path that has both a value and paths below it', () => {
    const flat = flatten({ a: { b: 1 } }).set(['a'], 2);
    expect(refusal(() => unflatten(flat), 'INVALID_ARGUMENT').path).toEqual(['a']);
  });

  it('refuses an ordinary Map', () => {
    refusal(() => unflatten(new Map([[['a'], 1]])), 'INVALID_ARGUMENT');
  });
});
