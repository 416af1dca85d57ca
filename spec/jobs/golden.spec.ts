import { cpSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { RowLedger } from '../../lib/jobs/index.js';
import { openStorage } from '../../lib/storage/index.js';
import { newFolder } from '../folders.js';
import { expectResumable } from './crashes.js';
import { rowsOf, range, sorted } from './jobs.js';

async function copyOf(name) {
  const folder = newFolder();
  cpSync(new URL(`golden/version-1/${name}`, import.meta.url), folder, { recursive: true });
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
});
