import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RowLedger } from '../../lib/jobs/index.js';
import { runsOf, spreadOf } from '../turns.js';
import { atMost, figure, printTable } from '../report.js';
import type { Sizes } from './speed.js';

const PEAK = fileURLToPath(new URL('peak.js', import.meta.url));

interface Cost {
  megabytes: number;
  seconds: number;
}

/** Runs a task in a process of its own. */
function measure(task: string, folder: string, count: number): Cost {
  const args = [PEAK, task, folder, String(count)];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
}

/** The same in a folder that is emptied first. */
function measureAfresh(task: string, folder: string, count: number): Cost {
  rmSync(folder, { recursive: true, force: true });
  return measure(task, folder, count);
}

function cellsOf(rounds: number, run: () => Cost, mostMegabytes?: number): Record<string, string> {
  const costs = Array.from({ length: rounds }, run);
  const peaks = runsOf(costs.map(({ megabytes }) => megabytes));
  return {
    Seconds: spreadOf(runsOf(costs.map(({ seconds }) => seconds))),
    'Peak MB': spreadOf(peaks),
    ...(mostMegabytes && { Target: atMost(peaks.median, mostMegabytes) }),
  };
}

export function memory(root: string, { scaled, rounds }: Sizes): void {
  const programs = { job: 'process', hung: 'processRow, with one row that hangs to the end' };
  const table = Object.entries(programs).flatMap(([task, program]) =>
    [1e6, 4e6, 16e6].map(scaled).map((rows) => ({
      Program: program,
      Rows: figure(rows),
      ...cellsOf(rounds, () => measureAfresh(task, join(root, 'run'), rows)),
    })),
  );
  printTable(`A whole process that runs a job without a ledger, median of ${rounds}`, table);
}

export async function ledger(root: string, { scaled, rounds }: Sizes): Promise<void> {
  const count = scaled(10e6);
  const table = [];
  for (const files of [10, 1000]) {
    const folder = join(root, `${files}`);
    const writer = await RowLedger.open(folder, { idColumn: 'id' });
    for (let first = 0, step = Math.ceil(count / files); first < count; first += step) {
      const length = Math.min(step, count - first);
      await writer.write(Array.from({ length }, (_, i) => ({ id: 1_000_003 * (first + i) })));
    }
    const load = (): Cost => measure('ledger', folder, count);
    table.push({ Files: figure(files), ...cellsOf(rounds, load, 300) });
  }
  printTable(`A whole process that loads ${figure(count)} integer ids, median of ${rounds}`, table);
}

export function versions(root: string, { scaled, rounds }: Sizes): void {
  const count = scaled(1e6);
  const title = `A whole process over ${figure(count)} rows with string ids and versions`;
  printTable(`${title}, median of ${rounds}`, [
    { Run: 'All are new', ...cellsOf(rounds, () => measureAfresh('versions', root, count), 300) },
    {
      Run: 'All are loaded, and unchanged',
      ...cellsOf(rounds, () => measure('versions', root, count), 300),
      'Ledger files': figure(readdirSync(join(root, 'ledger', 'versions')).length),
    },
  ]);
}
