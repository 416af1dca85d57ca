import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { checkSink } from '../../lib/testing/index.js';
import { rejection } from '../checkpoint/stores.js';

const commits = [
  { results: [{ id: 1, label: 'cat' }] },
  { results: [{ id: 1, label: 'dog' }], stale: [1] },
  { results: [{ id: 2, label: 'cow' }] },
];

/** `guard` wraps the function that applies a commit. It is given the keys that outlive a restart. */
function check(guard, changes = {}) {
  let rows = [];
  const keys = new Set();
  const apply = ({ results, stale }) => {
    rows = [...rows.filter(({ id }) => !stale.includes(id)), ...results];
  };
  const sink = () => ({ write: guard(apply, keys) });
  return checkSink({ sink, clear: () => (rows = []), read: () => rows, commits, ...changes });
}

const once = (apply, keys) => async (commit) => {
  if (!keys.has(commit.key)) apply(commit);
  keys.add(commit.key);
};

describe('checkSink', () => {
  it('passes a sink that records its keys with the results', async () => {
    await expect(check(once)).resolves.toBeUndefined();
  });

  it.each([
    ['twice in a row', (apply) => async (commit) => apply(commit)],
    ['after a restart', (apply) => once(apply, new Set())],
    [
      'after later ones',
      (apply, keys) => async (commit) => {
        if (!keys.has(commit.key)) apply(commit);
        keys.clear();
        keys.add(commit.key);
      },
    ],
    [
      'two processes at once',
      (apply, keys) => async (commit) => {
        if (keys.has(commit.key)) return;
        await setImmediate();
        apply(commit);
        keys.add(commit.key);
      },
    ],
  ])('finds a sink that fails when a key comes %s', async (how, guard) => {
    expect(await rejection(check(guard), 'NOT_IDEMPOTENT')).toContain(how);
  });

  it.each([
    [{ read: () => [] }, 'commits[0]'],
    [{ commits: commits.slice(0, 1) }, 'at least two'],
    [{ clear: undefined }, 'clear'],
  ])('refuses a check that could not fail, with %o', async (changes, phrase) => {
    expect(await rejection(check(once, changes), 'INVALID_ARGUMENT')).toContain(phrase);
  });
});
