/** The parts by which a diff guesses. Their faults would cost only time or bytes. */
import { describe, expect, it } from 'vitest';
import { withDevice } from '../../lib/state/device.js';
import { patchTensor } from '../../lib/state/diff/tensor.js';
import { fingerprint } from '../../lib/state/diff/fingerprint.js';
import { ItemIndex } from '../../lib/state/diff/item-index.js';
import { isSame, isSameRow, skipItems, skipNumbers } from '../../lib/state/diff/scan.js';
import { weigh, weighEdit } from '../../lib/state/diff/weigh.js';
import { childrenOf } from '../../lib/state/kind.js';
import { samplePositions } from '../../lib/state/tensor.js';
import { times } from './exact.js';

const range = (length) => times(length, (i) => i);
const host = (data) => ({ $dogear: 'tensor', dtype: 'int32', shape: [data.length], data });

describe('weigh', () => {
  it.each([
    ['abc', 4],
    [23, 1],
    [-23, 1],
    [24, 3],
    [0.5, 9],
    [null, 1],
    [5n, 10],
    [new Date(0), 10],
    [new Int32Array(3), 16],
    [host(new Int32Array(3)), 60],
    [[1, 'ab'], 5],
    [{ key: 1 }, 6],
    [new Map([['ab', 1]]), 5],
  ])('gives %o about its size', (value, weight) => expect(weigh(value)).toBe(weight));

  it('stops just past its limit, also inside an item', () => {
    expect(
      weigh(
        times(100, () => 1),
        10,
      ),
    ).toBe(11);
    expect(weigh(['abcd', times(100, () => 1)], 10)).toBe(11);
    const entries = new Map(times(100, (i) => [i, i]));
    expect(childrenOf(entries, 'Map', 4)).toEqual([0, 0, 1, 1]);
  });

  it('counts all that a patch holds', () => {
    const edits = [[0, { op: 'set', value: 'abc' }]];
    expect(weighEdit({ op: 'patch', edits, pieces: [{ added: [1] }] })).toBe(6 + 6 + 5);
  });
});

describe.each([skipItems, skipNumbers])('%o', (skip) => {
  it('goes in fours up to a difference or its limit', () => {
    for (const limit of range(14)) {
      for (const differing of range(14)) {
        const [before, after] = [
          [7, ...range(14)],
          [8, 9, ...range(14).with(differing, -0)],
        ];
        const sure = Math.min(limit, differing);
        expect(skip(before, 1, after, 2, limit)).toBe(sure - (sure % 4));
      }
    }
  });
});

describe('the quick comparisons', () => {
  it('agree with Object.is on all but NaN', () => {
    const values = [0, -0, 1, '1', 1n, true, false, null, undefined, {}];
    for (const a of values) for (const b of values) expect(isSame(a, b)).toBe(Object.is(a, b));
  });

  it('know an equal row of scalars, and no other', () => {
    const others = [{ a: 1, b: 'x' }, { b: 'x', a: 1 }, { a: 1 }, { a: 1, b: 'y' }];
    expect(others.map((row) => isSameRow(others[0], row))).toEqual([true, false, false, false]);
    for (const list of [[1], Uint8Array.of(1)]) expect(isSameRow(list, { 0: 1 })).toBe(false);
  });
});

