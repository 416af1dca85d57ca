/** The flags that describe machines to create, which `run` and `cluster up` share. */
import type { Command } from 'commander';
import type { ClusterOptions, Provider } from '../cluster/index.js';
import type { MachineOptions } from '../cluster/provider/options.js';
import { parseCount } from './arguments.js';

export interface MachineFlags
  extends Omit<MachineOptions, 'provider' | 'condaPackages'>, Omit<Provider, 'name'> {
  provider?: 'aws';
  condaPackage?: string[];
}

export function addMachineFlags(command: Command): Command {
  const append = (spec: string, specs: string[] = []): string[] => [...specs, spec];
  return command
    .optionsGroup('Machines:')
    .option('--provider <name>', 'the cloud in which to create them: aws')
    .option('--workers <count>', 'machines besides the head (default: 4)', parseCount)
    .option('--head-node <type>', "the head's instance type (default: m5.large)")
    .option('--worker-node <type>', "the workers' instance type (default: m5.large)")
    .option('--region <region>', '(default: us-west-2)')
    .option('--zone <zone>', 'a zone of that region')
    .option('--image <id>', "an Ubuntu image (default: Ray's for the region)")
    .option('--credentials-file <path>', 'in place of the usual AWS credentials')
    .option('--instance-profile <name>', "the machines' IAM instance profile")
    .option('--private-addresses', 'reach the head at its private address')
    .option('--project <tag>', 'a tag on the machines')
    .option('--conda-package <spec>', 'install this too; repeatable', append);
}

export function readMachineFlags(flags: MachineFlags): ClusterOptions {
  const { project, workers, headNode, workerNode, condaPackage: condaPackages } = flags;
  const { credentialsFile, region, zone, image, instanceProfile, privateAddresses } = flags;
  const place = { credentialsFile, region, zone, image, instanceProfile, privateAddresses };
  const hasProvider = [flags.provider, ...Object.values(place)].some((flag) => flag !== undefined);
  const provider = hasProvider ? ({ name: flags.provider, ...place } as Provider) : undefined;
  return { provider, project, workers, headNode, workerNode, condaPackages };
}
