/** What a run makes of the logs that a killed one has left. */
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { from } from '../../lib/data/index.js';
import { findRecord } from '../../lib/storage/record.js';
import { catchWarnings, copyOf, flipBit } from '../checkpoint/stores.js';
import { gate, HOUR, idsOf, isRowError, newJob, range, refused } from './jobs.js';
import { rejecting, rowsOf, sorted } from './jobs.js';
import { Table } from './sinks.js';

const same = (row) => row;
const failedIds = async (job) => sorted((await job.failures()).map(({ row }) => row.id));
const recordsOf = async ({ checkpoint }) =>
  (await checkpoint.list('staging/')).filter((key) => key.includes('/log/'));

/** A job that commits only at the end of a run. */
async function loggingJob(options) {
  const settings = {
    processRow: same,
    isRowError,
    commitEveryMs: HOUR,
    concurrency: 4,
    ...options,
  };
  const job = await newJob(0, settings);

  /** The rows that the records other than `earlier` hold. */
  async function countLogged(earlier) {
    let count = 0;
    for (const key of await recordsOf(job)) {
      const record = earlier.includes(key) ? undefined : await findRecord(job.checkpoint, key);
      for (const { passed, failed } of record?.finished ?? []) count += passed + failed;
    }
    return count;
  }

  /**
   * Leaves the job as a kill would once so many rows are logged, and gives their ids. Those in
   * `hangOn` are not among them. Each call waits for the log, so that this has many records.
   */
  async function killAfter(count, { hangOn = [], answer = same, worldSize = 1, ...changes } = {}) {
    const [earlier, done, end, stop] = [await recordsOf(job), [], gate(), new AbortController()];
    const untilLogged = async (rows) => {
      while (!stop.signal.aborted && (await countLogged(earlier)) < rows) await setTimeout(10);
    };
    let passed = 0;
    const processRow = async (row) => {
      if (hangOn.includes(row.id) || done.length === count) return end;
      done.push(row.id);
      await untilLogged(passed);
      const result = await setTimeout(1, row).then(answer);
      passed++;
      return result;
    };
    const sink = settings.sink && {
      write: (all) => stop.signal.aborted || settings.sink.write(all),
    };
    const ranks = job.runRanks(worldSize, () => ({
      processRow,
      sink,
      signal: stop.signal,
      ...changes,
    }));
    const ruin = await Promise.race([untilLogged(count), ...ranks])
      .then(() => Promise.all([job.checkpoint, job.output].map(copyOf)))
      .finally(() => (stop.abort(), end.open()));
    await Promise.allSettled(ranks);
    for (const [index, storage] of [job.checkpoint, job.output].entries()) {
      for (const key of await storage.list('')) await storage.delete(key);
      for (const key of await ruin[index].list(''))
        await storage.put(key, await ruin[index].get(key));
    }
    job.calls.length = 0;
    return done;
  }
  return { ...job, killAfter };
}

