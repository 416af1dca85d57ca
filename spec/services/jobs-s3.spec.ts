import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { folderOf } from '../../lib/jobs/places.js';
import { openStorage } from '../../lib/storage/index.js';
import { catchWarnings, contents, flipBit } from '../checkpoint/stores.js';
import { atEveryWrite, expectResumable, killAndResume, pauseAndWake } from '../jobs/crashes.js';
import { BY_ROW, crashInsideRetry, placesIn } from '../jobs/crashes.js';
import { newJob, range, readRows, refused, rowsOf, sorted, stopAfter } from '../jobs/jobs.js';
import { startMinio } from './minio.js';

let minio, url;
beforeAll(async () => void (minio = await startMinio()), 60_000);
beforeEach(async () => void (url = `s3://${await minio.createBucket()}/job`));
afterAll(() => minio?.stop());

async function copyTo(storage, files) {
  await Promise.all([...files].map(([key, bytes]) => storage.put(key, bytes)));
  return storage;
}

describe('a job on MinIO', { timeout: 300_000 }, () => {
  it.each([{}, { idColumn: 'id', format: 'parquet' }])('survives SIGKILLs, with %o', (options) => {
    const runs = [1, 3, 2].map((worldSize, run) => ({ worldSize, delay: 70 * run }));
    return killAndResume(url, runs, options);
  });

  it.each([{}, { idColumn: 'id', format: 'parquet' }])(
    'survives them by row, with %o',
    (options) => {
      const pace = { ...BY_ROW, commitEveryMs: 2000, delay: 1500 };
      const runs = [1, 3, 2].map((worldSize) => ({ worldSize, ...pace }));
      return killAndResume(url, runs, options);
    },
  );

  it.each([{}, BY_ROW])('is fenced if it wakes after another copy has run, with %o', (own) =>
    pauseAndWake(url, {}, own),
  );

  it('resumes after every write inside retryFailed', async () => {
    const ruins = await openStorage(url);
    let count = 0;
    const newRuin = async (files) => copyTo(folderOf(ruins, `${count++}/`), files);
    await crashInsideRetry(await openStorage(`${url}-live`), { ordered: false }, newRuin);
  });

  it('resumes after every write', async () => {
    const [root, ruins] = [await openStorage(`${url}/live`), []];
    await atEveryWrite(root, 1, { idColumn: 'id' }, async () => ruins.push(await contents(root)));
    expect(ruins.length).toBeGreaterThan(40);
    const ruinsRoot = await openStorage(url);
    for (const [index, files] of ruins.entries()) {
      const ruin = await copyTo(folderOf(ruinsRoot, `${index}/`), files);
      await expectResumable(ruin, 24, { idColumn: 'id', bad: [5] });
    }
  });

  it('falls back from a damaged newest checkpoint', async () => {
    const warnings = catchWarnings();
    const root = await openStorage(url);
    await (await newJob(24, placesIn(root))).run(stopAfter(8));
    const files = await contents(root);
    const newest = (await root.list('checkpoint/parts/')).slice(-4);
    for (const [index, key] of [
      ...newest,
      (await root.list('checkpoint/manifests/')).at(-1),
    ].entries()) {
      const ruin = await copyTo(await openStorage(`${url}-${index}`), files);
      await flipBit(ruin, key);
      await expectResumable(ruin, 24);
    }
    expect(warnings.length).toBeGreaterThanOrEqual(5);
  });

  it('commits on ranks of uneven size, and then refuses another checkpoint', async () => {
    const ids = range(120).filter((id) => id % 3 === 1 || id === 0);
    const dataset = () => rowsOf(range(120))().filter(({ id }) => ids.includes(id));
    const places = { checkpoint: `${url}/checkpoint`, output: `${url}/output` };
    const job = await newJob(0, { dataset, ...places, commitEveryMs: 20 });
    const process = (rows) => new Promise((resolve) => setTimeout(resolve, 100, rows));
    for (const result of await Promise.all(job.runRanks(3, () => ({ process })))) {
      expect(result).toMatchObject({ rows: ids.length, finished: true });
    }
    const rows = await readRows(await openStorage(places.output));
    expect(sorted(rows.map(({ id }) => id))).toEqual(ids);
    await refused(job.run({ checkpoint: `${url}/other` }), 'OUTPUT_EXISTS', places.output);
  });
});
