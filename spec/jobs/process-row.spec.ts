import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { from } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { catchWarnings, contents, copyOf, flipBit } from '../checkpoint/stores.js';
import { failingOn, gate, HOUR, httpError, isRowError, newJob, PATIENTLY } from './jobs.js';
import { range, readRows, refused, rejecting, rowsOf, sorted, stopAfter } from './jobs.js';

const same = (row) => row;
const failedIds = async (job) => sorted((await job.failures()).map(({ row }) => row.id));
const callsOf = (job, id) => job.calls.filter(([called]) => called === id).length;

describe('processRow', () => {
  it('gives one result, none or several', async () => {
    const job = await newJob(4);
    const results = [{ id: 0 }, undefined, [{ id: 2 }, { id: 2 }], 'text'];
    const result = await job.run({ processRow: ({ id }) => results[id] });
    expect(result).toEqual({ rows: 4, failed: 0, skipped: 0, finished: true });
    expect(await job.results()).toEqual([{ id: 0 }, { id: 2 }, { id: 2 }, 'text']);
  });

  it.each([{}, { idColumn: 'id' }])(
    'publishes all rows past one that hangs, with %o',
    async (options) => {
      const job = await newJob(2000, {
        concurrency: 4,
        commitEveryMs: 100,
        batchSize: 32,
        ...options,
      });
      const hang = gate();
      let [running, most] = [0, 0];
      const processRow = async (row) => {
        most = Math.max(most, ++running);
        await (row.id === 3 ? hang : row.id < 20 && setTimeout(2));
        running--;
        return row;
      };
      await job.run({
        processRow,
        onProgress: ({ committed }) => committed === 1999 && hang.open(),
      });
      expect([sorted(await job.ids()), job.calls.length, most]).toEqual([range(2000), 2000, 4]);
    },
  );

  it('aborts a call that times out, tries it again, and drops its late result', async () => {
    const job = await newJob(3, { concurrency: 3, callTimeoutMs: 50 });
    const processRow = ({ id }, { signal, attempt }) =>
      id === 1 && attempt === 1
        ? new Promise((resolve) => signal.addEventListener('abort', () => resolve({ id: -1 })))
        : { id, attempt };
    await job.run({ processRow });
    expect((await job.results()).at(-1)).toEqual({ id: 1, attempt: 2 });
    expect(sorted(await job.ids())).toEqual(range(3));
  });

  it('repeats no finished call after a signal, which aborts no call', async () => {
    const job = await newJob(100, { concurrency: 8 });
    const stop = new AbortController();
    const processRow = async (row, { signal }) => {
      if (row.id === 2) throw httpError(500);
      if (row.id === 50) stop.abort();
      return setTimeout(2, row, { signal });
    };
    const result = await job.run({ processRow, signal: stop.signal, retryDelayMs: HOUR });
    expect(result).toEqual({ rows: 50, failed: 0, skipped: 0, finished: false });
    await job.run({ processRow: same });
    expect(sorted(job.calls.flat())).toEqual(sorted([2, ...range(100)]));
    expect(sorted(await job.ids())).toEqual(range(100));
  });

  it('leaves its open rows to a run in order, on other ranks', async () => {
    const dataset = () => rowsOf(range(200))().shuffle(16);
    const job = await newJob(0, { dataset, partitions: 4, batchSize: 16 });
    const stop = stopAfter(21);
    await Promise.all(
      job.runRanks(3, () => ({ processRow: (row) => setTimeout(1, row), ...stop })),
    );
    await Promise.all(job.runRanks(2, () => ({ batchSize: 3, ...stopAfter(30) })));
    await job.run({ processRow: same });
    expect([sorted(await job.ids()), sorted(job.calls.flat())]).toEqual([range(200), range(200)]);
  });
});

