import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../../lib/state/index.js';
import { TrackedList } from '../../../lib/state/tracked/list.js';
import { expectExact, link, refusal, times } from '../exact.js';

const rows = (count, start = 0) => times(count, (index) => ({ id: start + index }));

/** What may happen between two deltas, to the buffers or to a tracker that follows one. */
const EVENTS = {
  set: ({ buffer }, n) => buffer.set(n % (buffer.items.length + 1), { id: n }),
  pop: ({ buffer }, n) => times(Math.min(n % 5, buffer.items.length), () => buffer.pop()),
  push: ({ buffer }, n) => buffer.push({ id: n }),
  splice({ buffer }, n) {
    const start = n % (buffer.items.length + 1);
    buffer.splice(start, Math.min(n % 3, buffer.items.length - start), rows(n % 4, n));
  },
  restack: ({ buffer }, n) => buffer.restack(rows(n % 30, n)),
  'many writes': (scene, n) => times(n % 3000, (i) => EVENTS.set(scene, i % 3)),
  'a delta': ({ buffer, send }) => send({ list: buffer.items }),
  'a delta of the list alone': ({ buffer, send }) => send(buffer.items),
  'a delta of a frozen copy': ({ buffer, send }) =>
    send({ list: Object.freeze(buffer.items.map((row) => Object.freeze({ ...row }))) }),
  'a delta of another list': ({ send }, n) => send({ list: rows(n % 30) }),
  'a delta that throws': ({ buffer, sender }) =>
    refusal(() => sender.generateDelta({ list: buffer.items, bad() {} }), 'UNSUPPORTED_VALUE'),
  'a snapshot from elsewhere': ({ sender, receiver }, n) => {
    const snapshot = new IncrementalState({ list: rows(n % 30, n) }).snapshot();
    for (const tracker of [sender, receiver]) tracker.applyDelta(snapshot);
  },
  'an update': ({ sender, receiver }, n) =>
    receiver.applyDelta(sender.update((draft) => void (draft.list ?? draft).unshift({ id: n }))),
};

describe("a stage's buffer", () => {
  it('holds a plain array', () => {
    const { items } = new TrackedList(rows(3));
    for (const form of [items, structuredClone(items), JSON.parse(JSON.stringify(items))]) {
      expect(form).toStrictEqual(rows(3));
    }
  });

  it('keeps any number of trackers exact, whatever else happens to them', () => {
    const kinds = fc.oneof(
      fc.constantFrom('set', 'pop', 'push', 'splice', 'a delta'),
      fc.constantFrom(...Object.keys(EVENTS)),
    );
    const mostlyFirst = fc.constantFrom(0, 0, 0, 1);
    const event = fc.tuple(kinds, mostlyFirst, mostlyFirst, fc.nat());
    fc.assert(
      fc.property(fc.array(event, { maxLength: 30, size: 'max' }), (events) => {
        const buffers = [new TrackedList(rows(20)), new TrackedList(rows(20, 50))];
        const links = [link({ list: [] }), link({ list: [] })];
        for (const [kind, buffer, tracker, n] of events) {
          EVENTS[kind]({ buffer: buffers[buffer], ...links[tracker] }, n);
        }
        for (const { send } of links) send({ list: buffers[0].items });
      }),
    );
  });

  it('has only its written slots read, also after a delta that threw', () => {
    const reads = new Set();
    const spy = (id) => Object.defineProperty({}, 'id', { enumerable: true, get: () => reads.add(id) && id }); // prettier-ignore
    const buffer = new TrackedList(times(5000, spy));
    const tracker = new IncrementalState();
    tracker.generateDelta({ list: buffer.items });
    for (let round = 0; round < 30; round++) {
      reads.clear();
      const ids = times(500, (i) => 5000 + round * 500 + i);
      for (const id of ids) buffer.set((id * 7) % 5000, spy(id));
      refusal(() => tracker.generateDelta({ list: buffer.items, bad() {} }), 'UNSUPPORTED_VALUE');
      tracker.generateDelta({ list: buffer.items });
      expect(reads).toEqual(new Set(ids));
    }
    expectExact(tracker.getState(), { list: buffer.items });
  });

  it('names the slot of an item that a state cannot hold', () => {
    const buffer = new TrackedList(rows(9));
    const tracker = new IncrementalState();
    tracker.generateDelta({ list: buffer.items });
    buffer.set(4, { id: Symbol() });
    const error = refusal(() => tracker.generateDelta({ list: buffer.items }), 'UNSUPPORTED_VALUE');
    expect(error.path).toEqual(['list', 4, 'id']);
  });
});
