import type { Command } from 'commander';
import { tearDown } from '../../cluster/provider/machines.js';
import {
  deleteRecord,
  listRecords,
  readRecord,
  recordPath,
} from '../../cluster/provider/records.js';
import { DogearError, quote, quoteWhole } from '../../errors.js';
import { printLines } from '../terminal.js';

export function addClusterDown(cluster: Command): void {
  cluster
    .command('down')
    .description("remove a cluster's machines")
    .argument('[name]', "the cluster's name", 'dogear')
    .action(async (name: string) => {
      const isUp = listRecords().includes(name);
      if (isUp) await remove(name);
      printLines([
        isUp ? `Removed the machines of ${name}.` : `No cluster named ${name} is up from here.`,
        ...listRecords().map((other) => `Still running: ${other}`),
      ]);
    });
}

/** The credentials may be another account's than at `cluster up`, so finding nothing is no success. */
async function remove(name: string): Promise<void> {
  const config = readRecord(name);
  if (await tearDown(config, process.stderr)) return deleteRecord(name);
  const problem = `These credentials see no machine of ${quote(name)} in ${config.provider.region}.`;
  const advice = 'If others created it, it is still running: use those.';
  const otherwise = `If it is gone, delete ${quoteWhole(recordPath(name))}.`;
  throw new DogearError('CLUSTER_FAILED', `${problem} ${advice} ${otherwise}`);
}
