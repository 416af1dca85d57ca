/** What errors say of their cause. */
import { writeFileSync } from 'node:fs';
import { from, jsonl, mix } from 'dogear/data';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { expectRefusal, failure, MODES, open, range, read, warnings } from './drive.js';

describe('an error in an indexed get', () => {
  it.each(MODES)('is still that error, and has the index: %s', async (_, hosting) => {
    const args = { kind: 'asyncIndexed', size: 20, faults: { 13: 'throw' } };
    const error = await failure(() => read(open({ args, shuffle: true, ...hosting })));
    expect(error).toBeInstanceOf(TypeError);
    expect(error).toMatchObject({ message: 'row 13 is bad', code: 'E_ROW', index: 13 });
  });

  const throwing = (thrown, bad) => ({
    length: 9,
    get(index) {
      if (index === bad) throw thrown;
      return index;
    },
  });
  const errorOf = (rows) => failure(() => read(open({ dataset: () => rows })));

  it('has the index at which it was last thrown, also behind stages', async () => {
    const error = new Error('The disk is gone.');
    expect(await errorOf(throwing(error, 2))).toBe(error);
    expect(await errorOf(from(throwing(error, 5)).shuffle(3))).toMatchObject({ index: 5 });
  });

  it('keeps an index of its own', async () => {
    const error = Object.assign(new Error('No such column.'), { index: 'users' });
    expect(await errorOf(throwing(error, 2))).toMatchObject({ index: 'users' });
  });

  it.each(['text', Object.freeze(new Error('frozen'))])('is wrapped if it is %o', async (cause) => {
    const error = await errorOf(throwing(cause, 4));
    expect(error).toMatchObject({ code: 'DATASET_FAILED', index: 4, partition: 0, cause });
    expect(error.message).toContain('index 4');
  });
});

describe('WRONG_DATA', () => {
  async function resume(before, now) {
    const first = open({ dataset: () => before, batchSize: 1 });
    await read(first, { steps: 1 });
    return () => read(open({ dataset: () => now }, first.stateDict()));
  }
  const rows = (length) => from(range(length));

  it('names the stages that differ', async () => {
    const action = await resume(rows(9).shuffle(4), rows(9).shuffle(5));
    await expectRefusal(action, 'WRONG_DATA', 'shuffle(4)', 'shuffle(5)');
  });

  it('names the one branch of many that differs, and stays short', async () => {
    const many = (last) => mix([...range(50).map(() => rows(7)), rows(last)], { until: 'all' });
    const action = await resume(many(8).shuffle(4), many(9).shuffle(4));
    const { message } = await expectRefusal(action, 'WRONG_DATA', '50', 'length was 8, and is 9');
    expect(message.length).toBeLessThan(400);
  });

  it('tells another count of files from other content', async () => {
    const folder = newFolder();
    const [a, b] = ['a', 'b'].map((name) => `${folder}/${name}.jsonl`);
    writeFileSync(a, '1\n2\n');
    writeFileSync(b, '1\n3\n');
    await expectRefusal(await resume(jsonl(a), jsonl([a, b])), 'WRONG_DATA', 'files was 1');
    const { message } = await expectRefusal(await resume(jsonl(a), jsonl(b)), 'WRONG_DATA');
    expect(message).toMatch(/What differs: jsonl\.content was [^;]*$/);
  });

  it('names another kind of source', async () => {
    const action = await resume(rows(9).map(Number), mix([rows(9)], { until: 'all' }).map(Number));
    await expectRefusal(action, 'WRONG_DATA', 'source was "from", and is "mix"');
  });
});

describe('a mix that has changed', () => {
  const mixed = (a) =>
    mix(
      { a: from([1, 1]).repeat(), b: from([2, 2]).repeat() },
      { weights: { a, b: 1 }, until: 'all' },
    );

  it('is refused between partitions', () => {
    const loader = open({ dataset: ({ partition }) => mixed(1 + partition), partitions: 2 });
    return expectRefusal(() => loader.open(), 'WRONG_DATA', 'only at a resume');
  });

  it('is taken up from ranks of which only one has seen the change', async () => {
    const states = [];
    for (const rank of [0, 1]) {
      const loader = open({ dataset: () => mixed(rank), rank, worldSize: 2 });
      await read(loader, { steps: 1 });
      states.push(loader.stateDict());
    }
    const loader = open({ dataset: () => mixed(0) }, states);
    expect(new Set((await read(loader, { steps: 2 })).flat())).toEqual(new Set([2]));
    expect(warnings).toEqual([expect.stringMatching(/^MIX_CHANGED: .*"a"/)]);
  });
});
