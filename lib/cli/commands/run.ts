import { InvalidArgumentError, type Command } from 'commander';
import { createCluster, type RunOptions } from '../../cluster/index.js';
import { readRun } from '../../cluster/run-options.js';
import type { RankFailure } from '../../cluster/supervise.js';
import { DogearError } from '../../errors.js';
import { parseCount } from '../arguments.js';
import { addMachineFlags, readMachineFlags, type MachineFlags } from '../machine-flags.js';

/** As with `env` and `timeout`, statuses that programs rarely use mean that no rank is to blame. */
const LAUNCHER_FAILED = 125;
const NO_SUCH_PROGRAM = 127;

interface Flags extends RunOptions, MachineFlags {
  ray?: string;
  cluster?: string;
  timeoutMs?: number;
  startTimeoutMs?: number;
}

export function addRun(program: Command): void {
  const command = program
    .command('run')
    .description('run copies of a command as ranks, and restart them all when one fails')
    .argument('<command...>', 'a program and its arguments')
    .option('--ranks <count>', 'how many copies to run (default: 1)', parseCount)
    .option('--max-restarts <count>', 'how often to restart them (default: 3)', parseCount)
    .option('--gpus-per-rank <count>', 'GPUs that each rank has to itself (default: 0)', parseCount)
    .option('--grace-ms <ms>', 'time to stop before a rank is killed (default: 30000)', parseCount)
    .option('--cwd <folder>', "the project's folder (default: this one)")
    .option('--env <name[=value]>', 'set a variable, or pass on yours; repeatable', addVariable)
    .optionsGroup('Ray:')
    .option('--ray <url>', 'run on the cluster with this dashboard')
    .option('--cluster <name>', 'run on a cluster that is up; with --provider, name the new one')
    .option('--cpus-per-rank <count>', 'CPUs set aside for each rank (default: 1)', parseAmount)
    .option('--setup <command>', 'run once on each node, by a shell (default: npm ci)')
    .option('--timeout-ms <ms>', 'how long Ray may not answer (default: 60000)', parseCount)
    .option('--start-timeout-ms <ms>', 'how long to wait for room (default: 600000)', parseCount)
    .passThroughOptions()
    .exitOverride(({ exitCode }) => process.exit(exitCode && LAUNCHER_FAILED));
  addMachineFlags(command).action(async (command: string[], flags: Flags) => {
    try {
      await run(command, flags);
    } catch (error) {
      if (error instanceof DogearError) process.exitCode = statusOf(error);
      throw error;
    }
  });
}

async function run(command: string[], flags: Flags): Promise<void> {
  const { ranks, maxRestarts, cpusPerRank, gpusPerRank, graceMs, cwd, setup, env } = flags;
  const options = { ranks, maxRestarts, cpusPerRank, gpusPerRank, graceMs, cwd, setup, env };
  // A slip in these should not cost a cluster.
  readRun(command, options);
  const { ray: url, cluster: name, provider, timeoutMs, startTimeoutMs } = flags;
  const cluster = createCluster({
    type: (url ?? name ?? provider) === undefined ? 'local' : 'ray',
    ...{ url, name, timeoutMs, startTimeoutMs, ...readMachineFlags(flags) },
    output: provider && process.stderr,
  });
  try {
    await cluster.run(command, options);
  } finally {
    await cluster.destroy();
  }
}

function parseAmount(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a number.');
}

function addVariable(text: string, env: RunOptions['env']): RunOptions['env'] {
  const [name, ...parts] = text.split('=');
  const value = parts.length > 0 ? parts.join('=') : process.env[name];
  if (value === undefined) throw new InvalidArgumentError('It is not set here. Give it a value.');
  return { ...env, [name]: value };
}

function statusOf({ code, cause }: DogearError): number {
  if (code === 'RANK_FAILED') return (cause as RankFailure).status;
  return code === 'MISSING_PROGRAM' ? NO_SUCH_PROGRAM : LAUNCHER_FAILED;
}