describe('process', () => {
  it('gets a second argument only with callTimeoutMs, which then ends a hung call', async () => {
    const seen = [];
    await (await newJob(4)).run({ process: (...all) => (seen.push(all.length), all[0]) });
    const job = await newJob(4, { callTimeoutMs: 20 });
    await job.run({ process: (rows, { attempt }) => (attempt === 1 ? gate() : rows) });
    expect([seen, await job.ids()]).toEqual([[1], range(4)]);
  });

  it.each([{}, { isRowError: () => true }])(
    'finds bad rows when unordered, with %o',
    async (options) => {
      const bad = [0, 1, 9, 61];
      const job = await newJob(64, {
        ordered: false,
        concurrency: 3,
        maxFailedRows: 4,
        ...options,
      });
      expect(await job.run({ process: failingOn(...bad) })).toMatchObject({ rows: 60, failed: 4 });
      expect(await failedIds(job)).toEqual(bad);
      expect(sorted(await job.ids())).toEqual(range(64).filter((id) => !bad.includes(id)));
    },
  );
});

describe('the log', () => {
  /** What a kill would leave of a job that has made no commit, and whose row 3 hangs. */
  async function ruin(options = {}, worldSize = 1) {
    const dataset = () => rowsOf(range(120))().shuffle(30);
    const shared = { dataset, partitions: 2, concurrency: 4, ...options };
    const job = await newJob(0, { ...shared, commitEveryMs: HOUR });
    const [hang, secondHalf] = [gate(), gate()];
    const processRow = async (row) => {
      await (row.id === 3 ? hang : job.calls.length > 60 && secondHalf);
      return { ...row, vector: new Float32Array([row.id]) };
    };
    const ranks = job.runRanks(worldSize, () => ({ processRow }));
    const records = () => job.checkpoint.list('staging/0000000001/log/');
    await vi.waitFor(async () => expect(await records()).not.toEqual([]), PATIENTLY);
    secondHalf.open();
    await vi.waitFor(() => expect(job.calls).toHaveLength(120), PATIENTLY);
    await setTimeout(500);
    const places = { checkpoint: await copyOf(job.checkpoint), output: await copyOf(job.output) };
    const keys = await records();
    hang.open();
    await Promise.all(ranks);
    const next = await newJob(0, { ...shared, ...places, processRow });
    const ids = async () => sorted((await readRows(places.output)).map(({ id }) => id));
    return { ...next, ...places, keys, ids };
  }

  it.concurrent.each([
    [{}, 1, 2],
    [{ format: 'parquet' }, 2, 1],
    [{ idColumn: 'id' }, 2, 2],
  ])(
    'keeps what was finished half a second before a kill, with %o',
    async (options, before, after) => {
      const job = await ruin(options, before);
      await Promise.all(job.runRanks(after));
      expect([job.calls, await job.ids()]).toEqual([[[3]], range(120)]);
      expect(await job.checkpoint.list('staging/')).toEqual([]);
    },
  );

  it.each([{}, { idColumn: 'id' }])(
    'costs calls, not rows, when damaged, with %o',
    async (options) => {
      const warnings = catchWarnings();
      const job = await ruin(options);
      await flipBit(job.checkpoint, job.keys[0]);
      await job.run();
      expect(await job.ids()).toEqual(range(120));
      expect(job.calls.length).toBeGreaterThan(1);
      expect(JSON.stringify(warnings)).toContain('LOG_DAMAGED');
    },
  );

  it('holds a job to its version before its first commit', async () => {
    const job = await ruin({ version: 'a' });
    await refused(job.run({ version: 'b' }), 'WRONG_JOB', 'version "a"', 'version "b"');
    await job.run();
    expect(job.calls).toEqual([[3]]);
  });
});

