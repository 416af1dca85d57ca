/** What a commit publishes, and what it holds back. */
import { describe, expect, it, vi } from 'vitest';
import { catchWarnings, flipBit, intercept, memory } from '../checkpoint/stores.js';
import { gate, HOUR, idsOf, isRowError, newJob, PATIENTLY, range, readRows } from './jobs.js';
import { refused, rejecting } from './jobs.js';
import { Table } from './sinks.js';

/** Takes no new file, so a commit is saved and stays unpublished. */
const refusing = (storage) =>
  intercept(storage, (method, _key, proceed) =>
    method.startsWith('put') ? Promise.reject(new TypeError('It is full.')) : proceed(),
  );

describe('a committed file whose staged copy is lost', () => {
  it.each([
    ['damaged', flipBit],
    ['missing', (storage, key) => storage.delete(key)],
  ])('stops the job until the user gives its rows up: %s', async (_, harm) => {
    catchWarnings();
    const job = await newJob(8, { commitEveryMs: HOUR });
    await expect(job.run({ output: refusing(job.output) })).rejects.toThrow();
    const [staged] = await job.checkpoint.list('staging/');
    await harm(job.checkpoint, staged);
    await refused(job.run(), 'DAMAGED_CHECKPOINT', `${staged}.lost`);
    await job.checkpoint.put(`${staged}.lost`, new Uint8Array());
    expect(await job.run()).toMatchObject({ finished: true });
    expect([await job.ids(), job.calls.flat()]).toEqual([[], range(8)]);
  });

  it('cannot be given up if it has ids, since their rows would be written again', async () => {
    const ledger = await memory();
    const job = await newJob(8, { idColumn: 'id', ledger, commitEveryMs: HOUR });
    await expect(job.run({ ledger: refusing(ledger) })).rejects.toThrow();
    const [staged] = await job.checkpoint.list('staging/');
    await job.checkpoint.delete(staged);
    await job.checkpoint.put(`${staged}.lost`, new Uint8Array());
    await refused(job.run(), 'DAMAGED_CHECKPOINT', staged);
    expect(await job.ids()).toEqual(range(8));
  });
});

it("offers a sink a commit's spare copy, if the first is damaged", async () => {
  const sink = new Table();
  const job = await newJob(8, { output: undefined, sink, retries: 0, commitEveryMs: HOUR });
  sink.before = () => Promise.reject(new TypeError('It is down.'));
  await refused(job.run(), 'SINK_FAILED');
  await flipBit(job.checkpoint, (await job.checkpoint.list('staging/'))[0]);
  sink.before = () => {};
  await job.run();
  expect([idsOf(sink.rows), job.calls.flat()]).toEqual([range(8), range(8)]);
});

it('keeps the record of a failed row that is still in the input, when it removes those gone', async () => {
  const last = gate();
  const job = await newJob(3, {
    ...{ output: undefined, sink: new Table(), idColumn: 'id', versionOf: () => 1 },
    ...{ isRowError, maxFailedRows: 1, commitEveryMs: 5 },
    processRow: async (row) => (row.id === 2 ? last : rejecting(0)(row)),
  });
  const records = () => readRows(job.checkpoint, 'failed/');
  const running = job.run();
  await vi.waitFor(async () => expect(await records()).toHaveLength(1), PATIENTLY);
  last.open();
  expect(await running).toMatchObject({ rows: 2, failed: 1 });
  expect(await records()).toHaveLength(1);
});

it('puts no id in the ledger before the results of its row are in the output', async () => {
  const job = await newJob(8, { idColumn: 'id', commitEveryMs: HOUR });
  // The first batch gives no results, so its ids are staged before any results are.
  const process = (rows) => rows.filter(({ id }) => id >= 4);
  await expect(job.run({ process, output: refusing(job.output) })).rejects.toThrow();
  expect(await job.ledger.list('')).toEqual([]);
});
