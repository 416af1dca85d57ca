import type { Command } from 'commander';
import { quoteWhole } from '../../errors.js';
import { toClock, toCount } from '../../jobs/progress.js';
import { readStatus, type JobStatus } from '../../jobs/status.js';
import { openLocation } from '../arguments.js';
import { printJson, printTable } from '../terminal.js';

export function addStatus(program: Command): void {
  program
    .command('status')
    .description('show how far a job has come')
    .argument('<checkpoint>', "the job's checkpoint folder, or its URL")
    .option('--json', 'print JSON')
    .action(async (location: string, { json }: { json?: boolean }) => {
      const status = await readStatus(await openLocation(location));
      return json ? printJson(status) : printTable(toTable(status));
    });
}

function toTable(status: JobStatus): string[][] {
  const { finished, version, lastProgressAt, rowsPerSecond, remaining, secondsLeft } = status;
  const ago = (time: string): string => toClock(Math.max(0, Date.now() - Date.parse(time)) / 1000);
  const lines = {
    Finished: finished ? 'yes' : 'no',
    Version: version && quoteWhole(version),
    Rows: toCount(status.rows),
    Failed: toCount(status.failed),
    Skipped: status.skipped && toCount(status.skipped),
    'Last run':
      status.changes &&
      Object.entries(status.changes)
        .map(([kind, rows]) => `${toCount(rows)} ${kind}`)
        .join(', '),
    Remaining: remaining && `about ${toCount(remaining)}`,
    'Last progress': lastProgressAt && `${lastProgressAt} (${ago(lastProgressAt)} ago)`,
    Rate: rowsPerSecond && `${toCount(rowsPerSecond)} rows/s`,
    'Time left': secondsLeft && `about ${toClock(Math.ceil(secondsLeft))}`,
    'Suspect input': status.suspectFile && quoteWhole(status.suspectFile),
  };
  return Object.entries(lines).flatMap(([name, text]) => (text ? [[name, text]] : []));
}