describe('a fingerprint', () => {
  const changed = (list, at) => list.with(at, 77);
  const makers = [
    ...[0, 1, 0.5, 0.25, 2 ** 40, true, null, 1n, 2n, 'a', 'ab', 'ba'].map((value) => () => value),
    ...range(3).flatMap((n) => [
      () => new Date(1e3 + n),
      () => 'x'.repeat(60) + n + 'x'.repeat(60),
      () => changed(new Uint8Array(200), 100 + n),
      () => changed(range(500), 400 + n),
      () => ({ row: [[n + 0.5]] }),
      () => host(changed(new Int32Array(5000), 4001 + n)),
      () => host(changed(new Int32Array(2 ** 19), n)),
    ]),
  ];

  it('is equal for equal values, and tells unequal ones apart', () => {
    const prints = makers.map((make) => fingerprint(make()));
    expect(makers.map((make) => fingerprint(make()))).toEqual(prints);
    expect(new Set(prints).size).toBe(makers.length);
  });

  it('reads a bounded part of a large value, and less at a glance', () => {
    const isSeen = (value, at, glance?) =>
      fingerprint(value, glance) !== fingerprint(changed(value, at), glance);
    expect(
      [1023, 1024].map((at) =>
        isSeen(
          times(2000, () => 0),
          at,
        ),
      ),
    ).toEqual([true, false]);
    expect([3, 4].map((at) => isSeen(range(9), at, true))).toEqual([true, false]);
    expect([63, 64].map((at) => isSeen(new Uint8Array(99), at, true))).toEqual([true, false]);
    const print = (at) => fingerprint(times(80, (i) => (i === at ? 'y' : 'x')).join(''), true);
    expect(range(80).filter((at) => print(at) !== print(-1))).toEqual([16, 37, 58, 79]);
    const large = new Int32Array(2 ** 19);
    expect(fingerprint(host(changed(large, 2 ** 19 - 2)))).toBe(fingerprint(host(large)));
  });

  it("samples a tensor's start closely, and all the rest evenly", () => {
    const positions = [...samplePositions(2 ** 30)];
    const expected = range(32).map((i) => Math.trunc(2 ** ((30 * i) / 32) - 1));
    positions.slice(0, 32).forEach((at, i) => expect(Math.abs(at - expected[i])).toBeLessThan(2));
    const sixteenths = positions.slice(32).map((at) => at >> 26);
    expect([...new Set(sixteenths)].sort((a, b) => a - b)).toEqual(range(16));
  });
});

describe('an index of items', () => {
  it('gives the first equal one that is free', () => {
    const index = new ItemIndex(['a', 'b', 'a', 'a'], [1, 2, 4, 5]);
    const find = (...taken) =>
      index.find(
        'a',
        Uint8Array.from(range(6), (at) => +taken.includes(at)),
      );
    expect([find(), find(4), find(1, 4), find(1, 4, 5)]).toEqual([1, 1, 5, undefined]);
  });

  it('tries 64 of those that look alike, not counting the taken ones at their head', () => {
    const alike = (n) => [...times(1024, () => 0), n];
    const index = new ItemIndex(times(70, alike), range(70));
    const taken = new Uint8Array(70);
    expect([63, 64].map((n) => index.find(alike(n), taken))).toEqual([63, undefined]);
    expect(index.find(alike(69), taken.fill(1, 0, 6))).toBe(69);
  });
});

describe("a patch from a device's excerpts", () => {
  const before = Int32Array.from(range(8192)); // Two blocks are few enough of these to be patched.
  function patchBy(after, ranges) {
    const bytes = new Uint8Array(after.buffer);
    const differences = () => ranges.map(([at, end]) => ({ at, bytes: bytes.slice(at, end) }));
    const live = { dtype: 'int32', shape: [after.length], dataSync: () => after };
    return withDevice({ differences, sweep() {} }, () => patchTensor(host(before), live));
  }
  const spelt = ({ pieces }) => pieces.map(({ from, count, added }) => [from, count, ...added]);

  it('holds only the bytes in them that differ', () => {
    const after = before.with(0, 9).with(110, 9).with(130, 9).with(8191, -1);
    const patch = patchBy(after, [[0, 1024], [4096, 5120], [31744, 32768]]); // prettier-ignore
    expect(spelt(patch)).toEqual([
      [0, 0, 9],
      [1, 439, 9],
      [441, 79, 9],
      [521, 32244, 255, 255, 255], // The low byte of 8191 is 255 already.
    ]);
  });

  it('is none without a difference, and is not asked for when the rows have changed', () => {
    expect(patchBy(before, [])).toBe('equal');
    expect(spelt(patchBy(before.slice(0, 300), []))).toEqual([[0, 1200]]);
  });
});
