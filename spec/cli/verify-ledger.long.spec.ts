import { join } from 'node:path';
import { expect, it } from 'vitest';
import { openStorage } from '../../lib/storage/index.js';
import { flipBit } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { newJob, stopAfter } from '../jobs/jobs.js';
import { dogear } from './dogear.js';

/** A finished job whose ledger has two files. */
async function finish(places) {
  const job = await newJob(12, { idColumn: 'id', ...places });
  await job.run(stopAfter(4));
  await job.run();
}

it("verify reads a job's ledger, and names a file that is damaged or tells that one is gone", async () => {
  const checkpoint = newFolder();
  await finish({ checkpoint });
  const verify = async () => JSON.parse((await dogear('verify', checkpoint, '--json')).stdout);
  expect(await verify()).toMatchObject({ sound: true, ledger: { ids: 12 } });
  const storage = await openStorage(checkpoint);
  const [key] = await storage.list('ledger/');
  await flipBit(storage, key, 30);
  expect(await verify()).toMatchObject({ sound: false, problems: [expect.stringContaining(key)] });
  await storage.delete(key);
  expect(await verify()).toMatchObject({
    sound: false,
    problems: [expect.stringContaining('12 rows')],
  });
});

it('verify says that it did not see a ledger that is elsewhere, and reads it when told where', async () => {
  const [checkpoint, ledger] = [newFolder(), join(newFolder(), 'ids')];
  await finish({ checkpoint, ledger });
  expect(await dogear('verify', checkpoint)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('--ledger'),
  });
  await flipBit(await openStorage(ledger), (await (await openStorage(ledger)).list(''))[0], 30);
  expect(await dogear('verify', checkpoint, '--ledger', ledger)).toMatchObject({ status: 1 });
});
