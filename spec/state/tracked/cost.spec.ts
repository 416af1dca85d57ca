/** That a delta of a tracked state reads and sends only what was written. */
import { describe, expect, it, vi } from 'vitest';
import { decodeDelta, encodeDelta, IncrementalState, tracked } from '../../../lib/state/index.js';
import { untracked } from '../../../lib/state/tracked/contract.js';
import { OwnedState } from '../../../lib/state/tracked/owned.js';
import { expectExact, times } from '../exact.js';

const MANY = 3000;
const row = (id) => ({ id, text: `the text of row ${id}` });

const start = () => ({
  step: 0,
  shards: Object.fromEntries(times(MANY, (i) => [`s${i}`, { offset: 0, done: false }])),
  rows: times(MANY, row),
  seen: new Set(times(MANY, (i) => i)),
  cache: new Map(times(MANY, (i) => [i, row(i)])),
  parts: [{ name: 'a', rows: times(MANY, row) }],
});

/** Puts a getter that counts into each object that has `id` or `offset`, behind its watcher's back. */
function countReads(value, counter) {
  if (Object(value) !== value || ArrayBuffer.isView(value)) return;
  for (const child of value.values?.() ?? Object.values(value)) countReads(child, counter);
  const key = ['id', 'done'].find((name) => name in value);
  if (!key) return;
  const held = value[key];
  Object.defineProperty(value, key, { get: () => (counter.reads++, held) });
}

/** Follows a state, and says what each delta took: objects read, entries listed, bytes. */
function follow(state, library = { IncrementalState }) {
  const [sender, receiver] = [new library.IncrementalState(), new IncrementalState()];
  const counter = { reads: 0 };
  const send = () => {
    counter.reads = 0;
    let listed = 0;
    const spies = [new Map(), new Set()].map((collection) => {
      const iterator = Object.getPrototypeOf(collection.keys());
      const { next } = iterator;
      iterator.next = function () {
        listed++;
        return next.call(this);
      };
      return () => (iterator.next = next);
    });
    try {
      const bytes = encodeDelta(sender.generateDelta({ state }));
      receiver.applyDelta(decodeDelta(bytes));
      return { reads: counter.reads, listed, bytes: bytes.length };
    } finally {
      for (const restore of spies) restore();
    }
  };
  countReads(untracked(state), counter);
  expect(send().reads).toBeGreaterThanOrEqual(MANY);
  return { send, check: () => expectExact(receiver.getState().state, state) };
}

function expectCheap({ reads, listed, bytes }) {
  expect(reads).toBeLessThan(20);
  expect(listed).toBeLessThan(MANY / 10);
  expect(bytes).toBeLessThan(300);
}

const WRITES = {
  nothing: () => {},
  'a value among many keys': (s, i) => s.shards[`s${i * 7}`].offset++,
  'keys that come and go': (s, i) => delete s.shards[`s${i}`] && (s.shards[`t${i}`] = i),
  'a key written thousands of times': (s) => times(MANY, () => s.step++ && s.shards.s9.offset++),
  'a frozen row': (s, i) => (s.rows[i * 7] = Object.freeze(row(-i))),
  'a row of a list': (s, i) => (s.rows[i * 7 + 1].text += '!'),
  'a queue': (s, i) => s.rows.shift() && s.rows.push(Object.freeze(row(-i))),
  'a row in the middle': (s, i) => s.rows.splice(1000 + i, 1),
  'a row that has shifted since it was read': (s) => {
    const held = s.rows[1000];
    s.rows.unshift(null);
    held.text += '!';
  },
  'a new member': (s, i) => s.seen.add(-i - 1),
  'a member that goes': (s, i) => s.seen.delete(i * 7),
  'a value in a Map': (s, i) => (s.cache.get(i * 7).text += '!'),
  'an entry that moves to the end': (s, i) => {
    const value = s.cache.get(i * 7);
    s.cache.delete(i * 7);
    s.cache.set(i * 7, value);
  },
  'a list in an object in a list': (s) => s.parts[0].rows.pop(),
  'a tracked value that was put in': (s, i) => (s.more ??= tracked(times(MANY, row))).push(i),
};

describe('a delta of a tracked state costs what changed', () => {
  const state = tracked(start());
  const { send, check } = follow(state);

  it.each(Object.entries(WRITES))('for %s', (_, write) => {
    for (let i = 0; i < 4; i++) {
      write(state, i);
      const cost = send();
      // The first may have to index a collection.
      if (i > 0) expectCheap(cost);
    }
  });

  it('and leaves the receiver exact', check);
});

describe('a tracker of a tracked state', () => {
  it('reads little however many deltas another tracker has made since', () => {
    const state = tracked({ step: 0, rows: times(MANY, row) });
    const quick = new IncrementalState();
    const slow = follow(state);
    for (let i = 0; i < 500; i++) {
      state.step++;
      state.rows[i % 3].text = `text ${i}`;
      quick.generateDelta(state);
    }
    expectCheap(slow.send());
    slow.check();
  });

  it('scans an object that was put in, and only that, until it is frozen', () => {
    const state = tracked({ rows: times(MANY, row) });
    const { send, check } = follow(state);
    const mine = row(-1);
    state.rows.splice(5, 0, mine);
    for (const write of [() => state.rows.shift(), () => Object.freeze(mine)]) {
      send();
      mine.text += '!';
      write();
      expectCheap(send());
      check();
    }
  });

  it('sends a sorted list as moves', () => {
    const state = tracked({ rows: times(MANY, (id) => ({ id, text: `${id} `.repeat(40) })) });
    const { send } = follow(state);
    state.rows.reverse();
    expect(send().bytes).toBeLessThan(10 * MANY);
  });

  it('may come from another copy of Dogear', async () => {
    vi.resetModules();
    // With `./` in front, the path leads to the source and not to the build.
    const other = await import('./../../../lib/state/index.js');
    expect(other.tracked).not.toBe(tracked);
    const state = tracked(start());
    const { send, check } = follow(state, other);
    state.rows[7].text = 'new';
    state.seen.add(-1);
    state.theirs = other.tracked({ list: [1] });
    expectCheap(send());
    state.theirs.list.push(2);
    expectCheap(send());
    check();
  });
});

describe('a delta of an owned state', () => {
  it('reads neither the rows that were put in nor binary data that no step has read', () => {
    const owned = new OwnedState({ rows: [], bits: new Uint8Array(1000) });
    for (let id = 0; id < MANY; id++) owned.value.rows.push({ id, tokens: new Int32Array(300) });
    owned.settle();
    const { send, check } = follow(owned.value);
    const compare = vi.spyOn(Buffer, 'compare');
    owned.value.rows.pop();
    owned.settle();
    expectCheap(send());
    expect(compare).not.toHaveBeenCalled();
    compare.mockRestore();
    owned.value.bits[5] = 1;
    owned.value.rows[9].tokens[5] = 1;
    owned.settle();
    expectCheap(send());
    check();
  });
});
