import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { SimulatedService } from '../../examples/label/service.js';
import { retryAfterMs } from '../../lib/jobs/failures/errors.js';
import { simulate } from './clock.js';
import { httpError, isRowError, newJob, range, sorted } from './jobs.js';

afterEach(() => vi.useRealTimers());

/** A job whose calls note when they began, in seconds from the first. */
async function timedJob(count, options, answer = (row) => row) {
  const times = [];
  let first;
  const call = async (row) => {
    const seconds = (Date.now() - (first ??= Date.now())) / 1000;
    times.push(seconds);
    return answer(row, seconds);
  };
  const work = options.ordered
    ? { process: async ([row]) => [await call(row)], batchSize: 1 }
    : { processRow: call, batchSize: 100 };
  const job = await newJob(count, { concurrency: 8, commitEveryMs: 1e9, ...work, ...options });
  return { ...job, times };
}

const mostWithin = (times, seconds) =>
  Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + seconds).length));

describe('rateLimit', () => {
  it.each([false, true])('spaces calls evenly, with ordered: %s', async (ordered) => {
    const job = await timedJob(100, { ordered, rateLimit: { requestsPerMinute: 600 } });
    await simulate(job.run);
    expect(mostWithin(job.times, 1)).toBeLessThanOrEqual(11);
    expect(job.times.at(-1)).toBeCloseTo(10, 0);
  });

  it('is shared by the ranks', async () => {
    const job = await timedJob(60, { rateLimit: { requestsPerMinute: 600 } });
    await simulate(() => Promise.all(job.runRanks(3)));
    expect(mostWithin(job.times, 2)).toBeLessThanOrEqual(20 + 3);
    expect(job.times.at(-1)).toBeLessThan(7);
  });

  it('weighs rows by their tokens, and gives one above the limit a minute of its own', async () => {
    const tokens = ({ id }) => [100, 200, 1e9, 100][id];
    const job = await timedJob(4, { rateLimit: { tokensPerMinute: 6000, tokens } });
    await simulate(job.run);
    expect(job.times.map(Math.round)).toEqual([0, 1, 3, 63]);
  });
});

describe('a rate limit of the service', () => {
  it.each([false, true])(
    'pauses all calls and spends no retry, with ordered: %s',
    async (ordered) => {
      const limited = (row, seconds) =>
        row.id >= 10 && seconds < 60
          ? Promise.reject(httpError(429, { 'Retry-After': '20' }))
          : row;
      const job = await timedJob(50, { ordered, retries: 0 }, limited);
      expect(await simulate(job.run)).toMatchObject({ rows: 50, finished: true });
      expect(job.times.filter((at) => at > 1 && at < 19)).toEqual([]);
      expect(job.times.length).toBeLessThan(50 + 3 * 16);
    },
  );

  it.each([
    ['says', { 'retry-after': '1' }],
    ['does not say', {}],
  ])('that %s how long to wait is found, and found again when it rises', async (_, headers) => {
    const perSecond = (seconds) => (seconds < 40 ? 10 : 40);
    const accepted = [];
    let [left, at] = [10, 0];
    const service = (row, seconds) => {
      left = Math.min(perSecond(seconds), left + (seconds - at) * perSecond(seconds));
      at = seconds;
      if (left < 1) throw httpError(429, headers);
      left--;
      accepted.push(seconds);
      return row;
    };
    const job = await timedJob(1400, { retries: 0 }, service);
    await simulate(job.run);
    const between = (from, to) => accepted.filter((time) => time >= from && time < to).length;
    expect(between(5, 40)).toBeGreaterThan(0.85 * 35 * 10);
    expect(between(50, 60)).toBeGreaterThan(0.85 * 10 * 40);
    expect(job.times.length).toBeLessThan(1.2 * 1400);
  });

  it.each([50, 600])('that refuses all for %i s leaves no crawl behind', async (blackout) => {
    let [left, at] = [10, 0];
    const service = (row, seconds) => {
      left = Math.min(10, left + 10 * (seconds - at));
      at = seconds;
      if (left < 1 || (seconds > 5 && seconds < 5 + blackout)) throw httpError(429);
      left--;
      return row;
    };
    const job = await timedJob(300, {}, service);
    await simulate(job.run);
    expect(job.times.at(-1) - blackout).toBeLessThan(300 / 10 + 45);
  });

  it('that strikes at random does not bring the job to a crawl', async () => {
    let calls = 0;
    const service = (row) =>
      ++calls % 20
        ? new Promise((end) => setTimeout(end, 200, row))
        : Promise.reject(httpError(429));
    const job = await timedJob(1500, {}, service);
    await simulate(job.run);
    expect(job.times.at(-1)).toBeLessThan((1.5 * 1500) / 40);
  });

  it.each([
    [{ 'Retry-After': '1.5' }, 1500],
    [new Headers({ 'retry-after': '9', 'retry-after-ms': '250' }), 250],
    [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:30 GMT' }, 30_000],
    [{ 'retry-after': '-1' }, undefined],
    [{ 'retry-after': 'soon' }, undefined],
    [null, undefined],
  ])('is read from the headers %o', (headers, ms) => {
    vi.useFakeTimers({ now: 0 });
    expect(retryAfterMs({ headers })).toBe(ms);
  });
});

describe('the errors of an SDK need no glue', () => {
  const request = (id) => ({ model: 'any', messages: [{ role: 'user', content: `${id}` }] });
  const SDKS = {
    openai(url) {
      const client = new OpenAI({ baseURL: url, apiKey: 'secret', maxRetries: 0 });
      return (id, signal) => client.chat.completions.create(request(id), { signal });
    },
    anthropic(url) {
      const client = new Anthropic({ baseURL: url, apiKey: 'secret', maxRetries: 0 });
      return (id, signal) => client.messages.create({ ...request(id), max_tokens: 1 }, { signal });
    },
  };

  it.concurrent.each(Object.keys(SDKS))('from %s', async (name) => {
    const paid = [];
    await using service = await SimulatedService.start({
      requestsPerMinute: 600,
      latencyMs: () => 1,
      isBad: (text) => text === '3',
      onAccepted: (text) => paid.push(Number(text)),
    });
    const call = SDKS[name](service.url);
    const processRow = async (row, { signal }) => (await call(row.id, signal), row);
    const job = await newJob(24, { processRow, isRowError, concurrency: 24, retries: 0 });
    expect(await job.run({ maxFailedRows: 1 })).toMatchObject({ rows: 23, failed: 1 });
    expect([sorted(paid), service.refusals > 0]).toEqual([range(24), true]);
    const failures = await job.failures();
    expect(failures).toMatchObject([{ row: { id: 3 }, error: { status: 400 } }]);
    expect(JSON.stringify(failures)).not.toMatch(/secret|headers/);
  });
});
