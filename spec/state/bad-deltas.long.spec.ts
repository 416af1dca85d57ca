import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hashDelta } from '../../lib/state/codec/encode.js';
import { decodeDelta, DogearError, encodeDelta, IncrementalState } from '../../lib/state/index.js';
import { clone, history, mutation, play } from './arbitraries.js';
import { expectExact, link, refusal, spell, times } from './exact.js';
import { START, withChecksum } from './forgery.js';

/** Either the tracker refuses and is as it was, or it holds a state that it can pass on. */
function expectRefusedOrSound(tracker, apply) {
  const before = spell(tracker.snapshot());
  try {
    apply();
  } catch (error) {
    expect(error).toBeInstanceOf(DogearError);
    expect(spell(tracker.snapshot())).toBe(before);
  }
  const copy = new IncrementalState();
  copy.applyDelta(decodeDelta(encodeDelta(tracker.snapshot())));
  expectExact(copy.getState(), tracker.getState());
  expect(
    copy.generateDelta(tracker.getState()).changes.filter(([, { op }]) => op !== 'order'),
  ).toEqual([]);
  expect(Object.keys(Object.prototype)).toEqual([]);
}

describe('decodeDelta', () => {
  it('refuses random bytes', () => {
    fc.assert(
      fc.property(
        fc.uint8Array(),
        (bytes) => void refusal(() => decodeDelta(bytes), 'DAMAGED_BYTES'),
      ),
    );
  });

  it('survives random items behind a valid header and checksum', () => {
    const heads = [
      0xff, 0xbf, 0xf6, 0xe0, 0x61, 0x41, 0x81, 0x83, 0xa1, 0xc2, 0xd8, 0xd9, 0xd0, 0, 1, 2,
    ];
    const byte = fc.oneof(fc.constantFrom(...heads), fc.nat(255));
    fc.assert(
      fc.property(fc.array(byte), (body) => {
        const tracker = new IncrementalState({ a: 1 });
        const bytes = withChecksum([...START, ...body, 0xff]);
        expectRefusedOrSound(tracker, () => tracker.applyDelta(decodeDelta(bytes)));
      }),
      { numRuns: 10 * fc.readConfigureGlobal().numRuns },
    );
  });

  it('survives real deltas that were edited and given a valid checksum', () => {
    const edit = fc.tuple(fc.nat(), fc.nat(1), fc.array(fc.nat(255), { maxLength: 1 }));
    fc.assert(
      fc.property(history, fc.array(edit, { minLength: 1, maxLength: 3 }), (steps, edits) => {
        const sender = new IncrementalState();
        for (const current of play(steps)) {
          const victim = new IncrementalState();
          victim.applyDelta(sender.snapshot());
          const body = [...encodeDelta(sender.generateDelta(current)).subarray(0, -8)];
          for (const [at, cut, added] of edits)
            body.splice(15 + (at % (body.length - 14)), cut, ...added);
          expectRefusedOrSound(victim, () => victim.applyDelta(decodeDelta(withChecksum(body))));
        }
      }),
    );
  });

  it.each([
    ['bytes', [0x5a]],
    ['text', [0x7a]],
    ['an array', [0x9a]],
    ['an object', [0xba]],
    ['a Map', [0xd9, 1, 3, 0xba]],
    ['a typed array', [0xd8, 85, 0x5a]],
    ['a bigint', [0xc2, 0x5a]],
    ['pieces', [0xd9, 0xd0, 1, 0x9a]],
  ])('allocates nothing for a false length of %s', (_, head) => {
    const bytes = withChecksum([...START, ...head, 0x7f, 0xff, 0xff, 0xfe, 0x60, 0x60, 0xff]);
    const used = () => process.memoryUsage().arrayBuffers + process.memoryUsage().heapUsed;
    const before = used();
    refusal(() => decodeDelta(bytes), 'MALFORMED_DELTA');
    expect(used() - before).toBeLessThan(5e6);
  });

  it.each([[[0x81]], [[0xa1, 0x60]], [[0xd9, 0xd0, 0, 0x82, 0xa1, 0]]])(
    'stops at endless nesting',
    (level) => {
      const bytes = withChecksum([...START, ...times(50_000, () => level).flat()]);
      expect(refusal(() => decodeDelta(bytes), 'MALFORMED_DELTA').message).toContain('too deeply');
    },
  );

  it('tells a newer format from damage', () => {
    const newer = withChecksum([0xd0, 2, 0, 0]);
    expect(refusal(() => decodeDelta(newer), 'UNSUPPORTED_VERSION').message).toContain('format 2');
  });

  it.each([undefined, 'text', [1], new ArrayBuffer(40)])(
    'refuses %o, which is no Uint8Array',
    (bad) => {
      refusal(() => decodeDelta(bad), 'INVALID_ARGUMENT');
    },
  );

  it('reads a view into a larger buffer, and keeps no hold on it', () => {
    for (const size of [8, 200_000]) {
      const original = { bytes: new Uint8Array(size).fill(7), text: 'é'.repeat(size) };
      const bytes = encodeDelta(new IncrementalState(original).snapshot());
      expect(bytes.buffer.byteLength).toBe(bytes.length);
      const padded = Buffer.concat([Buffer.alloc(3), bytes, Buffer.alloc(3)]);
      const delta = decodeDelta(padded.subarray(3, -3));
      padded.fill(0);
      const tracker = new IncrementalState();
      tracker.applyDelta(delta);
      expectExact(tracker.getState(), original);
    }
  });
});

