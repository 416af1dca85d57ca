/**
 * The diff's guesses and fast paths cannot make a state wrong, so no law notices when one breaks.
 * This bounds what they are for: the bytes sent and the items read, summed over seeded edits.
 */
import { describe, expect, it, vi } from 'vitest';
import { encodeDelta, IncrementalState } from '../../lib/state/index.js';
import { random } from './arbitraries.js';
import { times, wholeSize } from './exact.js';

const text = (next, length) => String.fromCharCode(...times(length, () => 97 + next(26)));
const ints = (next, length) => times(length, () => next(50_000));
const tensor = (data) => ({ $dogear: 'tensor', dtype: 'int32', shape: [data.length], data });

const ITEMS = {
  tokens: (next) => next(50_000),
  digits: (next) => next(30) - 5,
  bits: (next) => next(2),
  sparse: (next) => Number(next(12) === 0),
  doubles: (next) => [NaN, -0, next(99) / 7, next(1e9) / 7][next(4)],
  words: (next) => text(next, 1 + next(9)),
  texts: (next) => 'x'.repeat(30) + text(next, 1 + next(40)),
  scalars: (next) => [true, null, undefined, BigInt(next(99)), new Date(next(99)), 5][next(6)],
  rows: (next) => ({ id: next(99), text: text(next, next(90)), note: text(next, next(3) * 35) }),
  readers: (next) => ({ at: next(9), buffer: ints(next, 15 + next(20)) }),
  lists: (next) => ints(next, 18 + next(22)),
  arrays: (next) => Int32Array.from(ints(next, 12 + next(30))),
  tensors: (next) => tensor(Int32Array.from(ints(next, 2 + next(14)))),
  maps: (next) => new Map(times(next(8), () => [next(9), text(next, 12)])),
};

/** A small change to an item, or else another item. */
function touch(item, next, make) {
  if (Array.isArray(item) || ArrayBuffer.isView(item)) {
    return next(2) ? item.slice(1 + next(3)) : item.slice(0, -1 - next(3));
  }
  if (item instanceof Map) return new Map([...item, [next(9), 'new']]);
  if (item?.shape) return tensor(item.data.with(0, next(9)));
  return item?.constructor === Object ? { ...item, [Object.keys(item)[0]]: next(99) } : make();
}

/** Each makes a few changes of random lengths at random places. */
const EDITS = {
  splices(list, next, make) {
    for (let left = 1 + next(8); left > 0; left--) {
      list.splice(next(list.length + 1), next(4), ...times(next(4), make));
    }
  },
  stretches(list, next, make) {
    const length = () => next(2) * next(list.length / 3 + 1) | 0; // prettier-ignore
    for (let left = 2; left > 0; left--) list.splice(length(), length(), ...times(length(), make));
  },
  queue(list, next, make) {
    const head = list.splice(0, next(list.length));
    list.push(...(next(3) ? times(1 + next(40), make) : head.slice(next(3))));
  },
  moves(list, next) {
    for (let left = 1 + next(4); left > 0; left--) {
      const block = list.splice(next(list.length), 1 + next(6));
      list.splice(next(list.length + 1), 0, ...block);
    }
  },
  touches(list, next, make) {
    list.splice(next(2) * next(list.length), next(3));
    for (let left = 1 + next(5); left > 0 && list.length > 0; left--) {
      const at = next(3) ? next(list.length) : 0;
      const [item] = list.splice(at, 1);
      list.splice(next(4) ? at : list.length, 0, touch(item, next, make));
    }
  },
  stripes(list, next, make) {
    const [period, removed, added] = [2 + next(7), next(3), next(3)];
    for (let at = list.length - 1; at > 0; at -= period) {
      list.splice(at, removed, ...times(added, make));
    }
  },
};

/** Sums the bytes and the reads over pairs of states. */
function effortOf(pairs) {
  let [bytes, reads] = [0, 0];
  const counting = { get: (list, key) => (reads++, list[key]) };
  const searches = ['compare', 'indexOf'].map((name) => vi.spyOn(Buffer.prototype, name));
  try {
    for (const [before, after] of pairs) {
      const tracker = new IncrementalState(before);
      const watched = Array.isArray(after) ? new Proxy(after, counting) : after;
      bytes += encodeDelta(tracker.generateDelta(watched)).length;
      expect(tracker.generateDelta(after).changes).toEqual([]);
    }
    const [compares, finds] = searches.map(({ mock }) => mock.calls.length);
    return { bytes, reads, nativeCalls: compares + finds };
  } finally {
    for (const spy of searches) spy.mockRestore();
  }
}

/** The most that the deltas of each edit may be of the whole states, short lists included. */
const SHARES = { splices: 0.7, stretches: 0.7, queue: 1, moves: 0.7, touches: 0.6, stripes: 1.05 };

function bound(name, lengths, makeItem, edit, build = (list) => list) {
  it(name, () => {
    const next = random(name.length);
    const make = () => makeItem(next);
    const pairs = lengths.map((length) => {
      const list = times(length, make);
      const before = build([...list]);
      edit(list, next, make);
      return [before, build(list)];
    });
    const { bytes, reads, nativeCalls } = effortOf(pairs);
    const items = lengths.reduce((sum, length) => sum + length);
    const whole = pairs.reduce((sum, [, after]) => sum + wholeSize(after), 0);
    expect(bytes / whole).toBeLessThan(SHARES[edit.name]);
    expect(reads / items).toBeLessThan(25);
    expect(nativeCalls / items).toBeLessThan(10);
  });
}

describe('the effort of a diff is bounded', () => {
  for (const [how, edit] of Object.entries(EDITS)) {
    for (const [what, make] of Object.entries(ITEMS)) {
      const isLight = Object.keys(ITEMS).indexOf(what) < 6;
      const lengths = [2, 3, 5, 9, 17, 24, 33, 40, ...(isLight ? [70, 130, 200, 600] : [80])];
      bound(`${what}: ${how}`, lengths, make, edit);
    }
    const entries = (rows) => rows.map((row) => [row.text.slice(0, 4), row]);
    bound(`a Map: ${how}`, [2, 5, 20, 60], ITEMS.rows, edit, (rows) => new Map(entries(rows)));
    bound(`a Set: ${how}`, [9, 20, 40, 90], ITEMS.words, edit, (words) => new Set(words));
    for (const what of ['tokens', 'bits', 'sparse']) {
      const lengths = [60, 70, 100, 150, 250, 400, 700, 1200, 2500, 6000];
      bound(`bytes of ${what}: ${how}`, lengths, ITEMS[what], edit, (list) =>
        Uint8Array.from(list),
      );
    }
  }
});
