import { from, mix, sharded } from 'dogear/data';
import { checkResumable } from 'dogear/testing';
import { describe, expect, it } from 'vitest';
import dataset, { KINDS } from '../loader/datasets.js';
import { expectRefusal, failure, range } from '../loader/drive.js';

/** An iterable whose state is the object that `rows` works on. */
const over =
  (rows, more = {}) =>
  () => ({
    state: { at: 0 },
    [Symbol.iterator]() {
      return rows(this.state);
    },
    stateDict() {
      return this.state;
    },
    loadStateDict(state) {
      this.state = state;
    },
    ...more,
  });

describe('checkResumable', () => {
  it.each(Object.keys(KINDS))('passes the sound dataset %s', async (kind) => {
    const report = await checkResumable(dataset, { args: { kind, size: 9 }, partitions: 2 });
    expect(report).toEqual({ steps: 18, complete: true });
  });

  it('takes workers, and says when it did not reach the end', async () => {
    const options = { args: { kind: 'both', size: 99 }, workers: 1, batchSize: 4, steps: 2 };
    expect(await checkResumable(dataset, options)).toEqual({ steps: 2, complete: false });
  });

  it.each([
    [
      'counts a row after its yield',
      over(function* (state) {
        for (; state.at < 9; state.at++) yield state.at;
      }),
      ['After a resume at step 1, row 1 of epoch 0 should be 1, but is 0', 'only after the yield'],
    ],
    [
      'falls behind now and then',
      over(function* (state) {
        for (let i = state.at; i < 9; i++) yield ((state.at = i === 5 ? i : i + 1), i);
      }),
      ['step 6, row 6 of epoch 0 should be 6, but is 5', 'the state is behind'],
    ],
    [
      'resets its position',
      over(function* (state) {
        for (state.at = 0; state.at < 9;) yield state.at++;
      }),
      ['resets the position'],
    ],
    [
      'leaves its buffer out',
      over(function* (state) {
        while (state.at < 9) yield* [state.at++, state.at++, state.at++];
      }),
      ['should be 1, but is 3', 'the state is ahead'],
    ],
    [
      'loses its last row',
      over(function* (state) {
        while (state.at < 9) yield* state.at < 7 ? [state.at++] : [state.at++, state.at++];
      }),
      ['row 8 of epoch 0 should be 8, but is the end of the epoch', 'the state is ahead'],
    ],
    [
      'leaves a counter out',
      over(function* (state) {
        for (let sum = 0; state.at < 9;) yield { sum: (sum += ++state.at) };
      }),
      ['should be { sum: 3 }, but is { sum: 2 }', 'lacks something'],
    ],
    [
      'counts from where it was resumed',
      over(function* (state) {
        const from = state.at;
        for (state.at = 0; from + state.at < 9;) yield from + state.at++;
      }),
      ['at each step up to 2', 'a second does not'],
    ],
    [
      'uses Math.random',
      () => ({ length: 5, get: Math.random }),
      ['In a second uninterrupted run, row 0', 'Math.random()'],
    ],
    [
      'cannot load its state',
      over((state) => [state.at, 1].values(), { loadStateDict: (state) => state.no.such }),
      ['but is an error: Cannot read properties', 'loadStateDict() fails'],
    ],
  ])('finds a dataset that %s', (_, faulty, phrases) =>
    expectRefusal(() => checkResumable(faulty), 'NOT_RESUMABLE', ...phrases),
  );

  const counting =
    (count = 0) =>
    () =>
      count++;
  const unseen =
    (seen = new Set()) =>
    (row) =>
      !seen.has(row) && seen.add(row);
  const inOrder =
    (next = 0) =>
    (row) => (expect(row).toBe(next++), row);

  it.each([
    ['a counter in map', () => from([1, 2, 3]).map(counting()), 'a function in the pipeline'],
    ['a set in filter', () => from([1, 2, 1, 3]).filter(unseen()), 'a set of seen rows'],
    ['a map that throws', () => from([0, 1, 2]).map(inOrder()), 'a function in the pipeline'],
    ['a counter in get', () => ({ length: 3, get: counting() }), 'get() remembers'],
  ])('blames %s, and no method that the dataset lacks', async (_, faulty, cause) => {
    const { code, message } = await failure(() => checkResumable(faulty));
    expect(code).toBe('NOT_RESUMABLE');
    expect(message).toContain(cause);
    expect(message).not.toMatch(/yield|stateDict/i);
  });

  /** The source or stage is in a mix, and behind stages that hide what it did. */
  const buried = (pipeline) =>
    mix({ sound: from([-1, -2, -3]), pipeline }, { until: 'all' })
      .shuffle(4)
      .map(String);

  it.each([
    [
      'yields the position of its own row',
      (at = 0) =>
        range(6)
          .slice(at)
          .map((n) => [n, n]),
      'not of the row after it',
    ],
    [
      'repeats a row that also comes later',
      (at = 0) => ['a', 'b', 'a', 'c'].map((row, n) => [row, n]).slice(at),
      'not of the row after it',
    ],
    [
      'ignores its position',
      () => range(6).map((n) => [n, n + 1]),
      'does not start from `position`',
    ],
    [
      'knows only the next block',
      (at = 0) =>
        range(6)
          .slice(at)
          .map((n) => [n, n < 3 ? 3 : 6]),
      'rows are lost',
    ],
    [
      'counts from where it was resumed',
      (at = 0) =>
        range(6)
          .slice(at)
          .map((n, i) => [n, i + 1]),
      'a second does not',
    ],
    [
      'leaves a counter out',
      (at = 0) =>
        range(6)
          .slice(at)
          .map((n, i) => [[n, i], n + 1]),
      'something that `next` lacks',
    ],
  ])('names and explains a source that %s', (_, rowsFrom, cause) => {
    const source = { name: 'mine', shards: () => [0], read: (_, at) => rowsFrom(at) };
    return expectRefusal(
      () => checkResumable(() => buried(sharded(source))),
      'NOT_RESUMABLE',
      'lies in sharded("mine")',
      cause,
    );
  });

  it('names and explains a stage that remembers outside its state, and closes what it opens', async () => {
    let open = 0;
    const faulty = () => {
      const isNew = unseen();
      open++;
      const rows = from([1, 2, 1, 3, 2, 4, 1, 5, 3, 6], { close: () => open-- });
      // Between two stages a row need not be plain data.
      const links = rows.map((n) => new URL(`file:///${n}`));
      return buried(
        links.through({
          name: 'dedupe',
          init: () => ({}),
          step: ({ href }) => (isNew(href) ? [href] : []),
        }),
      );
    };
    const blame = 'lies in through("dedupe"), which is stage 2 after from()';
    await expectRefusal(() => checkResumable(faulty), 'NOT_RESUMABLE', blame, 'outside its state');
    expect(open).toBe(0);
  });

  it('takes batchSize: null, as the loader does', async () => {
    const report = await checkResumable(() => from(range(5)).batch(2), { batchSize: null });
    expect(report).toEqual({ steps: 6, complete: true });
  });

  it('takes an Invalid Date for itself, and for no other date', async () => {
    const rows = [new Date(NaN), { at: [new Date(NaN)] }, new Map([[1, new Date(NaN)]])];
    expect(await checkResumable(() => from(rows).shuffle(3))).toEqual({ steps: 6, complete: true });
    const faulty = (times = [NaN, 0]) => from([1, 2]).map(() => new Date(times.shift()));
    await expectRefusal(
      () => checkResumable(() => faulty()),
      'NOT_RESUMABLE',
      'but is Invalid Date',
    );
  });

  it('says that it reached the end on exactly its last step', async () => {
    const report = await checkResumable(dataset, { args: { kind: 'both', size: 3 }, steps: 6 });
    expect(report).toEqual({ steps: 6, complete: true });
  });

  it("throws a signal's reason, and does not blame the dataset", async () => {
    const [controller, reason] = [new AbortController(), new Error('enough')];
    let calls = 0;
    const counted = () => (++calls === 6 && controller.abort(reason), { length: 3, get: String });
    expect(await failure(() => checkResumable(counted, { signal: controller.signal }))).toBe(
      reason,
    );
  });

  it("passes on the dataset's own error", async () => {
    const args = { kind: 'indexed', size: 5, faults: { 3: 'throw' } };
    expect((await failure(() => checkResumable(dataset, { args }))).message).toBe('row 3 is bad');
  });

  it('refuses an unknown option', () =>
    expectRefusal(() => checkResumable(() => [], { step: 1 }), 'INVALID_ARGUMENT', '"step"'));
});
