import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { IncrementalState, tracked } from '../../lib/state/index.js';
import { link, refusal, times } from './exact.js';

/** Gives each value to all that takes a state, and prints the codes of the refusals. */
const PROGRAM = `
  import { flatten, IncrementalState, tracked } from 'dogear';
  const nest = (double) => Array(30).fill().reduce(double, [1]);
  const values = {
    sparse: () => Object.assign([], { 1e8: 1 }),
    'frozen sparse': () => Object.freeze(values.sparse()),
    arrays: () => nest((a) => [a, a]),
    'frozen arrays': () => nest((a) => Object.freeze([a, a])),
    objects: () => nest((a) => ({ a, b: a })),
    maps: () => nest((a) => new Map([[a, a]])),
    wide: () => Array(1e5).fill(Array(1e5).fill(0)),
  };
  const old = () => ({ a: ['x'.repeat(100), [1]] });
  const uses = {
    constructor: (a) => new IncrementalState({ a }),
    generateDelta: (a) => new IncrementalState().generateDelta({ a }),
    patch: (a) => new IncrementalState(old()).generateDelta({ a }),
    update: (a) => new IncrementalState(old()).update((draft) => void (draft.a = a)),
    flatten: (a) => flatten({ a }),
    tracked: (a) => new IncrementalState().generateDelta(tracked({ a })),
    'a tracked write'(a) {
      const [state, tracker] = [tracked(old()), new IncrementalState()];
      tracker.generateDelta(state);
      state.a.push(a);
      tracker.generateDelta(state);
    },
  };
  const codes = {};
  for (const [name, make] of Object.entries(values)) {
    for (const [way, use] of Object.entries(uses)) {
      try {
        use(make());
        codes[name + ' in ' + way] = 'taken';
      } catch (error) {
        codes[name + ' in ' + way] = error.code ?? error.message;
      }
    }
  }
  console.log(JSON.stringify(codes));
`;

describe('a value that would explode when copied', () => {
  it('is refused wherever a state is taken, within a small heap', () => {
    const args = ['--max-old-space-size=128', '--input-type=module', '--eval', PROGRAM];
    const codes = Object.entries(JSON.parse(execFileSync(process.execPath, args).toString()));
    expect(codes).toHaveLength(49);
    expect(codes.filter(([, code]) => code !== 'TOO_LARGE')).toEqual([]);
  });

  it('is named, with the limit', () => {
    const error = refusal(() => new IncrementalState({ a: Array(1e8) }), 'TOO_LARGE');
    expect(error.path).toEqual(['a']);
    expect(error.message).toContain('16,777,216');
  });

  it('leaves a tracked state and its tracker usable', () => {
    const state = tracked({ a: times(50, (i) => ({ i })) });
    const { sender, send } = link();
    send(state);
    state.a[1e8] = 1;
    refusal(() => sender.generateDelta(state), 'TOO_LARGE');
    state.a.length = 60;
    send(state);
  });

  it('is not one with fewer holes, or with much sharing below the limit', () => {
    const row = times(100, (i) => i);
    const state = { holes: Array(100_000), rows: Array(5000).fill(row) };
    const { holes, rows } = new IncrementalState(state).getState();
    expect([holes.length, rows.length, rows[4999]]).toEqual([100_000, 5000, row]);
  });
});
