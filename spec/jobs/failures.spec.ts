import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { from } from '../../lib/data/index.js';
import { failingOn, idsOf, newJob, range, refused, stopAfter } from './jobs.js';

const failedIds = async (job) => (await job.failures()).map(({ row }) => row.id);

describe('a batch that fails', () => {
  it('is tried again after ever longer pauses, whatever it throws', async () => {
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    const job = await newJob(4, { retryDelayMs: 10, commitEveryMs: 3_600_000 });
    const errors = [new TypeError('fetch failed'), 'text', undefined];
    await job.run({ process: (rows) => (errors.length ? Promise.reject(errors.shift()) : rows) });
    expect([job.calls.length, await job.ids()]).toEqual([4, range(4)]);
    const pauses = timers.mock.calls.map(([, ms]) => ms).filter((ms) => ms >= 10 && ms <= 50);
    expect(pauses.map((ms) => Math.floor(Math.log2(ms / 10)))).toEqual([0, 1, 2]);
  });

  it('stops the job by default, which commits the batches before it', async () => {
    const job = await newJob(20);
    const running = job.run({ process: failingOn(9), retries: 2 });
    const error = await refused(running, 'TOO_MANY_FAILURES', 'Row 9 is bad', 'maxFailedRows is 0');
    expect(error.cause).toBeInstanceOf(RangeError);
    expect([job.calls.length, await job.ids()]).toEqual([2 + 3, range(8)]);
    await job.run();
    expect(await job.ids()).toEqual(range(20));
  });

  it.each([1, 5])(
    'is bisected, and its bad rows set aside, with concurrency %i',
    async (concurrency) => {
      const bad = [0, 1, 2, 3, 9, 14, 15, 29];
      const job = await newJob(30, { concurrency, maxFailedRows: 8, process: failingOn(...bad) });
      expect(await job.run()).toMatchObject({ rows: 22, failed: 8, finished: true });
      expect(await job.ids()).toEqual(range(30).filter((id) => !bad.includes(id)));
      const error = (id) => ({ name: 'RangeError', message: `Row ${id} is bad`, code: 'BAD' });
      expect(await job.failures()).toEqual(bad.map((id) => ({ row: { id }, error: error(id) })));
    },
  );

  it('loses no row if it was only too large', async () => {
    const job = await newJob(16, { batchSize: 8, maxFailedRows: 1 });
    const process = (rows) => (rows.length > 2 ? Promise.reject(new Error('Too large')) : rows);
    expect(await job.run({ process })).toMatchObject({ rows: 16, failed: 0 });
    expect(await job.ids()).toEqual(range(16));
  });

  it('is given its rows unchanged each time, and so is failed/', async () => {
    const rows = range(4).map((id) => ({ id, tags: ['a'], odd: new Map([[NaN, 2n]]) }));
    const job = await newJob(0, { dataset: () => from(rows), maxFailedRows: 1 });
    const process = (batch) => {
      const results = batch.splice(0).map(({ id, tags }) => ({ id, count: tags.push('b') }));
      return failingOn(2)(results);
    };
    await job.run({ process });
    expect(await job.results()).toEqual([0, 1, 3].map((id) => ({ id, count: 2 })));
    expect((await job.failures())[0].row).toEqual({ id: 2, tags: ['a'], odd: [['NaN', 2]] });
  });

  it('stops the job past a budget that counts all runs', async () => {
    const job = await newJob(24, { maxFailedRows: 2, process: failingOn(1, 9, 17) });
    expect(await job.run(stopAfter(7))).toMatchObject({ rows: 7, failed: 1 });
    await refused(job.run(), 'TOO_MANY_FAILURES', 'maxFailedRows is 2', '2 row(s) failed before');
    expect(await failedIds(job)).toEqual([1, 9]);
    expect(await job.run({ maxFailedRows: 3 })).toMatchObject({ rows: 21, failed: 3 });
    expect(await failedIds(job)).toEqual([1, 9, 17]);
  });

  it('is judged by a good row of an earlier run, if no other is left', async () => {
    const job = await newJob(5, { process: failingOn(4) });
    await refused(job.run(), 'TOO_MANY_FAILURES');
    expect(await job.run({ maxFailedRows: 1 })).toMatchObject({ failed: 1, finished: true });
    expect(await job.ids()).toEqual(range(4));
  });

  it('is not judged by a row whose results were refused', async () => {
    const job = await newJob(5, { batchSize: 1, maxFailedRows: 1 });
    const process = ([{ id }]) => [{ id, score: id === 2 ? NaN : 1 }];
    await refused(job.run({ process }), 'INVALID_RESULT');
    expect(await job.run({ process: failingOn(2) })).toMatchObject({ rows: 4, failed: 1 });
    expect([await job.ids(), await failedIds(job)]).toEqual([[0, 1, 3, 4], [2]]);
  });
});

describe('rows that are bad for a long stretch', () => {
  const process = failingOn(...range(40, 8));

  it.each([1, 5])('are set aside if good ones follow, with concurrency %i', async (concurrency) => {
    const job = await newJob(100, { concurrency, maxFailedRows: 40, process });
    expect(await job.run()).toMatchObject({ rows: 60, failed: 40, finished: true });
    expect(await failedIds(job)).toEqual(range(40, 8));
  });

  it('stop the job if none follow, until isRowError vouches for the error', async () => {
    const job = await newJob(48, { maxFailedRows: 40, process });
    await refused(job.run(), 'TOO_MANY_FAILURES', '40 of the last 40 rows', 'isRowError');
    expect(await job.failures()).toEqual([]);
    const isRowError = (error) => error instanceof RangeError;
    expect(await job.run({ isRowError })).toMatchObject({ rows: 8, failed: 40, finished: true });
  });
});

describe('isRowError', () => {
  const isRowError = ({ code }) => code === 'BAD';

  it('spares a bad row all retries and further calls', async () => {
    const job = await newJob(4, { isRowError, maxFailedRows: 1, retries: Infinity });
    expect(await job.run({ process: failingOn(0) })).toMatchObject({ rows: 3, failed: 1 });
    expect(job.calls).toEqual([[0, 1, 2, 3], [0, 1], [0], [1], [2, 3]]);
  });

  it.each([
    ['false', isRowError],
    ['a promise', async () => true],
  ])('blames no row for an error for which it returns %s', async (_, isRowError) => {
    const job = await newJob(40, { isRowError, maxFailedRows: 40 });
    const process = (rows) => (idsOf(rows).includes(9) ? Promise.reject(new Error('503')) : rows);
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', '503', 'does not return true');
    expect([await job.ids(), await job.failures()]).toEqual([range(8), []]);
  });
});
