/** What is shared or written in place. Its faults would cost only time or memory. */
import { freeze, original } from 'immer';
import { describe, expect, it } from 'vitest';
import { rearrangeEntries } from '../../lib/state/apply/entries.js';
import { editLeaf } from '../../lib/state/apply/leaf.js';
import { rearrange } from '../../lib/state/apply/pieces.js';
import { frozenCopy, isDeeplyFrozen } from '../../lib/state/frozen.js';
import { IncrementalState } from '../../lib/state/index.js';
import { Trail } from '../../lib/state/path.js';
import { ABSENT, Branch } from '../../lib/state/trie.js';
import { random } from './arbitraries.js';
import { expectExact, link, spell, times } from './exact.js';

const range = (length) => times(length, (i) => i);

describe('what is frozen', () => {
  it.each([
    [true, 'a scalar', 1],
    [true, "immer's Map", freeze(new Map([[1, {}]]), true)],
    [false, 'a Map whose methods still work', Object.freeze(new Map())],
    [false, 'a sealed object', Object.seal({ a: 1 })],
    [false, 'a list with one open item', Object.freeze([1, {}])],
  ])('is known as such: %s of %s', (expected, _, value) => {
    expect(isDeeplyFrozen(value)).toBe(expected);
  });

  it('is shared by a frozen copy, which freezes only its own containers', () => {
    const first = frozenCopy(
      times(9, (id) => ({ id })),
      undefined,
      new Trail(),
    );
    const added = { id: 9 };
    const second = frozenCopy([...first, added].with(5, added), first, new Trail());
    expect(second.map((row, i) => row === first[i])).toEqual(
      range(10).map((i) => i !== 5 && i < 9),
    );
    expect([second, second[5], second[9], added].map(Object.isFrozen)).toEqual([
      true,
      true,
      true,
      false,
    ]);
    expect(frozenCopy(second, undefined, new Trail())).toBe(second);
  });

  it('is lent to the next recipe as it is, and never read again', () => {
    const tracker = new IncrementalState({ rows: [{ id: 0 }], step: 0 });
    const lent = times(3, () => {
      let rows;
      tracker.update((draft) => {
        rows = original(draft.rows);
        draft.step++;
      });
      return rows;
    });
    expect(lent[2]).toBe(lent[1]);
  });
});

describe('a branch', () => {
  const branchOf = (keys) => {
    const branch = new Branch();
    for (const key of keys) branch.set(String(key), 1);
    return branch;
  };

  it('shares its keys with others of its shape', () => {
    const [first, , second] = [['x', 'y', 'z'], ['x', 'y', 'w'], ['x', 'y', 'z']].map(branchOf); // prettier-ignore
    expect(second.keys).toBe(first.keys);
  });

  it('gives up the room of deleted keys once they are most of it', () => {
    const branch = branchOf(range(100));
    const room = range(51).map((key) => (branch.set(String(key), ABSENT), branch.keys.length));
    expect(room).toEqual([...times(50, () => 100), 49]);
  });
});

describe('a patch is applied in place', () => {
  function writesTo(list, pieces) {
    const written = [];
    const set = (target, key, value) => (written.push(key), Reflect.set(target, key, value));
    list.splice = (...args) => Array.prototype.splice.apply(list, args);
    rearrange(new Proxy(list, { set }), pieces);
    return written;
  }

  it('and writes no item of a list that keeps its place, also after a dropped head', () => {
    expect(writesTo(range(9), [{ from: 2, count: 7, added: ['a'] }])).toEqual(['7', 'length']);
  });

  it('and moves no entry of a Map that keeps its order', () => {
    const [map, moved, writes] = [new Map(range(6).map((key) => [key, key])), [], []];
    map.delete = (key) => (moved.push(key), Map.prototype.delete.call(map, key));
    const pieces = [[0, 0], [1, 2], [3, 1], [5, 1], [0, 1]].map(([from, count]) => ({ from, count, added: [] })); // prettier-ignore
    rearrangeEntries(map, range(6), pieces, 'Map', new Trail(), writes);
    writes[0]();
    expect([[...map.keys()], moved]).toEqual([[1, 2, 3, 5, 0], [0, 4]]); // prettier-ignore
  });

  it('and keeps the memory of bytes that stay where they are', () => {
    const held = new Uint8Array(8);
    const pieces = [[0, 0], [1, 3], [5, 2]].map(([from, count]) => ({ from, count, added: Uint8Array.of(9) })); // prettier-ignore
    expect(editLeaf(held, { op: 'patch', edits: [], pieces }, new Trail(), [])).toBe(held);
  });
});

describe('large binary data that changes wholly', () => {
  const noise = (seed) => {
    const next = random(seed);
    return new Uint8Array(70_001).map(() => next(256));
  };

  it('is written over in each tracker, and shared with nothing', () => {
    const { sender, receiver, send } = link();
    const forms = [(bytes) => bytes, Buffer.from, Buffer.from, Int8Array.from.bind(Int8Array)];
    for (const [seed, form] of [...forms, ...forms.toReversed()].entries()) {
      const before = receiver.getState();
      const spelt = spell(before);
      // Keys of each length put the bytes at each offset from a word.
      send({
        ['k'.repeat(seed % 4)]: seed,
        list: [form(noise(seed + 1))],
        w: form(noise(seed + 9)),
      });
      expect(spell(before)).toBe(spelt);
    }
    const state = { w: noise(99) };
    const delta = sender.generateDelta(state);
    receiver.applyDelta(delta);
    delta.changes.find(([[key]]) => key === 'w')[1].value.fill(0);
    for (const tracker of [sender, receiver]) expectExact(tracker.getState(), state);
  });

  it('is told from data that has only shifted', () => {
    const bytes = noise(1);
    const { send } = link({ bytes });
    expect(send({ bytes: bytes.copyWithin(0, 1000) })).toBeLessThan(1500);
  });
});
