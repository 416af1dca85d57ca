import { deserialize, serialize } from 'node:v8';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  decodeDelta,
  encodeDelta,
  flatten,
  IncrementalState,
  IncrementalWorkerState,
  unflatten,
} from '../../lib/state/index.js';
import { clone, history, isPlain, mutation, objectsIn, play } from './arbitraries.js';
import { scalarObject, state, vandalise } from './arbitraries.js';
import { expectExact, link, refusal, spell } from './exact.js';

const holds = (...parts) => fc.assert(fc.property(...parts));

describe('law 1: the flat form loses nothing', () => {
  it('unflattens to the state that was flattened', () => {
    holds(state, (original) => expectExact(unflatten(flatten(original)), original));
  });
});

describe('law 2: the receiver equals the sender', () => {
  it('in type, bits and order, after every delta', () => {
    holds(history, (steps) => {
      const { sender, send } = link(undefined);
      for (const current of play(steps)) {
        send(current);
        expectExact(sender.getState(), current);
      }
    });
  });
});

describe('law 3: sets and tombstones are the difference of the flat maps', () => {
  const leaves = (item, path = []) =>
    isPlain(item) && Object.keys(item).length > 0
      ? Object.entries(item).flatMap(([key, child]) => leaves(child, [...path, key]))
      : [[JSON.stringify(path), spell(item)]];

  it('on plain objects of scalars', () => {
    holds(scalarObject, scalarObject, fc.boolean(), (before, other, related) => {
      const after = related ? { ...before, ...other } : other;
      const [old, fresh] = [new Map(leaves(before)), new Map(leaves(after))];
      const expected = [
        ...[...fresh]
          .filter(([path, leaf]) => old.get(path) !== leaf)
          .map((set) => set.join(' = ')),
        ...[...old.keys()].filter((path) => !fresh.has(path)).map((path) => `${path} tombstone`),
      ];
      const found = new IncrementalState(before)
        .generateDelta(after)
        .changes.filter(([, { op }]) => op !== 'order')
        .map(
          ([path, { op, value }]) =>
            `${JSON.stringify(path)} ${op === 'set' ? `= ${spell(value)}` : op}`,
        );
      expect(found.sort()).toEqual(expected.sort());
    });
  });

  it('so an equal state gives no changes', () => {
    holds(state, (original) => {
      expect(new IncrementalState(original).generateDelta(clone(original)).changes).toEqual([]);
    });
  });
});

describe('law 4: nothing is aliased', () => {
  it('so changing a state, an applied delta or a result alters no tracker and no other delta', () => {
    holds(history, (steps) => {
      const states = play(steps);
      const first = clone(states.next().value);
      const [sender, receiver] = [new IncrementalState(first), new IncrementalState(first)];
      vandalise(first);
      const kept = [];
      for (const current of states) {
        const given = clone(current);
        const delta = sender.generateDelta(given);
        const spelling = spell(delta);
        vandalise(given);
        expect(spell(delta)).toBe(spelling);
        receiver.applyDelta(delta);
        vandalise([delta, sender.snapshot(), sender.getState(), receiver.getState()]);
        expectExact([sender.getState(), receiver.getState()], [current, current]);
        const snapshot = sender.snapshot();
        kept.push([snapshot, spell(snapshot)]);
      }
      for (const [snapshot, spelling] of kept) expect(spell(snapshot)).toBe(spelling);
    });
  });

  it('so deltas can be applied long after they were made', () => {
    holds(history, (steps) => {
      const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
      const made = Array.from(play(steps), (current) => [
        sender.generateDelta(current),
        clone(current),
      ]);
      for (const [delta, expected] of made) {
        receiver.applyDelta(delta);
        expectExact(receiver.getState(), expected);
      }
    });
  });
});

describe('law 5: a delta is plain data', () => {
  function post(delta) {
    const { port1, port2 } = new MessageChannel();
    port1.postMessage(delta);
    const { message } = receiveMessageOnPort(port2);
    port1.close();
    return message;
  }

  it.each([
    ['structuredClone', structuredClone],
    ['postMessage', post],
    ['v8.serialize', (delta) => deserialize(serialize(delta))],
    ['encodeDelta', (delta) => decodeDelta(encodeDelta(delta))],
    ['both ways at once', (delta) => post(decodeDelta(encodeDelta(post(delta))))],
  ])('that works after %s', (_, carry) => {
    holds(history, (steps) => {
      const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
      for (const current of play(steps)) {
        const delta = sender.generateDelta(current);
        expectExact(carry(delta), delta);
        receiver.applyDelta(carry(delta));
        expectExact(receiver.getState(), current);
      }
    });
  });
});

