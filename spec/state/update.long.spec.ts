import fc from 'fast-check';
import { current, freeze, produce } from 'immer';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../lib/state/index.js';
import { clone, history, mutation, play, state } from './arbitraries.js';
import { expectExact, link, refusal, times } from './exact.js';

/** Runs a recipe through `update`, and plainly on `model`, and checks that both ends agree. */
function updateAlike({ sender, receiver }, model, recipe) {
  receiver.applyDelta(sender.update(recipe));
  recipe(model);
  expectExact([sender.getState(), receiver.getState()], [model, model]);
}

/** immer fails to finish some drafts inside Sets. That must be refused, and change nothing. */
function updateAlikeUnlessUnfinished(pair, model, recipe) {
  try {
    updateAlike(pair, model, recipe);
  } catch (error) {
    if (!/immer did not finish|"Draft(Map|Set)"/.test(error.message)) throw error;
    expectExact(pair.sender.getState(), model);
  }
}

describe('update', () => {
  it('does what the recipe would do to the state itself, between other calls too', () => {
    const step = fc.tuple(fc.array(mutation, { maxLength: 3 }), fc.nat(3));
    fc.assert(
      fc.property(state, fc.array(step, { maxLength: 5 }), (first, steps) => {
        const model = { state: clone(first) };
        const pair = link(model);
        for (const [mutations, way] of steps) {
          const recipe = (draft) => mutations.forEach((mutate) => mutate(draft));
          if (way > 1) updateAlikeUnlessUnfinished(pair, model, recipe);
          else if (way === 1) pair.send((recipe(model), model));
          else pair.sender.applyDelta(pair.receiver.generateDelta((recipe(model), model)));
        }
      }),
    );
  });

  it.each([
    ['a key', (draft) => void (draft.row.zero = -0)],
    ['a shifted list', (draft) => void draft.list.shift()],
    ['a Map', (draft) => void draft.map.set('zero', -0)],
    ['a row in a Map', (draft) => draft.map.forEach((row) => row && (row.zero = -0))],
    ['a row in a Set', (draft) => draft.set.forEach((row) => (row.zero = -0))],
  ])('keeps the sign of a zero written to %s', (_, recipe) => {
    const row = () => ({ zero: 0 });
    const map = new Map(Object.entries({ zero: 0, row: row() }));
    const model = { row: row(), list: [0, -0, 0], map, set: new Set([row()]) };
    updateAlike(link(model), model, recipe);
  });

  it('lets drafts be moved, wrapped and found again', () => {
    const model = { rows: times(3, (id) => ({ id })), set: new Set([{ id: 9 }]) };
    updateAlike(link(model), model, (draft) => {
      const [, second] = draft.rows;
      draft.rows.splice(draft.rows.indexOf(second), 1);
      draft.taken = { rows: [second] };
      second.id = 7;
      draft.set.delete([...draft.set][0]);
      draft.set.add(draft.rows.pop());
    });
  });

  it('loops over a Set as JavaScript does, while it grows and shrinks', () => {
    const model = { frontier: new Set([1, 9]), visited: [] };
    updateAlike(link(model), model, ({ frontier, visited }) => {
      for (const page of frontier) {
        visited.push(page);
        frontier.delete(9);
        if (page < 4) frontier.add(page + 1);
      }
    });
    expect(model.visited).toEqual([1, 2, 3, 4]);
  });

  it.each([
    [1, (n) => n + 1],
    [undefined, () => ({ a: 1 })],
    [new Uint8Array(2), (bytes) => bytes.map((byte) => byte + 1)],
    [{ a: 1 }, (draft) => (draft.a++, { ...draft, b: 2 })],
  ])('refuses, and never ignores, a new state returned in place of %o', (first, recipe) => {
    const tracker = new IncrementalState(first);
    refusal(() => tracker.update(recipe), 'INVALID_ARGUMENT');
    expectExact(tracker.getState(), first);
  });

  it('names the place of a draft that immer leaves unfinished', () => {
    const hide = (draft) => void (draft.b = Object.freeze({ inner: draft.a }));
    const error = refusal(
      () => new IncrementalState({ a: { n: 1 } }).update(hide),
      'INVALID_ARGUMENT',
    );
    expect(error.path).toEqual(['b', 'inner']);
  });

  it('changes nothing when the recipe throws, not even bytes or a Date', () => {
    const model = { step: 0, bytes: new Uint8Array(4), rows: [{ at: new Date(0) }] };
    const pair = link(model);
    updateAlike(pair, model, (draft) => void draft.step++);
    const failing = (draft) => {
      draft.step++;
      draft.bytes[0] = 1;
      draft.rows[0].at.setTime(1);
      throw new RangeError('the recipe failed');
    };
    expect(() => pair.sender.update(failing)).toThrow(RangeError);
    refusal(
      () => pair.sender.update((draft) => void (draft.rows[0].self = /x/)),
      'UNSUPPORTED_VALUE',
    );
    updateAlike(pair, model, () => undefined);
  });

  it("neither freezes nor keeps the caller's objects, nor lets its own escape", () => {
    const tracker = new IncrementalState({ rows: [{ id: 0 }], bytes: new Uint8Array(1) });
    const given = { id: 1, tags: ['a'] };
    let escaped;
    tracker.update((draft) => void draft.rows.push(given));
    tracker.update((draft) => void (escaped = { row: current(draft.rows[0]), bytes: draft.bytes }));
    given.tags.push('b');
    escaped.bytes[0] = 9;
    Reflect.set(escaped.row, 'id', 9);
    expect(tracker.update(() => undefined).changes).toEqual([]);
    expectExact(tracker.getState(), {
      rows: [{ id: 0 }, { id: 1, tags: ['a'] }],
      bytes: new Uint8Array(1),
    });
  });

  it('ignores what an arrow function happens to return', () => {
    const model = { step: 0, bytes: new Uint8Array(2), rows: [{ id: 1 }] };
    const pair = link(model);
    for (const recipe of [
      (d) => d.step++,
      (d) => (d.bytes[0] = 1),
      (d) => d.rows.pop(),
      (d) => d,
    ]) {
      updateAlike(pair, model, recipe);
    }
  });

  it.each([
    ['no function', {}],
    ['an async recipe', async (draft) => void draft.step++],
    ['a recipe that returns a new state', (draft) => ({ ...draft, step: 1 })],
  ])('refuses %s', (_, recipe) => {
    const tracker = new IncrementalState({ step: 0 });
    refusal(() => tracker.update(recipe), 'INVALID_ARGUMENT');
    expect(tracker.getState()).toEqual({ step: 0 });
  });
});

