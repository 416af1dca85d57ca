import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { catchWarnings } from '../checkpoint/stores.js';
import { simulate } from './clock.js';
import { httpError, newJob, range, refused, rejecting, sorted } from './jobs.js';

beforeEach(() => void catchWarnings());
afterEach(() => vi.useRealTimers());

const OPTIONS = { retryDelayMs: 500, maxFailedRows: Infinity, commitEveryMs: 1e9, batchSize: 32 };
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

describe('without isRowError', () => {
  it.each([
    ['maxFailedInARow', 400],
    ['may wait for a retry', 2200],
  ])('a fast job sets aside more bad rows than %s', async (_, count) => {
    const bad = range(count / 2).map((i) => 2 * i);
    const error = httpError(500);
    const times = [];
    const processRow = (row) => (times.push(Date.now()), row.id % 2 ? row : Promise.reject(error));
    const job = await newJob(count, { ...OPTIONS, batchSize: 100, processRow });
    const result = await simulate(job.run, 10);
    expect(result).toMatchObject({ rows: count / 2, failed: count / 2, finished: true });
    expect(sorted((await job.failures()).map(({ row }) => row.id))).toEqual(bad);
    expect(times.at(-1) - times[0]).toBeLessThan(60_000);
  });

  it('an outage near the end costs none of the rows whose calls it cut off', async () => {
    const job = await newJob(30, { ...OPTIONS, concurrency: 8 });
    let start;
    const processRow = async (row) => {
      start ??= Date.now();
      await wait(row.id < 4 ? 150 : 60);
      const ms = Date.now() - start;
      return ms > 100 && ms < 300_000 ? Promise.reject(httpError(503)) : row;
    };
    expect(await simulate(() => job.run({ processRow }))).toMatchObject({ rows: 30, failed: 0 });
  });

  it('a stop for maxFailedRows says what the last bad row will need', async () => {
    const job = await newJob(10, { processRow: rejecting(3), retryDelayMs: 500 });
    await refused(simulate(job.run), 'TOO_MANY_FAILURES', 'maxFailedRows', 'isRowError');
  });
});

it('a row that is always refused gets no advice that would not help', async () => {
  const job = await newJob(1, { processRow: () => Promise.reject(httpError(429)), ...OPTIONS });
  const error = await refused(simulate(job.run), 'NO_PROGRESS', 'rate limit');
  expect(error.message).not.toContain('isRowError return true');
});