describe('a row is set aside', () => {
  it('at the cost of one call if isRowError says so, and good rows cost one each', async () => {
    const bad = [0, 7, 8, 99];
    const job = await newJob(100, { concurrency: 8, isRowError, maxFailedRows: 4 });
    expect(await job.run({ processRow: rejecting(...bad) })).toMatchObject({ rows: 96, failed: 4 });
    expect([await failedIds(job), sorted(job.calls.flat())]).toEqual([bad, range(100)]);
  });

  it.each([0, 30])('once its retries are spent, with pauses of %i ms', async (retryDelayMs) => {
    const job = await newJob(100, { concurrency: 4, retries: 2, retryDelayMs, maxFailedRows: 2 });
    await job.run({ processRow: (row) => setTimeout(1, row).then(rejecting(5, 97)) });
    expect([await failedIds(job), callsOf(job, 5), job.calls.length]).toEqual([[5, 97], 3, 104]);
  });

  it('if its result cannot be stored', async () => {
    const results = { 1: { score: NaN }, 2: [0.5, 0.25] };
    const processRow = (row) => results[row.id] ?? row;
    const job = await newJob(5, { processRow });
    await refused(job.run(), 'INVALID_RESULT', 'NaN');
    expect(await job.run({ maxFailedRows: 2 })).toMatchObject({ rows: 3, failed: 2 });
    const [, { error }] = await job.failures();
    expect(error).toMatchObject({
      code: 'INVALID_RESULT',
      message: expect.stringMatching(/objects/),
    });
  });

  it('only within maxFailedRows, and the stop repeats no finished call', async () => {
    const job = await newJob(40, { isRowError, processRow: rejecting(3, 20), concurrency: 4 });
    const error = await refused(
      job.run({ maxFailedRows: 1 }),
      'TOO_MANY_FAILURES',
      'maxFailedRows',
    );
    expect(error.cause.status).toBe(400);
    await job.run({ maxFailedRows: 2 });
    expect(sorted(job.calls.flat())).toEqual(sorted([20, ...range(40)]));
  });

  it("with its error's plain fields, and nothing from its headers", async () => {
    const error = Object.assign(httpError(400, new Headers({ 'set-cookie': 'secret' })), {
      type: 'invalid_request_error',
      config: { headers: { authorization: 'secret' } },
      apiKey: 'secret',
    });
    const job = await newJob(2, { isRowError, maxFailedRows: 1 });
    await job.run({ processRow: (row) => (row.id ? row : Promise.reject(error)) });
    const plain = { name: 'Error', message: 'Status 400', status: 400, type: error.type };
    expect(await job.failures()).toEqual([{ row: { id: 0 }, error: plain }]);
  });

  it.each([{ ordered: true }, { ordered: false }])(
    'though its error speaks of a rate limit, with %o',
    async (options) => {
      const error = Object.assign(httpError(400), { message: 'Cannot label "rate limit"' });
      const job = await newJob(40, { batchSize: 1, maxFailedRows: 1, ...options });
      await job.run({ process: (rows) => (rows[0].id === 9 ? Promise.reject(error) : rows) });
      expect(await failedIds(job)).toEqual([9]);
    },
  );
});

