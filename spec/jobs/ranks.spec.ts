import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { from } from '../../lib/data/index.js';
import { catchWarnings, intercept } from '../checkpoint/stores.js';
import { failingOn, gate, newJob, PATIENTLY, range, refused, rowsOf, sorted } from './jobs.js';
import { HOUR, stopAfter } from './jobs.js';

const slowly = async (rows) => (await setTimeout(2), rows);
const endless = () => from(range(10).map((id) => ({ id }))).repeat();

describe('the ranks of a job', () => {
  it('keep committing when some have finished, each by its own clock', async () => {
    const uneven = () => rowsOf(range(120))().filter(({ id }) => id % 3 === 1 || id === 0);
    const job = await newJob(0, { dataset: uneven });
    const last = gate();
    const process = async (rows) => (rows.at(-1).id === 118 && (await last), slowly(rows));
    const ranks = job.runRanks(3, (rank) => ({ process, commitEveryMs: [HOUR, 5, 50][rank] }));
    await vi.waitFor(async () => expect(await job.ids()).toHaveLength(37), PATIENTLY);
    last.open();
    const result = { rows: 41, failed: 0, skipped: 0, finished: true };
    expect(await Promise.all(ranks)).toEqual([result, result, result]);
    expect(sorted(await job.ids())).toEqual([0, ...range(40).map((i) => 3 * i + 1)]);
    expect(await job.checkpoint.list('staging/')).toEqual([]);
  });

  it.each([
    ['six partitions', { partitions: 6 }],
    ['the default partitions', {}],
    ['ids', { idColumn: 'id' }],
  ])('may change in number between runs, with %s', async (_, options) => {
    const warnings = catchWarnings();
    const dataset = () => rowsOf(range(900))().shuffle(20);
    const job = await newJob(0, { dataset, process: slowly, commitEveryMs: 10, ...options });
    let rows = 0;
    for (const worldSize of [2, 3, 1]) {
      const stop = stopAfter(rows + 20);
      const ranks = job.runRanks(worldSize, () => ({ ...stop, batchSize: worldSize + 2 }));
      const [result] = await Promise.all(ranks);
      expect(result.finished).toBe(false);
      rows = result.rows;
    }
    await Promise.all(job.runRanks(3, () => ({ batchSize: 100 })));
    expect([sorted(await job.ids()), sorted(job.calls.flat())]).toEqual([range(900), range(900)]);
    const isWarned = JSON.stringify(warnings).includes('rank 2 stays idle');
    expect(isWarned).toBe(Object.keys(options).length === 0);
  });

  it('all stop when one gets a signal, long before the next commit is due', async () => {
    const job = await newJob(0, { dataset: endless, process: slowly, commitEveryMs: HOUR });
    const results = await Promise.all(job.runRanks(2, (rank) => (rank === 1 ? stopAfter(8) : {})));
    const result = { rows: job.calls.flat().length, failed: 0, skipped: 0, finished: false };
    expect(results).toEqual([result, result]);
    expect(await job.ids()).toHaveLength(result.rows);
  });

  it('all fail when one does, and commit what they have', async () => {
    const job = await newJob(0, { dataset: endless, process: slowly, commitEveryMs: 10 });
    const ranks = job.runRanks(2, (rank) => (rank === 1 ? { process: failingOn(9) } : {}));
    await Promise.allSettled(ranks);
    await refused(ranks[0], 'TOO_MANY_FAILURES', 'failed on rank 1', 'Row 9 is bad');
    await refused(ranks[1], 'TOO_MANY_FAILURES', 'Row 9 is bad');
    expect((await job.ids()).filter((id) => id % 2)).toEqual([1, 3, 5, 7]);
  });

  it('hear of one that cannot publish, and do not wait for it', async () => {
    const job = await newJob(0, { dataset: endless, process: slowly, commitEveryMs: 10 });
    const output = intercept(job.output, (method, _key, proceed) =>
      method === 'putIfAbsent' ? Promise.reject(new TypeError('secret')) : proceed(),
    );
    const ranks = job.runRanks(2, (rank) => (rank === 1 ? { output } : {}));
    await Promise.allSettled(ranks);
    const error = await refused(ranks[0], 'RANK_FAILED', 'rank 1');
    expect(error.message).not.toContain('secret');
  });

  it('share one budget of failed rows', async () => {
    const job = await newJob(16, {
      maxFailedRows: 1,
      commitEveryMs: HOUR,
      process: failingOn(4, 5),
    });
    const ranks = job.runRanks(2);
    await Promise.allSettled(ranks);
    for (const rank of ranks) await refused(rank, 'TOO_MANY_FAILURES', '2 rows have failed');
    expect(await job.failures()).toEqual([]);
  });

  it('refuse an id that two of them read', async () => {
    const job = await newJob(0, { dataset: rowsOf([1, 2, 3, 4, 5, 1]), idColumn: 'id' });
    const ranks = job.runRanks(2, () => ({ commitEveryMs: HOUR }));
    await Promise.allSettled(ranks);
    for (const rank of ranks) await refused(rank, 'DUPLICATE_ID', 'found 1 twice');
    expect(await job.ids()).toEqual([]);
  });

  it('refuse such an id each time, also once the ledger has it', async () => {
    const job = await newJob(4, { idColumn: 'id', commitEveryMs: HOUR });
    await job.run();
    const reading = (ids) => job.runRanks(2, () => ({ dataset: rowsOf(ids) }));
    const ranks = reading([1, 2, 3, 4, 5, 1]);
    await Promise.allSettled(ranks);
    for (const rank of ranks) await refused(rank, 'DUPLICATE_ID', 'found 1 twice');
    await Promise.all(reading([1, 2, 3, 4, 5]));
    expect(sorted(await job.ids())).toEqual(range(6));
    expect(await job.checkpoint.list('staging/')).toEqual([]);
  });

  it('agree on the columns of Parquet files, or publish none', async () => {
    const job = await newJob(8, { format: 'parquet', commitEveryMs: HOUR });
    const giving = (rows) => (rank) => ({ process: () => [rows[rank]] });
    const ranks = job.runRanks(2, giving([{ a: 1 }, { a: 'one' }]));
    await Promise.allSettled(ranks);
    for (const rank of ranks) await refused(rank, 'INVALID_RESULT', 'a: float64', 'a: string');
    expect(await job.output.list('')).toEqual([]);
    await Promise.all(
      job.runRanks(
        2,
        giving([
          { a: 1, b: 2 },
          { b: 3, a: 4 },
        ]),
      ),
    );
    const [first, second] = await job.results();
    expect([Object.keys(second), second]).toEqual([Object.keys(first), { a: 4, b: 3 }]);
  });

  it('read no more at a commit for being many', async () => {
    const mostRead = async (worldSize) => {
      const job = await newJob(4 * worldSize, { commitEveryMs: HOUR });
      let most = 0;
      const checkpoint = intercept(job.checkpoint, async (method, key, proceed) => {
        const reply = await proceed();
        const isCommit = job.calls.length > 0 && method === 'get';
        if (isCommit) most = Math.max(most, reply?.length ?? 0);
        return reply;
      });
      await Promise.all(job.runRanks(worldSize, (rank) => (rank === 1 ? { checkpoint } : {})));
      return most;
    };
    expect(await mostRead(16)).toBeLessThan(1.2 * (await mostRead(2)));
  });

  it('name one that does not come', async () => {
    const job = await newJob(8, { rankTimeoutMs: 20 });
    await refused(job.run({ rank: 0, worldSize: 2 }), 'MISSING_RANKS', 'rank 1');
    const waiting = job.run({
      rank: 0,
      worldSize: 2,
      rankTimeoutMs: HOUR,
      signal: AbortSignal.timeout(20),
    });
    expect(await waiting).toMatchObject({ rows: 0, finished: false });
  });
});