describe('a killed run leaves', () => {
  it('its place behind a shuffle buffer, also to a run that is killed in turn', async () => {
    const rows = range(40).map((id) => ({ id, text: `${id} `.repeat(200) }));
    const job = await loggingJob({ dataset: () => from(rows).shuffle(12), partitions: 2 });
    const first = await job.killAfter(14, { hangOn: [3, 12] });
    const second = await job.killAfter(14, { hangOn: [12] });
    await job.run();
    expect(sorted([...first, ...second, ...job.calls.flat()])).toEqual(range(40));
    expect((await job.results()).sort((a, b) => a.id - b.id)).toEqual(rows);
  });

  it.each([{}, { idColumn: 'id' }])(
    'the rows that failed or were mended, with %o',
    async (mode) => {
      const job = await loggingJob({ dataset: rowsOf(range(12)), maxFailedRows: 5, ...mode });
      await job.killAfter(11, { answer: rejecting(0, 1, 4, 7, 8), hangOn: [10] });
      expect(await job.run()).toMatchObject({ rows: 7, failed: 5 });
      expect([job.calls, await failedIds(job)]).toEqual([[[10]], [0, 1, 4, 7, 8]]);

      await job.killAfter(4, { retryFailed: true, answer: rejecting(4), hangOn: [8] });
      expect(await job.run()).toMatchObject({ rows: 10, failed: 2 });
      expect([job.calls, await failedIds(job)]).toEqual([[], [4, 8]]);
      expect(sorted(await job.ids())).toEqual([0, 1, 2, 3, 5, 6, 7, 9, 10, 11]);
    },
  );

  it('the versions of new and changed rows, on two ranks', async () => {
    const sink = new Table();
    const input = (count, text) => () => from(range(count).map((id) => ({ id, text })));
    const job = await loggingJob({
      ...{ output: undefined, sink, dataset: input(10, 'new') },
      ...{ idColumn: 'id', versionOf: ({ text }) => text },
    });
    await job.run({ dataset: input(6, 'old') });
    await job.killAfter(8, { worldSize: 2, hangOn: [2, 3] });
    expect(await job.run()).toMatchObject({ rows: 10 });
    expect(sorted(job.calls.flat())).toEqual([2, 3]);
    expect(sink.lines).toEqual(range(10).map((id) => `${id}:new`));
  });

  it('the columns that its Parquet results had', async () => {
    const job = await loggingJob({ dataset: rowsOf(range(4)), format: 'parquet' });
    await job.killAfter(3);
    await refused(job.run({ processRow: () => ({ id: 'three' }) }), 'INVALID_RESULT');
  });

  it('no more failed rows than maxFailedRows allows all ranks together', async () => {
    const job = await loggingJob({ dataset: rowsOf(range(8)), maxFailedRows: 1 });
    await job.killAfter(6, { worldSize: 2, answer: rejecting(2, 3), hangOn: [6, 7] });
    await refused(job.run(), 'TOO_MANY_FAILURES');
    expect(await job.failures()).toEqual([]);
  });
});

describe('every row is published once, though', () => {
  it.each([
    ['missing', undefined],
    ['damaged', undefined],
    ['missing', 'id'],
    ['damaged', 'id'],
  ])('a record in the middle of a log is %s, with idColumn %s', async (harm, idColumn) => {
    catchWarnings();
    const job = await loggingJob({ dataset: rowsOf(range(6)), idColumn, concurrency: 1 });
    await job.killAfter(5);
    const key = (await recordsOf(job)).at(-3);
    await (harm === 'missing' ? job.checkpoint.delete(key) : flipBit(job.checkpoint, key));
    expect(await job.run()).toMatchObject({ rows: 6 });
    expect(sorted(await job.ids())).toEqual(range(6));
    expect(job.calls.length).toBeLessThanOrEqual(idColumn ? 2 : 4);
  });

  it.each([
    ['two ranks have logged one id', {}, [0, 0, 2, 3]],
    ['two ranks have logged a version of one id', { versionOf: () => 1 }, [0, 0, 2, 3]],
    ['one rank has logged ids as numbers and another as text', {}, [0, '1', 2, '3']],
  ])('%s', async (_, options, ids) => {
    catchWarnings();
    const sink = new Table();
    const job = await loggingJob({ output: undefined, sink, idColumn: 'id', ...options });
    await job.killAfter(2, { dataset: rowsOf(ids), worldSize: 2, hangOn: ids.slice(2) });
    expect(await job.run({ dataset: rowsOf(range(4)) })).toMatchObject({ rows: 4 });
    expect(sorted(idsOf(sink.rows))).toEqual(range(4));
  });

  it('two ranks have logged Parquet results whose columns disagree', async () => {
    catchWarnings();
    const job = await loggingJob({ dataset: rowsOf(range(4)), format: 'parquet' });
    const answer = ({ id }) => ({ id: id === 1 ? 'one' : id });
    await job.killAfter(2, { worldSize: 2, answer, hangOn: [2, 3] });
    expect(await job.run()).toMatchObject({ rows: 4 });
    expect(sorted(await job.ids())).toEqual(range(4));
  });
});
