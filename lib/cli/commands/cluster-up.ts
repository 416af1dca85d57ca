import type { Command } from 'commander';
import { checkClusterOptions } from '../../cluster/cluster-options.js';
import { Cluster } from '../../cluster/cluster.js';
import { writeConfig } from '../../cluster/provider/config.js';
import { providerLauncher } from '../../cluster/provider/launcher.js';
import { Machines } from '../../cluster/provider/machines.js';
import { addMachineFlags, readMachineFlags, type MachineFlags } from '../machine-flags.js';
import { printJson, printLines } from '../terminal.js';

export function addClusterUp(cluster: Command): void {
  const command = cluster
    .command('up')
    .description('create a Ray cluster, and leave its machines running')
    .argument('[name]', "the cluster's name (default: dogear)")
    .option('--dry-run', "print Ray's configuration, and create nothing");
  addMachineFlags(command).action(up);
  command.options.find(({ long }) => long === '--provider')?.makeOptionMandatory();
}

async function up(
  name: string | undefined,
  flags: MachineFlags & { dryRun?: boolean },
): Promise<void> {
  const options = { ...readMachineFlags(flags), name };
  const timeouts = checkClusterOptions(options);
  const config = writeConfig(options);
  if (flags.dryRun) return printJson(config);
  const machines = new Machines(config, process.stderr);
  await new Cluster(providerLauncher(machines, timeouts)).spawn();
  machines.keep();
  printLines([
    `The head of ${config.cluster_name} is up in ${config.provider.region}, and is to start ${config.max_workers} workers.`,
    ...(config.max_workers > 0
      ? ["It can only if its role has iam:PassRole for the workers' role."]
      : []),
    'These machines KEEP RUNNING, and cost money, until you remove them.',
    `  Use them:    dogear run --cluster ${config.cluster_name} --ranks 2 -- node train.js`,
    `  Remove them: dogear cluster down ${config.cluster_name}`,
  ]);
}
