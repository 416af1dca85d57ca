import { describe, expect, it } from 'vitest';
import { from } from '../../lib/data/index.js';
import { catchWarnings, contents, memory } from '../checkpoint/stores.js';
import { crashInsideRetry } from './crashes.js';
import { failingOn, isRowError, newJob, range, refused, rejecting, rowsOf } from './jobs.js';
import { sorted, stopAfter } from './jobs.js';

const MODES = [{}, { ordered: false }, { idColumn: 'id' }, { idColumn: 'id', ordered: false }];
const failedIds = async (job) => sorted((await job.failures()).map(({ row }) => row.id));

describe('retryFailed', () => {
  it.each(MODES)('leaves in failed/ only the rows that still fail, with %o', async (mode) => {
    const job = await newJob(40, { maxFailedRows: 5, retries: 0, ...mode });
    await job.run({ process: failingOn(1, 2, 11, 20, 30) });
    const parts = [...(await contents(job.output))].filter(([key]) => key.startsWith('part-'));
    job.calls.length = 0;
    const options = { retryFailed: true, process: failingOn(2, 20) };
    const [result] = await Promise.all(job.runRanks(2, () => options));
    expect(result).toEqual({ rows: 38, failed: 2, skipped: 0, finished: true });
    expect(sorted(new Set(job.calls.flat()))).toEqual([1, 2, 11, 20, 30]);
    expect(await failedIds(job)).toEqual([2, 20]);

    await job.run({ retryFailed: true, batchSize: 1, ...stopAfter(39) });
    expect(await job.failures()).toHaveLength(1);
    expect(await job.run({ retryFailed: true })).toMatchObject({ rows: 40, failed: 0 });
    expect([sorted(await job.ids()), await job.output.list('failed/')]).toEqual([range(40), []]);
    for (const [key, bytes] of parts) expect(await job.output.get(key)).toEqual(bytes);
  });

  it.each([MODES[0], MODES[3]])('resumes after every write, with %o', async (mode) => {
    catchWarnings();
    await crashInsideRetry(await memory(), mode, async (files) => {
      const ruin = await memory();
      for (const [key, bytes] of files) await ruin.put(key, bytes);
      return ruin;
    });
  });

  it('gives the row exactly as it was, whatever JSON makes of it', async () => {
    const row = {
      ...{ id: 0, big: 2n ** 60n, at: new Date(5), zero: -0, none: undefined, $dogear: 'own' },
      ...{ bytes: Buffer.from('a'), vector: new Float32Array([0.1]), map: new Map([[1, NaN]]) },
    };
    const job = await newJob(0, { dataset: () => [row].values(), isRowError, maxFailedRows: 1 });
    await job.run({ processRow: rejecting(0) });
    const seen = [];
    await job.run({ retryFailed: true, processRow: (again) => void seen.push(again) });
    expect(seen).toStrictEqual([row]);
  });

  it('takes the row from the input with idColumn, and keeps the record of one that is gone', async () => {
    const id = 2n ** 60n + 1n;
    const job = await newJob(0, { idColumn: 'id', isRowError, maxFailedRows: 2 });
    await job.run({ dataset: rowsOf([id, 7]), processRow: rejecting(id, 7) });
    const dataset = () => from([{ id, text: 'mended' }]);
    await job.run({ dataset, retryFailed: true, processRow: ({ text }) => ({ text }) });
    expect([await job.results(), await failedIds(job)]).toEqual([[{ text: 'mended' }], [7]]);
  });

  it('does not count rows that fail again toward maxFailedInARow', async () => {
    const bad = range(60).map((i) => 2 * i);
    const job = await newJob(120, { isRowError, maxFailedRows: 60, processRow: rejecting(...bad) });
    await job.run();
    expect(await job.run({ retryFailed: true })).toMatchObject({ failed: 60, finished: true });
    expect([await failedIds(job), job.calls.length]).toEqual([bad, 180]);
  });

  it('refuses records that are broken or doubled, and warns of ones that are gone', async () => {
    const warnings = catchWarnings();
    const job = await newJob(4, { isRowError, maxFailedRows: 1, processRow: rejecting(1) });
    await job.run();
    const [[key, record]] = [...(await contents(job.output))].filter(([key]) =>
      key.startsWith('f'),
    );
    const retry = () => job.run({ retryFailed: true, processRow: (row) => row });
    await job.output.put(key, Buffer.from('{"row":\n'));
    await refused(retry(), 'BROKEN_ROW', 'line 1', key);
    await job.output.put(key, Buffer.concat([record, record]));
    await refused(retry(), 'OUTPUT_EXISTS', 'has 2');
    await job.output.delete(key);
    expect(await retry()).toMatchObject({ rows: 3, failed: 1 });
    expect(JSON.stringify(warnings)).toContain('Only those are retried');
  });
});