describe('a frozen subtree', () => {
  const withAccessor = (n) => ({
    box: Object.freeze([]),
    get n() {
      return n;
    },
    set n(to) {
      n = to;
    },
  });

  it('is not read again while it is the same object', () => {
    let reads = 0;
    const counting = { ownKeys: (row) => (reads++, Reflect.ownKeys(row)) };
    const row = (id) => new Proxy(Object.freeze({ id, text: 'x'.repeat(99) }), counting);
    const first = Object.freeze({ step: 0, rows: Object.freeze(times(100, row)) });
    const { sender } = link(undefined);
    sender.generateDelta(first);
    const longer = produce(first, (draft) => void draft.rows.push(1));
    reads = 0;
    sender.generateDelta({ ...first, step: 1 });
    expect(reads).toBe(0);
    sender.generateDelta(longer);
    expect(reads).toBeLessThan(10); // Only the first rows, to see that the list is not small.
  });

  it('gives the same states as one that is not frozen', () => {
    fc.assert(
      fc.property(history, (steps) => {
        const { send } = link(undefined);
        let previous;
        for (const next of play(steps))
          send({ previous, next: (previous = freeze(clone(next), true)) });
      }),
    );
  });

  it.each([
    ['a child that is not frozen', () => [{ n: 0 }], (held) => held[0].n++],
    ['a typed array', () => [new Uint8Array(1)], (held) => held[0][0]++],
    ['a frozen Date', () => [Object.freeze(new Date(0))], (held) => held[0].setTime(1)],
    ['a Map that only Object.freeze froze', () => new Map(), (held) => held.set(1, 1)],
    ['a getter', () => withAccessor(0), (held) => held.n++],
  ])('is still read when it holds %s', (_, make, change) => {
    const held = Object.freeze(make());
    const { receiver, send } = link(undefined);
    const wrapped = Object.freeze({ held });
    send(wrapped);
    change(held);
    send(wrapped);
    expectExact(receiver.getState(), wrapped);
  });

  it('vouches for nothing under a key that was not enumerable', () => {
    const hidden = { n: 1 };
    const { receiver, send } = link({});
    send(Object.freeze(Object.defineProperty({ a: Object.freeze([1]) }, 'x', { value: hidden })));
    send({ a: [1], x: hidden });
    expect(receiver.getState().x).toEqual(hidden);
  });

  it('is read again after a delta from elsewhere', () => {
    const frozen = freeze({ list: [1] }, true);
    const { sender, receiver, send } = link(undefined);
    send(frozen);
    sender.applyDelta(receiver.generateDelta({ list: [2] }));
    send(frozen);
    expect(receiver.getState()).toEqual({ list: [1] });
  });
});

describe('a recipe', () => {
  it('keeps the sign of zero in a Map, and in the members of a Set however they are reached', () => {
    const { sender, receiver } = link({ map: new Map([['a', 0]]), set: new Set([{ a: 0 }]) });
    const delta = sender.update(({ map, set }) => {
      expect(map.set('a', -0)).toBe(map);
      const [[member, same]] = set.entries();
      expect([member === same, set.has(member), set.add(member).size]).toEqual([true, true, 1]);
      member.a = -0;
    });
    receiver.applyDelta(delta);
    expectExact(receiver.getState(), { map: new Map([['a', -0]]), set: new Set([{ a: -0 }]) });
  });
});
