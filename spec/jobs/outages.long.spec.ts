import { describe, expect, it } from 'vitest';
import { gate, idsOf, newJob, range, refused } from './jobs.js';

describe('an outage leaves no good row marked as failed', () => {
  const down = (isDown) => {
    let calls = 0;
    return (rows) => (isDown(calls++, idsOf(rows)) ? Promise.reject(new Error('503')) : rows);
  };

  it.each([
    ['from the start', 0, 3, 'No row has succeeded yet'],
    ['from the start, with no limit', 0, Infinity, 'No row has succeeded yet'],
    ['midway', 3, 100, 'succeeded before fails now'],
    ['at the last batch', 99, 100, 'succeeded before fails now'],
  ])('if it lasts, %s', async (_, batches, maxFailedRows, sign) => {
    const job = await newJob(400, { maxFailedRows, retries: 1 });
    const process = down((call) => call >= batches);
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', '503', sign);
    expect([await job.ids(), await job.failures()]).toEqual([range(4 * batches), []]);
    expect(await job.run()).toMatchObject({ rows: 400, failed: 0 });
  });

  describe.each([
    { batchSize: 32, concurrency: 1, maxFailedRows: Infinity },
    { batchSize: 32, concurrency: 8, maxFailedRows: 100 },
    { batchSize: 4, concurrency: 1, maxFailedRows: 10 },
    { batchSize: 1, concurrency: 1, maxFailedRows: Infinity },
  ])('with %o', (options) => {
    /** A service that goes down for good after so many rows. */
    async function checkOutage(servedRows, needsService) {
      const job = await newJob(400, options);
      const served = new Set();
      const process = (rows) => {
        for (const id of idsOf(rows).filter((id) => needsService(id, served))) {
          if (servedRows-- <= 0) throw new Error('ECONNREFUSED');
          served.add(id);
        }
        return rows;
      };
      await refused(job.run({ process }), 'TOO_MANY_FAILURES', 'ECONNREFUSED');
      await refused(job.run({ process }), 'TOO_MANY_FAILURES', 'ECONNREFUSED');
      expect(await job.run()).toMatchObject({ rows: 400, failed: 0 });
    }

    it.each([0, 126])('from row %i on, though some rows need no service', (from) =>
      checkOutage(from, (id) => id % 10 !== 0),
    );

    it('though process skips the rows that it has done', () =>
      checkOutage(126, (id, served) => !served.has(id)));
  });

  it('though a call from before it succeeds while it lasts', async () => {
    const job = await newJob(2000, { batchSize: 16, concurrency: 2, maxFailedRows: Infinity });
    const suspected = gate();
    const process = async (rows) => {
      const [id] = idsOf(rows);
      if (id === 16) await suspected;
      if (id === 48) suspected.open();
      if (id >= 32) throw new Error('402');
      return rows;
    };
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', '402');
    expect(await job.run()).toMatchObject({ rows: 2000, failed: 0 });
  });

  /** A service that is not asked about the rows that it has served. */
  const skipping = (isDown) => {
    const served = new Set();
    const serve = down(isDown);
    return async (rows) => {
      const fresh = rows.filter(({ id }) => !served.has(id));
      if (fresh.length > 0) await serve(fresh);
      fresh.forEach(({ id }) => served.add(id));
      return rows;
    };
  };

  it.each([
    ['the limit on running ahead', 32, 200],
    ['the limit on running ahead', 4, 200],
    ['the limit on running ahead', 1, 200],
    ['the end of the input', 32, 40],
  ])('if a call hangs until others reach %s, in batches of %i', async (_, batchSize, batches) => {
    const job = await newJob(batches * batchSize, { batchSize, concurrency: 4 });
    const lastCall = Math.min(batches, 1 + 16 * 4) - 1;
    const ranAhead = gate();
    const serve = skipping((call) => (call === lastCall - 1 && ranAhead.open(), call >= lastCall));
    const process = async (rows) => (rows[0].id === batchSize && (await ranAhead), serve(rows));
    await refused(job.run({ process, maxFailedRows: 1000 }), 'TOO_MANY_FAILURES', '503');
    expect(await job.run()).toMatchObject({ rows: batches * batchSize, failed: 0 });
  });

  it.each([5, 20, 45, 60])('if it pauses for %i calls, and process skips done rows', async (up) => {
    const job = await newJob(6000, { batchSize: 32, maxFailedRows: 1000 });
    const process = skipping((call) => call >= 20 && !(call >= 120 && call < 120 + up));
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', '503');
    expect(await job.run()).toMatchObject({ rows: 6000, failed: 0 });
  });

  it.each([32, 64])('though a run of %i rows needs no service', async (length) => {
    const job = await newJob(2000, { batchSize: 32, maxFailedRows: 1000 });
    const process = down((_, ids) => ids.some((id) => id < 32 || id >= 32 + length));
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', '503');
    expect(await job.run()).toMatchObject({ rows: 2000, failed: 0 });
  });

  it('if it takes the whole last batch, and then ends', async () => {
    const job = await newJob(32, { batchSize: 16, maxFailedRows: 16, retries: 0 });
    const process = down((call) => call >= 1 && call <= 31);
    expect(await job.run({ process })).toMatchObject({ rows: 32, failed: 0, finished: true });
  });

  it.each([
    Object.assign(new Error('Slow down'), { status: 429 }),
    Object.assign(new Error('Slow down'), { statusCode: 429 }),
    new Error('Rate limit reached for tokens'),
    'Too Many Requests',
  ])('if a rate limit refuses one row and lets others pass: %o', async (limit) => {
    const job = await newJob(40, { maxFailedRows: 1 });
    let refusals = Infinity;
    const process = (rows) =>
      idsOf(rows).includes(9) && refusals-- > 0 ? Promise.reject(limit) : rows;
    await refused(job.run({ process }), 'TOO_MANY_FAILURES', 'That is a rate limit');
    refusals = 30;
    expect(await job.run({ process })).toMatchObject({ rows: 40, failed: 0, finished: true });
  });

  it('if chance makes it fail a dozen times, while other rows succeed', async () => {
    const job = await newJob(3, { maxFailedRows: 1, batchSize: 1, retries: 0 });
    let misfortunes = 12;
    await job.run({ process: down((_, [id]) => id === 1 && misfortunes-- > 0) });
    expect([await job.ids(), await job.failures()]).toEqual([range(3), []]);
  });

  it('and a short one does not stop the job, though it outlasts the retries', async () => {
    const job = await newJob(3, { maxFailedRows: 1, batchSize: 1, retries: 1 });
    const process = down((call, [id]) => id === 1 || call === 3 || call === 4);
    expect(await job.run({ process })).toMatchObject({ rows: 2, failed: 1, finished: true });
    expect(job.calls.slice(0, 6).flat()).toEqual([0, 1, 1, 0, 0, 0]);
  });

  it('whenever it begins and ends, and at whatever beat it comes back', async () => {
    const outages = [
      ...range(14, 1).flatMap((length) =>
        [0, 1].map((at) => (call) => call >= at && call < at + length),
      ),
      ...range(6, 2).flatMap((period) =>
        range(period - 1, 1).map((up) => (call) => call % period >= up),
      ),
    ];
    let finished = 0;
    for (const [index, isDown] of outages.entries()) {
      const job = await newJob(12, { maxFailedRows: 12, retries: index % 3 });
      const result = await job.run({ process: down(isDown) }).catch((error) => error);
      if (result.finished) finished++;
      else expect(result.code).toBe('TOO_MANY_FAILURES');
      expect(await job.failures(), `outage ${index}`).toEqual([]);
      expect(await job.ids()).toEqual(range(result.finished ? 12 : (await job.ids()).length));
    }
    expect(finished).toBeGreaterThan(outages.length / 2);
  });
});
