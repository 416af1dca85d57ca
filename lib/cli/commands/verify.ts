import type { Command } from 'commander';
import { verify } from '../../checkpoint/verify.js';
import { quote } from '../../errors.js';
import { LOCATION, openLocation } from '../arguments.js';
import { printJson, printLines } from '../terminal.js';

export function addVerify(program: Command): void {
  program
    .command('verify')
    .description('read every kept checkpoint, and exit with 0 if all is sound')
    .addArgument(LOCATION)
    .option('--json', 'print JSON')
    .action(async (location: string, { json }: { json?: boolean }) => {
      const { checkpoints, problems } = await verify(await openLocation(location));
      const loadable = checkpoints.filter(({ problem }) => problem === null).length;
      const sound = loadable === checkpoints.length && problems.length === 0;
      if (!sound) process.exitCode = 1;
      if (json) return printJson({ sound, checkpoints, problems });
      printLines([
        ...checkpoints.map(
          ({ step, tag, problem }) =>
            `step ${step}${tag ? `, tag ${quote(tag)}` : ''}: ${problem ?? 'sound'}`,
        ),
        ...problems,
        `${sound ? 'Sound' : 'Damaged'}: ${loadable} of ${checkpoints.length} checkpoints load.`,
      ]);
    });
}
