import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RowLedger } from '../../lib/jobs/index.js';
import { atMost, figure, printTable } from '../report.js';
import type { Scaled } from './speed.js';

const PEAK = fileURLToPath(new URL('peak.js', import.meta.url));

/** Runs a task in a process of its own. */
function measure(
  task: string,
  folder: string,
  count: number,
): { megabytes: number; seconds: number } {
  const args = [PEAK, task, folder, String(count)];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
}

export function memory(root: string, scaled: Scaled): void {
  const table = [1e6, 4e6, 16e6].map(scaled).map((rows) => ({
    Rows: figure(rows),
    'Peak MB': figure(measure('job', join(root, `${rows}`), rows).megabytes),
    'With processRow, and one row that hangs': figure(
      measure('hung', join(root, `hung-${rows}`), rows).megabytes,
    ),
  }));
  printTable('The memory of a whole process that runs a job without a ledger', table);
}

export async function ledger(root: string, scaled: Scaled): Promise<void> {
  const count = scaled(10e6);
  const table = [];
  for (const files of [10, 1000]) {
    const folder = join(root, `${files}`);
    const writer = await RowLedger.open(folder, { idColumn: 'id' });
    for (let first = 0, step = Math.ceil(count / files); first < count; first += step) {
      const length = Math.min(step, count - first);
      await writer.write(Array.from({ length }, (_, i) => ({ id: 1_000_003 * (first + i) })));
    }
    const { megabytes, seconds } = measure('ledger', folder, count);
    table.push({
      Files: figure(files),
      Seconds: figure(seconds),
      'Peak MB': atMost(megabytes, 300),
    });
  }
  printTable(`A whole process that loads ${figure(count)} integer ids`, table);
}

export function versions(root: string, scaled: Scaled): void {
  const count = scaled(1e6);
  const [first, next] = [0, 1].map(() => measure('versions', root, count));
  printTable(`A whole process over ${figure(count)} rows with string ids and versions`, [
    { Run: 'All are new', Seconds: figure(first.seconds), 'Peak MB': figure(first.megabytes) },
    {
      Run: 'All are loaded, and unchanged',
      Seconds: figure(next.seconds),
      'Peak MB': atMost(next.megabytes, 300),
      'Ledger files': figure(readdirSync(join(root, 'ledger', 'versions')).length),
    },
  ]);
}
