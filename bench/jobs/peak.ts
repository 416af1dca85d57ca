/** Runs the task in its arguments, and prints its time and the most memory that it held. */
import { join } from 'node:path';
import { RowLedger, runJob } from '../../lib/jobs/index.js';

const [task, folder, count] = process.argv.slice(2);
const length = Number(count);

async function job(): Promise<number> {
  const { rows } = await runJob({
    dataset: () => ({ length, get: (id: number) => ({ id, text: `row ${id} `.repeat(8) }) }),
    process: (batch) => batch,
    checkpoint: join(folder, 'checkpoint'),
    output: join(folder, 'output'),
    progress: false,
  });
  return rows;
}

async function ledger(): Promise<number> {
  return (await (await RowLedger.open(folder, { idColumn: 'id' })).ids()).size;
}

const start = performance.now();
const found = await (task === 'job' ? job() : ledger());
if (found !== length) throw new Error(`Found ${found} rows of ${length}.`);
const seconds = (performance.now() - start) / 1000;
console.log(JSON.stringify({ seconds, megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6 }));
