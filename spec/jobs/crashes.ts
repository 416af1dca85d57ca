/** Ways to cut a job off that work on any storage. */
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { folderOf } from '../../lib/jobs/places.js';
import { openStorage } from '../../lib/storage/index.js';
import { contents, intercept } from '../checkpoint/stores.js';
import { times } from '../state/exact.js';
import { startWith } from '../storage/processes.js';
import { failingOn, gate, idsOf, newJob, PATIENTLY, range, readRows, sorted } from './jobs.js';

export const placesIn = (root) => ({
  checkpoint: folderOf(root, 'checkpoint/'),
  output: folderOf(root, 'output/'),
});

/** Finishes a job, which must keep what is published, repeat none of it, and have each row once. */
export async function expectResumable(root, count, { bad = [], ...options } = {}) {
  const { checkpoint, output } = placesIn(root);
  const [files, before] = [await contents(output), idsOf(await readRows(output)).map(Number)];
  const job = await newJob(count, { checkpoint, output, process: failingOn(...bad), ...options });
  const result = await job.run({ maxFailedRows: bad.length, retries: 0 });

  expect(result).toMatchObject({ rows: count - bad.length, failed: bad.length, finished: true });
  const good = range(count).filter((id) => !bad.includes(id));
  expect(sorted(idsOf(await readRows(output)))).toEqual(good);
  expect(sorted((await readRows(output, 'failed/')).map(({ row }) => row.id))).toEqual(bad);
  const ledger = idsOf(await readRows(checkpoint, 'ledger/')).map(Number);
  expect(sorted(ledger)).toEqual(options.idColumn ? range(count) : []);
  const batches = job.calls.filter((ids) => ids.length > 1).flat();
  expect(batches.filter((id) => before.includes(id))).toEqual([]);
  for (const [key, bytes] of files) {
    if (options.retryFailed && key.startsWith('failed/')) continue;
    expect(Buffer.compare(await output.get(key), bytes)).toBe(0);
  }
  expect(await checkpoint.list('staging/')).toEqual([]);
}

/**
 * Runs a job of two commits on `root`, and calls `onCrash` after each write. Nothing else reaches
 * the storage meanwhile, so it then holds just what a crash would leave.
 */
export async function atEveryWrite(root, worldSize, options, onCrash) {
  const job = await newJob(24, { ...placesIn(oneAtATime(root, onCrash)), ...options });
  const committed = gate();
  const process = async (rows) => (rows[0].id >= 16 && (await committed), failingOn(5)(rows));
  const onProgress = (progress) => progress.committed > 0 && committed.open();
  const pace = { process, onProgress, concurrency: 2, commitEveryMs: 20, retries: 0 };
  // The bad row must not wait for the later ones, which are held back.
  const budget = { maxFailedRows: 1, isRowError: () => true };
  await Promise.all(job.runRanks(worldSize, () => ({ ...pace, ...budget })));
}

/** Calls `onWrite` after each write, and lets nothing else reach the storage meanwhile. */
export function oneAtATime(root, onWrite) {
  let queue = Promise.resolve();
  return intercept(root, (method, _key, proceed) => {
    const result = queue.then(proceed);
    queue = method === 'get' || method === 'list' ? result : result.then(onWrite);
    return queue.then(() => result);
  });
}

/** Prints the ids that it is given. It never finishes, since a batch near the end hangs. */
const JOB = `
  const { runJob } = await import('dogear/jobs');
  const { setTimeout } = await import('node:timers/promises');
  const { count, byRow, ...options } = JSON.parse(args[0]);
  const call = async (rows) => {
    console.log(rows.map(({ id }) => id).join());
    await setTimeout(rows.some(({ id }) => id >= count - 12) ? 1e6 : 5 + 20 * Math.random());
    return rows;
  };
  await runJob({
    dataset: new URL('spec/jobs/numbers.js', 'file://' + process.cwd() + '/'),
    args: { count },
    checkpoint: location + '/checkpoint',
    output: location + '/output',
    ...(byRow ? { processRow: (row) => call([row]) } : { process: call }),
    ...{ concurrency: 3, commitEveryMs: 30, progress: false, ...options },
  }).catch((error) => console.log(error.code));`;

function start(location, options) {
  const child = startWith(location, JOB, JSON.stringify(options));
  onTestFinished(() => child.kill('SIGKILL'));
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  return { child, lines, ending: once(child, 'close') };
}

const COUNT = 20_000;
const numbers = { dataset: new URL('numbers.js', import.meta.url), args: { count: COUNT } };

async function awaitMoreOutput(output) {
  const { length } = await output.list('');
  const look = async () => expect((await output.list('')).length).toBeGreaterThan(length + 1);
  await vi.waitFor(look, { ...PATIENTLY, interval: 20 });
}

/** Commits so seldom that most finished rows are only in the log when it is killed. */
export const BY_ROW = { byRow: true, concurrency: 8, commitEveryMs: 400 };

/** Starts the ranks of each run, and kills them that long after they have published. */
export async function killAndResume(location, runs, shared = {}) {
  const root = await openStorage(location);
  const { output } = placesIn(root);
  for (const { worldSize, delay, ...own } of runs) {
    const before = new Set(idsOf(await readRows(output)));
    const options = { count: COUNT, partitions: 6, batchSize: 4, worldSize, ...shared, ...own };
    const ranks = times(worldSize, (rank) => start(location, { ...options, rank }));
    await awaitMoreOutput(output);
    await setTimeout(delay);
    for (const { child } of ranks) child.kill('SIGKILL');
    for (const { ending } of ranks) expect(await ending).toEqual([null, 'SIGKILL']);
    const given = ranks.flatMap(({ lines }) =>
      lines.flatMap((line) => line.split(',').map(Number)),
    );
    expect(given.filter((id) => before.has(id))).toEqual([]);
  }
  await expectResumable(root, COUNT, { ...numbers, batchSize: 500, ...shared });
}

/** Stops a process, lets another finish its job, and wakes it again. */
export async function pauseAndWake(location, shared = {}, own = {}) {
  const root = await openStorage(location);
  const { checkpoint, output } = placesIn(root);
  const old = start(location, { count: COUNT, batchSize: 4, ...shared, ...own });
  await awaitMoreOutput(output);
  old.child.kill('SIGSTOP');
  await setTimeout(100); // The server may still be at its last request.
  const job = await newJob(0, { ...numbers, checkpoint, output, batchSize: 500, ...shared });
  await job.run();
  expect(job.calls.flat().length).toBeLessThan(COUNT);
  old.child.kill('SIGCONT');
  await old.ending;
  expect(old.lines.at(-1)).toBe('FENCED');
  await expectResumable(root, COUNT, { ...numbers, ...shared });
}

/** Cuts a run with `retryFailed` off after each of its writes. `newRuin` makes a storage of files. */
export async function crashInsideRetry(root, options, newRuin) {
  const shared = { ...options, maxFailedRows: 4, retries: 0, isRowError: () => true };
  const job = await newJob(24, { ...placesIn(root), ...shared });
  await job.run({ process: failingOn(2, 5, 17, 23) });
  const crashes = [];
  const places = placesIn(oneAtATime(root, async () => crashes.push(await contents(root))));
  const process = (rows) => setTimeout(20, rows).then(failingOn(5));
  await job.run({ ...places, process, retryFailed: true, batchSize: 1, commitEveryMs: 30 });
  expect(crashes.length).toBeGreaterThan(40);
  for (const files of crashes) {
    await expectResumable(await newRuin(files), 24, { ...options, retryFailed: true, bad: [5] });
  }
}