describe('law 6: a delta fits one place in one history', () => {
  it('so trackers built from equal states take turns to send, and a latecomer joins', () => {
    holds(history, state, fc.nat(6), (steps, stranger, joinsAt) => {
      const trackers = [new IncrementalState(steps[0]), new IncrementalState(clone(steps[0]))];
      let turn = 0;
      for (const current of play(steps)) {
        if (turn === joinsAt) {
          trackers.push(new IncrementalState(stranger));
          trackers[2].applyDelta(trackers[0].snapshot());
        }
        const sender = trackers[turn++ % trackers.length];
        const delta = sender.generateDelta(current);
        for (const tracker of trackers) if (tracker !== sender) tracker.applyDelta(delta);
        for (const tracker of trackers) expectExact(tracker.getState(), current);
      }
    });
  });

  it('so one that is lost, repeated or out of order is refused, even an empty one', () => {
    holds(history, (steps) => {
      const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
      const deltas = Array.from(play(steps), (current) => sender.generateDelta(current));
      for (const next of deltas) {
        for (const other of deltas) {
          if (other !== next) refusal(() => receiver.applyDelta(other), 'WRONG_BASE');
        }
        receiver.applyDelta(next);
      }
      expectExact(receiver.getState(), sender.getState());
    });
  });

  it('so one from another first state, or from a history that forked, is refused', () => {
    holds(state, mutation, (original, mutate) => {
      const other = clone(original);
      mutate(other);
      fc.pre(spell(other) !== spell(original));
      const stranger = new IncrementalState(other).generateDelta(other);
      refusal(() => new IncrementalState(original).applyDelta(stranger), 'WRONG_BASE');
      const [left, right] = [new IncrementalState(original), new IncrementalState(original)];
      left.generateDelta(original);
      right.generateDelta(other);
      refusal(() => left.applyDelta(right.generateDelta(other)), 'WRONG_BASE');
    });
  });

  it("so another worker's is refused", () => {
    holds(
      fc.uniqueArray(fc.oneof(fc.nat(), fc.string()), { minLength: 2 }),
      state,
      (ids, datasetState) => {
        const [ours, theirs] = ids.map((workerId) => new IncrementalWorkerState({ workerId }));
        const delta = theirs.generateDelta({ workerId: ids[1], datasetState });
        refusal(() => ours.applyDelta(delta), 'WRONG_WORKER');
        refusal(() => ours.applyDelta(theirs.snapshot()), 'WRONG_WORKER');
      },
    );
  });

  it('and damaged or truncated bytes are refused', () => {
    holds(state, fc.nat(), fc.integer({ min: 1, max: 255 }), (original, position, flip) => {
      const bytes = encodeDelta(new IncrementalState().generateDelta(original));
      const at = position % bytes.length;
      refusal(() => decodeDelta(bytes.subarray(0, at)), 'DAMAGED_BYTES');
      refusal(() => decodeDelta(Buffer.concat([bytes, Buffer.from([flip])])), 'DAMAGED_BYTES');
      refusal(() => decodeDelta(bytes.with(at, bytes[at] ^ flip)), 'DAMAGED_BYTES');
    });
  });
});

describe('law 7: a call that throws changes nothing', () => {
  const poisons = [
    ['UNSUPPORTED_VALUE', () => () => 1],
    ['UNSUPPORTED_VALUE', () => new Error('a class instance')],
    ['CYCLE', (root) => root],
    ['TOO_DEEP', () => JSON.parse('['.repeat(300) + ']'.repeat(300))],
  ];

  it('wherever the bad value lies among other changes', () => {
    holds(history, fc.nat(), fc.constantFrom(...poisons), (steps, place, [code, poison]) => {
      const { sender, send } = link(undefined);
      for (const current of play(steps)) {
        const bad = [clone(current)];
        const hosts = objectsIn(bad).filter((item) => isPlain(item) || Array.isArray(item));
        const host = hosts[place % hosts.length];
        host[Array.isArray(host) ? host.length : 'poison'] = poison(host);
        const before = spell(sender.snapshot());
        refusal(() => sender.generateDelta(host === bad ? bad : bad[0]), code);
        expect(spell(sender.snapshot())).toBe(before);
        send(current);
      }
    });
  });
});