describe('applyDelta and encodeDelta', () => {
  it('refuse anything that is not a delta', () => {
    fc.assert(
      fc.property(fc.anything(), fc.constantFrom('', 'changes', 'base', 'hash'), (junk, field) => {
        const tracker = new IncrementalState({ a: 1 });
        const delta = new IncrementalState({ a: 1 }).generateDelta({ a: 2 });
        const bad = field ? { ...delta, [field]: junk } : junk;
        refusal(() => tracker.applyDelta(bad), 'MALFORMED_DELTA');
        refusal(() => encodeDelta(bad), 'MALFORMED_DELTA');
      }),
    );
  });

  it('refuse a delta that was changed in any way that matters', () => {
    fc.assert(
      fc.property(history, mutation, (steps, mutate) => {
        const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
        for (const current of play(steps)) {
          const delta = sender.generateDelta(current);
          const altered = clone(delta);
          mutate(altered);
          try {
            receiver.applyDelta(altered);
          } catch (error) {
            expect(error).toBeInstanceOf(DogearError);
            receiver.applyDelta(delta);
          }
          expectExact(receiver.getState(), current);
        }
      }),
    );
  });

  it('point to decodeDelta when given bytes, and to the loss when given JSON', () => {
    const delta = new IncrementalState().generateDelta({ seen: new Set([1]) });
    const apply = (bad) =>
      refusal(() => new IncrementalState().applyDelta(bad), 'MALFORMED_DELTA').message;
    expect(apply(encodeDelta(delta))).toContain('needs decodeDelta');
    expect(apply(JSON.parse(JSON.stringify(delta)))).toContain('altered');
  });
});

describe('a forged delta with a valid hash', () => {
  const set = (value) => ({ op: 'set', value });
  const pieces = (...all) => all.map(([from, count, added = []]) => ({ from, count, added }));
  const patch = (all, edits = []) => ({ op: 'patch', edits, pieces: pieces(...all) });
  const tensor = { $dogear: 'tensor', dtype: 'int32', shape: [1, 2], data: Int32Array.of(1, 2) };
  const initial = {
    first: [0],
    leaf: 1,
    branch: { a: 1, b: 2 },
    list: [1, { a: 1 }],
    map: new Map([['a', 1]]),
    ints: Int32Array.of(1, 2),
    tensor,
  };

  it.each([
    ['buries what is not there', [['missing'], { op: 'tombstone' }]],
    ['buries a branch whole', [['branch'], { op: 'tombstone' }]],
    ['sets a branch whole', [['branch'], set(1)]],
    ['sets a leaf to a branch', [['leaf'], set({ a: 1 })]],
    ['sets a path below a leaf', [['leaf', 'a'], set(1)]],
    ['changes a path twice', [['first'], patch([[0, 1]])]],
    ['uses the reserved key', [['branch', '$dogear'], set('tensor')]],
    ['drops a key by order', [['branch'], { op: 'order', pieces: pieces([0, 1]) }]],
    ['patches a scalar', [['leaf'], patch([[0, 0]])]],
    ['keeps more than there is', [['list'], patch([[0, 2 ** 40]])]],
    ['keeps an item twice', [['list'], patch([[1, 1], [0, 2]])]], // prettier-ignore
    ['edits past the end', [['list'], patch([[0, 2]], [[2, set(1)]])]],
    ['adds bytes to a list', [['list'], patch([[0, 2, new Uint8Array(1)]])]],
    ['repeats a key', [['map'], patch([[0, 1, ['a', 2]]])]],
    ['adds half an entry', [['map'], patch([[0, 1, ['b']]])]],
    ['adds a number as a key', [['list'], patch([[0, 2]], [[1, patch([[0, 1, [5, 5]]])]])]],
    ['adds items to bytes', [['ints'], patch([[0, 4, [1, 2, 3, 4]]])]],
    ['splits an element', [['ints'], patch([[0, 7]])]],
    ['splits a row', [['tensor'], patch([[0, 4, new Uint8Array()]])]],
  ])('that %s is refused, and its sound changes are not applied', (_, change) => {
    const { sender, receiver } = link(initial);
    const delta = sender.generateDelta(initial);
    const forged = { ...delta, changes: [[['first'], patch([[0, 0, [9]]])], change] };
    forged.hash = hashDelta(forged);
    expect(refusal(() => receiver.applyDelta(forged), 'MALFORMED_DELTA').path[0]).toBe(
      change[0][0],
    );
    receiver.applyDelta(delta);
    expectExact(receiver.getState(), initial);
  });
});
