import type { Command } from 'commander';
import { verify } from '../../checkpoint/verify.js';
import { quote } from '../../errors.js';
import type { LedgerReport } from '../../jobs/ledger/verify.js';
import { openStorage, type Storage } from '../../storage/index.js';
import { LOCATION, openLocation } from '../arguments.js';
import { printJson, printLines } from '../terminal.js';

export function addVerify(program: Command): void {
  program
    .command('verify')
    .description("read every kept checkpoint and a job's ledger, and exit with 0 if all is sound")
    .addArgument(LOCATION)
    .option('--ledger <location>', "the job's ledger, if it is not in the checkpoint")
    .option('--json', 'print JSON')
    .action(async (location: string, flags: { ledger?: string; json?: boolean }) => {
      const storage = await openLocation(location);
      const { checkpoints, problems } = await verify(storage);
      const ledger = checkpoints.some(({ problem, tag }) => !problem && !tag)
        ? await checkLedger(storage, flags.ledger)
        : undefined;
      problems.push(...(ledger?.problems ?? []));
      const loadable = checkpoints.filter(({ problem }) => problem === null).length;
      const sound = loadable === checkpoints.length && problems.length === 0;
      if (!sound) process.exitCode = 1;
      if (flags.json)
        return printJson({
          sound,
          checkpoints,
          problems,
          ...(ledger && { ledger: { ids: ledger.ids } }),
        });
      printLines([
        ...checkpoints.map(
          ({ step, tag, problem }) =>
            `step ${step}${tag ? `, tag ${quote(tag)}` : ''}: ${problem ?? 'sound'}`,
        ),
        ...(ledger ? [`ledger: ${ledger.ids} ids read`] : []),
        ...problems,
        `${sound ? 'Sound' : 'Damaged'}: ${loadable} of ${checkpoints.length} checkpoints load.`,
      ]);
    });
}

async function checkLedger(storage: Storage, location?: string): Promise<LedgerReport | undefined> {
  // Other commands start faster without Parquet's code.
  const { verifyLedger } = await import('../../jobs/ledger/verify.js');
  return verifyLedger(storage, location === undefined ? undefined : await openStorage(location));
}