describe('no row is blamed', () => {
  it.each([1, 16])('when an account is blocked, with concurrency %i', async (concurrency) => {
    const job = await newJob(500, { concurrency, isRowError, maxFailedRows: Infinity });
    const processRow = (row) => setTimeout(row.id % 3, row).then(rejecting(...range(400, 100)));
    await refused(job.run({ processRow }), 'TOO_MANY_FAILURES', 'maxFailedInARow', 'Status 400');
    expect(job.calls.length).toBeLessThanOrEqual(100 + 50 + concurrency);
    expect(await job.run({ processRow: same })).toMatchObject({ rows: 500, failed: 0 });
    expect(sorted(await job.ids())).toEqual(range(500));
  });

  it('unless maxFailedInARow allows for so many', async () => {
    const job = await newJob(100, { isRowError, maxFailedRows: 60, maxFailedInARow: 61 });
    expect(await job.run({ processRow: rejecting(...range(60, 20)) })).toMatchObject({
      failed: 60,
    });
  });

  it.each([30, 96])('in an outage from row %i on that outlasts the retries', async (first) => {
    const job = await newJob(100, { concurrency: 8, retries: 1, maxFailedRows: Infinity });
    let failures = 40;
    const processRow = async (row) =>
      job.calls.length > first && failures-- > 0 ? Promise.reject(httpError(503)) : row;
    expect(await job.run({ processRow })).toMatchObject({ rows: 100, failed: 0 });
  });

  it.each([503, 429])('when status %i outlasts stallTimeoutMs', async (status) => {
    const job = await newJob(20, { stallTimeoutMs: 100, maxFailedRows: Infinity });
    const error = httpError(status, status === 429 ? { 'Retry-After': '3600' } : {});
    const processRow = async (row) => (row.id < 10 ? row : Promise.reject(error));
    const stop = await refused(job.run({ processRow }), 'NO_PROGRESS', 'stallTimeoutMs');
    expect([stop.cause, await job.ids(), await job.failures()]).toEqual([error, range(10), []]);
  });
});

describe('a finished job keeps no input row outside failed/', () => {
  it.each([{}, { idColumn: 'id' }, { ordered: false }])('with %o', async (options) => {
    const dataset = () => from(range(60).map((id) => ({ id, text: 'private' }))).shuffle(8);
    const process = (rows) =>
      setTimeout(
        3,
        rows.map(({ id }) => ({ id })),
      );
    const job = await newJob(0, { dataset, process, commitEveryMs: 5, ...options });
    const holdsARow = async () =>
      [...(await contents(job.checkpoint))].some(([, bytes]) =>
        Buffer.from(bytes).includes('private'),
      );
    await job.run(stopAfter(20));
    expect(await holdsARow()).toBe(!options.idColumn);
    await job.run();
    expect(await holdsARow()).toBe(false);
  });

  it('and judges a bad row by an earlier good one only while the input has it', async () => {
    const job = await newJob(1, { idColumn: 'id', maxFailedRows: 1, process: failingOn(1) });
    await job.run();
    await refused(job.run({ dataset: rowsOf([1]) }), 'TOO_MANY_FAILURES', 'No row has succeeded');
    expect(callsOf(job, 0)).toBe(1);
    expect(await job.run({ dataset: rowsOf([0, 1]) })).toMatchObject({ rows: 1, failed: 1 });
  });
});

describe('before any call is paid for, runJob refuses', () => {
  it.each([
    [{ process: same }, 'found both'],
    [{ ordered: true }, 'never ordered'],
    [{ version: 3 }, 'version'],
    [{ rateLimit: 60 }, 'an object of options'],
    [{ rateLimit: { requestsPerSecond: 1 } }, 'no option "requestsPerSecond"'],
    [{ rateLimit: { requestsPerMinute: 0 } }, 'above 0'],
    [{ rateLimit: { tokensPerMinute: 1 } }, 'only with rateLimit.tokens'],
    ...[NaN, Infinity, -1, '3', undefined].map((count) => [
      { rateLimit: { tokensPerMinute: 1e9, tokens: ({ id }) => (id === 2 ? count : 1) } },
      'rateLimit.tokens',
    ]),
  ])('%o', async (options, phrase) => {
    const processRow = vi.fn();
    const job = { dataset: rowsOf(range(4)), checkpoint: 'memory:', processRow, progress: false };
    await refused(runJob({ ...job, ...options }), 'INVALID_ARGUMENT', phrase);
    expect(processRow).not.toHaveBeenCalled();
  });

  it.each(['prompt-2', undefined])(
    'the version %s of a job that began with another',
    async (version) => {
      const job = await newJob(12, { processRow: same, version: 'prompt-1' });
      await job.run(stopAfter(4));
      await refused(job.run({ version }), 'WRONG_JOB', 'version "prompt-1"');
      await job.run();
      expect(job.calls.flat()).toEqual(range(12));
    },
  );
});
