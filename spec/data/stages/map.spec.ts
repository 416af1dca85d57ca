import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { from } from '../../../lib/data/index.js';
import { Pipeline } from '../../../lib/data/pipeline.js';
import { END } from '../../../lib/data/plan.js';
import { open, pull, range, read, rejection, stateAfter, viaJson } from '../read.js';

const failOn = (bad) => (n) => {
  if (n === bad) throw new Error(`Failed on ${n}`);
  return n;
};

describe('map with concurrency', () => {
  it('runs that many calls at once, and keeps the order when later ones finish first', async () => {
    let [running, most] = [0, 0];
    const work = async (n) => {
      most = Math.max(most, ++running);
      for (let turns = 3 - (n % 4); turns >= 0; turns--) await setImmediate();
      running--;
      return n;
    };
    expect(await read(from(range(20)).map(work, { concurrency: 4 }))).toEqual(range(20));
    expect(most).toBe(4);
  });

  it.each([
    ['its function', (source) => source.map(failOn(5), { concurrency: 4 })],
    ['an earlier stage', (source) => source.map(failOn(5)).map(Number, { concurrency: 4 })],
  ])('gives all rows before an error in %s, and then the error', async (_, addStages) => {
    const cursor = await open(addStages(from(range(9))));
    expect(await pull(cursor, 5)).toEqual(range(5));
    await expect(cursor.next()).rejects.toThrow('Failed on 5');
  });

  it('loses no row when it resumes from a state taken after a read ahead failed', async () => {
    const make = (bad) => from(range(9)).map(failOn(bad)).map(Number, { concurrency: 4 });
    expect(await read(make(-1), { state: await stateAfter(make(5), 4) })).toEqual([4, 5, 6, 7, 8]);
  });

  it('never throws the error of a row that is not reached', async () => {
    const mapped = from(range(9)).map(async (n) => failOn(3)(n), { concurrency: 8 });
    expect(await read(mapped.take(3))).toEqual([0, 1, 2]);
  });

  it('reports each skipped row once, wherever it is resumed', async () => {
    const skipsEven = new Pipeline(() => ({
      open: (pass, at = 0) => ({
        next() {
          if (at > 6) return END;
          pass.skip(at++);
          return at < 6 ? at++ : END;
        },
        state: () => at,
        close() {},
      }),
    }));
    const pipeline = skipsEven.map(Number, { concurrency: 2 });
    for (const stop of range(4)) {
      const skipped = [];
      const skip = (n) => skipped.push(n);
      await read(pipeline, { skip, state: await stateAfter(pipeline, stop, { skip }) });
      expect(skipped).toEqual([0, 2, 4, 6]);
    }
  });

  it('holds its rows as they came, whatever its function does to them', async () => {
    const pipeline = from(range(6).map((n) => ({ n }))).map((row) => (row.n += 10), {
      concurrency: 3,
    });
    const cursor = await open(pipeline);
    await cursor.next();
    expect(await read(pipeline, { state: viaJson(cursor.state()) })).toEqual([11, 12, 13, 14, 15]);
  });

  it('refuses a row that it cannot hold, which is no trouble one at a time', async () => {
    const links = from(['file:///a']).map((text) => ({ url: new URL(text) }));
    const path = ({ url }) => url.pathname;
    expect(await read(links.map(path))).toEqual(['/a']);
    const failure = read(links.map(path, { concurrency: 2 }));
    expect(await rejection(failure, 'UNSUPPORTED_VALUE')).toContain('In map(), row.url is');
  });
});
