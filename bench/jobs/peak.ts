/** Runs the task in its arguments, and prints its time and the most memory that it held. */
import { join } from 'node:path';
import { RowLedger, runJob } from '../../lib/jobs/index.js';

const [task, folder, count] = process.argv.slice(2);
const length = Number(count);

const options = {
  dataset: () => ({ length, get: (id: number) => ({ id, text: `row ${id} `.repeat(8) }) }),
  checkpoint: join(folder, 'checkpoint'),
  output: join(folder, 'output'),
  progress: false,
};

async function job(): Promise<number> {
  return (await runJob({ ...options, process: (batch) => batch })).rows;
}

/** The first row's call ends only with the last row's. */
async function hung(): Promise<number> {
  let release = (): void => {};
  const processRow = (row: { id: number }): unknown => {
    if (row.id === length - 1) release();
    return row.id > 0 ? row : new Promise((resolve) => (release = () => resolve(row)));
  };
  return (await runJob({ ...options, processRow, concurrency: 64 })).rows;
}

async function ledger(): Promise<number> {
  return (await (await RowLedger.open(folder, { idColumn: 'id' })).ids()).size;
}

/** With 40 characters in an id and 64 in a version. The first run writes them, and the next reads. */
async function versions(): Promise<number> {
  const { rows } = await runJob({
    dataset: () => ({ length, get: (i: number) => ({ path: `${i}.md`.padStart(40, 'docs/') }) }),
    ...{ idColumn: 'path', versionOf: ({ path }: { path: string }) => path.padEnd(64, '0') },
    ...{ process: () => [], sink: { write: async () => {} }, commitEveryMs: 200 },
    ...{ checkpoint: folder, progress: false },
  });
  return rows;
}

const TASKS = { job, hung, ledger, versions };

const start = performance.now();
const found = await TASKS[task as keyof typeof TASKS]();
if (found !== length) throw new Error(`Found ${found} rows of ${length}.`);
const seconds = (performance.now() - start) / 1000;
const megabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
console.log(JSON.stringify({ seconds, megabytes }));
