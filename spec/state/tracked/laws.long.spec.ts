import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decodeDelta, encodeDelta, flatten } from '../../../lib/state/index.js';
import { IncrementalState, tracked } from '../../../lib/state/index.js';
import { OwnedState } from '../../../lib/state/tracked/owned.js';
import { expectExact, refusal, spell } from '../exact.js';
import { initialState, programs, randomFrom, Runner } from './programs.js';

/** Each case is a long program, so a third of the usual number will do. */
const RUNS = { numRuns: Math.ceil(fc.readConfigureGlobal().numRuns / 3) };

function follower() {
  const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
  const catchUp = (state) => {
    receiver.applyDelta(decodeDelta(encodeDelta(sender.generateDelta(state))));
    return receiver.getState();
  };
  return { sender, catchUp };
}

/** Deltas name keys by position, and may be applied to a copy that went through plain data. */
function expectKeysInOrder({ sender }, state) {
  const held = sender.snapshot().changes.map(([path]) => path);
  expect(held).toEqual([...flatten(state)].map(([path]) => path));
}

/** A copy in which no two places share an object. */
function unshared(value) {
  return new IncrementalState(value).getState();
}

describe('a tracked state', () => {
  it.each([
    ['is the state', (state) => state],
    [
      'sits in the state, whole and in part',
      (state) => ({ a: { state }, b: state.b, c: [state.a] }),
    ],
  ])('equals a plain one, as do two trackers at different paces, when it %s', (_, place) => {
    fc.assert(
      fc.property(programs, fc.boolean(), (seeds, shares) => {
        const start = () => {
          const state = initialState();
          if (shares) state.a.c = state.b[3] = state.b[5];
          return state;
        };
        const [plain, watched] = [new Runner(start()), new Runner(tracked(start()), tracked)];
        const [quick, slow] = [follower(), follower()];
        const check = ({ catchUp }) =>
          expectExact(catchUp(place(watched.state)), place(plain.state));
        [quick, slow].forEach(check);
        for (const seed of seeds) {
          expect(spell(watched.run(seed))).toBe(spell(plain.run(seed)));
          const n = randomFrom(seed + 1);
          if (n(9) === 0) {
            const bad = { ...place(watched.state), bad: Symbol() };
            refusal(() => quick.sender.generateDelta(bad), 'UNSUPPORTED_VALUE');
          }
          if (n(2) === 0) check(quick);
          if (n(9) === 0) check(slow);
        }
        [quick, slow].forEach(check);
        expectKeysInOrder(quick, place(plain.state));
        expectExact(watched.state, plain.state);
      }),
      RUNS,
    );
  });
});

describe('an owned state', () => {
  it('goes on after each step as a resumed one would, and trackers follow it', () => {
    fc.assert(
      fc.property(programs, (seeds) => {
        const owned = new OwnedState(initialState());
        let plain = initialState();
        const [quick, slow] = [follower(), follower()];
        const check = ({ catchUp }) => expectExact(catchUp(owned.value), plain);
        [quick, slow].forEach(check);
        for (let at = 0; at < seeds.length; at += 3) {
          const runners = [plain, owned.value].map((state) => new Runner(state, undefined, false));
          for (const seed of seeds.slice(at, at + 3)) {
            expect(spell(runners[1].run(seed))).toBe(spell(runners[0].run(seed)));
          }
          owned.settle();
          plain = unshared(plain);
          check(quick);
          if (seeds[at] % 4 === 0) check(slow);
        }
        check(slow);
      }),
      RUNS,
    );
  });
});
