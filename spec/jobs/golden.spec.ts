import { cpSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { from } from '../../lib/data/index.js';
import { RowLedger } from '../../lib/jobs/index.js';
import { openStorage } from '../../lib/storage/index.js';
import { newFolder } from '../folders.js';
import { expectResumable, placesIn } from './crashes.js';
import { idsOf, newJob, range, readRows, refused, rowsOf, sorted } from './jobs.js';
import { Table } from './sinks.js';

async function copyOf(name, version = 1) {
  const folder = newFolder();
  cpSync(new URL(`golden/version-${version}/${name}`, import.meta.url), folder, {
    recursive: true,
  });
  return openStorage(folder);
}

/** Each was cut off in its second commit, with a file that is named and not yet published. */
describe('the jobs that version 1 began', () => {
  it('go on by position, from two ranks and a shuffle buffer', async () => {
    const dataset = () => rowsOf(range(60))().shuffle(6);
    await expectResumable(await copyOf('by-position'), 60, { dataset, bad: [5] });
  });

  it('go on by ids, with the columns of their Parquet files', async () => {
    const root = await copyOf('by-id');
    const ledger = await RowLedger.open(`${root.url}/checkpoint/ledger`, { idColumn: 'id' });
    expect(sorted(await ledger.ids())).toEqual(range(16));
    await expectResumable(root, 60, { idColumn: 'id', format: 'parquet', bad: [5] });
  });

  it('retry their failed rows only with ids, since those have no exact copy', async () => {
    const byPosition = await newJob(60, placesIn(await copyOf('by-position')));
    await refused(byPosition.run({ retryFailed: true }), 'WRONG_JOB', 'exact copies');
    const options = { idColumn: 'id', format: 'parquet', retryFailed: true };
    await expectResumable(await copyOf('by-id'), 60, options);
  });
});

describe('the jobs that version 2 began', () => {
  it('go on from the logs of two ranks that were killed 20 calls after a commit', async () => {
    const places = placesIn(await copyOf('by-row', 2));
    const published = await readRows(places.output);
    const job = await newJob(0, { dataset: () => rowsOf(range(60))().shuffle(6), ...places });
    await job.run({ processRow: (row) => row, retryFailed: true, maxFailedRows: 1 });
    expect(sorted(idsOf(await readRows(places.output)))).toEqual(range(60));
    expect(job.calls).toHaveLength(60 - published.length - 20);
  });

  it("go on with a sink's pending commit, and the versions of their rows", async () => {
    const sink = new Table();
    const rows = [
      { id: 'a', text: 'one' },
      { id: 'b', text: 'deux' },
    ];
    const job = await newJob(0, { checkpoint: await copyOf('sink', 2), output: undefined, sink });
    const options = { idColumn: 'id', versionOf: ({ text }) => text, version: '1' };
    await job.run({ dataset: () => from(rows), ...options });
    expect([job.calls, ...sink.offered.values()]).toEqual([
      [],
      { results: [rows[1]], stale: ['b'] },
      { results: [], stale: ['c'] },
    ]);
  });
});
