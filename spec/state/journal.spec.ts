import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../lib/state/index.js';
import { Journal } from '../../lib/state/journal.js';
import { expectExact, link, refusal, times } from './exact.js';

const rows = (count, start = 0) => times(count, (index) => ({ id: start + index }));

/** What may happen between two deltas, to the journals or to a tracker that follows one. */
const EVENTS = {
  set: ({ journal }, n) => journal.set(n % (journal.items.length + 1), { id: n }),
  pop: ({ journal }, n) => times(Math.min(n % 5, journal.items.length), () => journal.pop()),
  restack: ({ journal }, n) => journal.restack(rows(n % 30, n)),
  'many writes': (scene, n) => times(n % 3000, (i) => EVENTS.set(scene, i % 3)),
  'a delta': ({ journal, send }) => send({ list: journal.items }),
  'a delta of the list alone': ({ journal, send }) => send(journal.items),
  'a delta of a frozen copy': ({ journal, send }) =>
    send({ list: Object.freeze(journal.items.map((row) => Object.freeze({ ...row }))) }),
  'a delta of another list': ({ send }, n) => send({ list: rows(n % 30) }),
  'a delta that throws': ({ journal, sender }) =>
    refusal(() => sender.generateDelta({ list: journal.items, bad() {} }), 'UNSUPPORTED_VALUE'),
  'a snapshot from elsewhere': ({ sender, receiver }, n) => {
    const snapshot = new IncrementalState({ list: rows(n % 30, n) }).snapshot();
    for (const tracker of [sender, receiver]) tracker.applyDelta(snapshot);
  },
  'an update': ({ sender, receiver }, n) =>
    receiver.applyDelta(sender.update((draft) => void (draft.list ?? draft).unshift({ id: n }))),
};

describe('a journal', () => {
  it('holds a plain array', () => {
    const { items } = new Journal(rows(3));
    for (const form of [items, structuredClone(items), JSON.parse(JSON.stringify(items))]) {
      expect(form).toStrictEqual(rows(3));
    }
  });

  it('keeps any number of trackers exact, whatever else happens to them', () => {
    const kinds = fc.oneof(
      fc.constantFrom('set', 'pop', 'a delta'),
      fc.constantFrom(...Object.keys(EVENTS)),
    );
    const mostlyFirst = fc.constantFrom(0, 0, 0, 1);
    const event = fc.tuple(kinds, mostlyFirst, mostlyFirst, fc.nat());
    fc.assert(
      fc.property(fc.array(event, { maxLength: 30, size: 'max' }), (events) => {
        const journals = [new Journal(rows(20)), new Journal(rows(20, 50))];
        const links = [link({ list: [] }), link({ list: [] })];
        for (const [kind, journal, tracker, n] of events) {
          EVENTS[kind]({ journal: journals[journal], ...links[tracker] }, n);
        }
        for (const { send } of links) send({ list: journals[0].items });
      }),
    );
  });

  it('has only its written slots read, also after a delta that threw', () => {
    const reads = new Set();
    const spy = (id) => Object.defineProperty({}, 'id', { enumerable: true, get: () => reads.add(id) && id }); // prettier-ignore
    const journal = new Journal(times(5000, spy));
    const tracker = new IncrementalState();
    tracker.generateDelta({ list: journal.items });
    for (let round = 0; round < 30; round++) {
      reads.clear();
      const ids = times(500, (i) => 5000 + round * 500 + i);
      for (const id of ids) journal.set((id * 7) % 5000, spy(id));
      refusal(() => tracker.generateDelta({ list: journal.items, bad() {} }), 'UNSUPPORTED_VALUE');
      tracker.generateDelta({ list: journal.items });
      expect(reads).toEqual(new Set(ids));
    }
    expectExact(tracker.getState(), { list: journal.items });
  });

  it('names the slot of an item that a state cannot hold', () => {
    const journal = new Journal(rows(9));
    const tracker = new IncrementalState();
    tracker.generateDelta({ list: journal.items });
    journal.set(4, { id: Symbol() });
    const error = refusal(
      () => tracker.generateDelta({ list: journal.items }),
      'UNSUPPORTED_VALUE',
    );
    expect(error.path).toEqual(['list', 4, 'id']);
  });
});

describe("a journal's record", () => {
  it('gives restacked items first to last, and forgets the writes before', () => {
    const journal = new Journal();
    journal.set(0, 'old');
    const { version } = journal;
    journal.restack(['a', 'b']);
    expect(journal.writtenSince(version)).toBeUndefined();
    expect([journal.pop(), journal.pop(), journal.items]).toEqual(['a', 'b', []]);
  });

  it('remembers 1,024 writes to a short list, and at most twice as many', () => {
    const journal = new Journal([0, 0]);
    for (let i = 0; i < 2048; i++) journal.set(Number(i >= 1024), i);
    expect([...journal.writtenSince(1024)]).toEqual(times(1024, () => 1));
    expect(journal.writtenSince(1023)).toBeUndefined();
  });
});
