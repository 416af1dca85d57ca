import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readStatus } from '../../lib/jobs/status.js';
import { openStorage } from '../../lib/storage/index.js';
import { contents } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { isRowError, newJob, rejecting, stopAfter } from '../jobs/jobs.js';
import { dogear, GOLDEN } from './dogear.js';

describe('dogear status', () => {
  it('shows how far a job has come, and writes nothing', async () => {
    const checkpoint = await openStorage(join(newFolder(), 'checkpoint'));
    const options = { checkpoint, isRowError, maxFailedRows: 1, version: 'a\u001b[2J' };
    const job = await newJob(40, { ...options, processRow: rejecting(1) });
    const { rows } = await job.run(stopAfter(9));
    const before = await contents(checkpoint);
    const status = JSON.parse((await dogear('status', checkpoint.url, '--json')).stdout);
    expect(status).toMatchObject({ rows, failed: 1, finished: false, remaining: 39 - rows });
    expect(status.secondsLeft * status.rowsPerSecond).toBeCloseTo(39 - rows);
    expect(Date.parse(status.lastProgressAt)).toBeLessThanOrEqual(Date.now());
    expect(await contents(checkpoint)).toEqual(before);

    await job.run();
    const { stdout } = await dogear('status', checkpoint.url);
    expect(stdout).toMatch(/Finished +yes\n[^]*Rows +39\nFailed +1\n/);
    expect(stdout).not.toContain('\u001b');
  });

  it('reads a job of the first release', async () => {
    const url = new URL('../jobs/golden/version-1/by-id/checkpoint', import.meta.url);
    const status = await readStatus(await openStorage(url));
    expect(status).toMatchObject({ failed: 1, finished: false, lastProgressAt: null });
  });

  it("refuses checkpoints that are no job's", async () => {
    const { status, stderr } = await dogear('status', GOLDEN);
    expect([status, stderr]).toEqual([1, expect.stringContaining('WRONG_JOB')]);
  });
});
