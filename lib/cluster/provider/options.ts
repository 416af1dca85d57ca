import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { DogearError, quote, quoteWhole } from '../../errors.js';
import {
  A_BOOLEAN,
  checkArgument,
  checkOptions,
  integer,
  oneOf,
  type Rule,
} from '../../options.js';
import { SOME_TEXT } from '../run-options.js';

/**
 * The cloud in which to create machines, and where in it.
 *
 * @example
 * createCluster({ type: 'ray', provider: { name: 'aws', region: 'eu-west-1' } });
 */
export interface Provider {
  /** AWS is the only provider. */
  name: 'aws';
  /**
   * In the format of `~/.aws/credentials`. By default they are found as by any AWS tool, with
   * `AWS_PROFILE`.
   */
  credentialsFile?: string;
  /** The default is `us-west-2`. */
  region?: string;
  /** The default is `us-west-2a` or `us-west-2b`, and any zone of a region that is given. */
  zone?: string;
  /** The id of an Ubuntu image that has `curl` and `bzip2`. The default is Ray's for the region. */
  image?: string;
  /**
   * The name of the IAM instance profile of all machines. The default is `ray-autoscaler-v1`, which
   * Ray makes. To start workers, its role must be allowed `iam:PassRole` on itself.
   */
  instanceProfile?: string;
  /** Reach the head at its private address, as from inside its network. The default is false. */
  privateAddresses?: boolean;
}

export interface MachineOptions {
  /** The cloud in which to create a Ray cluster. */
  provider?: 'aws' | Provider;
  /** The machines' tag `project`, for tracking costs. By default they have none. */
  project?: string;
  /**
   * With a provider, the name of the new cluster, which must be unique in the account and region.
   * The default is `dogear`. Without one, it names a cluster from `dogear cluster up`.
   */
  name?: string;
  /** How many machines to create besides the head. The default is 4. */
  workers?: number;
  /** The head's instance type. The default is `m5.large`. */
  headNode?: string;
  /** The workers' instance type. The default is `m5.large`. */
  workerNode?: string;
  /** More packages from conda-forge. One for Node or Ray, such as `nodejs=22`, replaces ours. */
  condaPackages?: readonly string[];
}

function matching(expected: string, pattern: RegExp): Rule {
  return [expected, (value) => typeof value === 'string' && pattern.test(value)];
}

/** Ray puts the name in paths and shell commands as it is. */
const A_NAME = matching('up to 50 small letters, digits and hyphens', /^[a-z\d][a-z\d-]{0,49}$/);
const AN_INSTANCE_TYPE = matching('an instance type, such as "m5.large",', /^[\w-]+\.[\w-]+$/);

export const MACHINE_RULES: Record<keyof MachineOptions, Rule> = {
  provider: ['"aws" or an object', (value) => value === 'aws' || Object(value) === value],
  project: matching('up to 256 printable characters', /^[^\p{C}]{1,256}$/u),
  name: A_NAME,
  workers: integer(0, 10_000),
  headNode: AN_INSTANCE_TYPE,
  workerNode: AN_INSTANCE_TYPE,
  condaPackages: [
    'a list of conda packages, such as ["ffmpeg>=6"],',
    (value) => Array.isArray(value) && [...value].every(matching('', /^\w[ -~]*$/)[1]),
  ],
};

const PROVIDER_RULES: Record<keyof Provider, Rule> = {
  name: oneOf('aws'),
  credentialsFile: SOME_TEXT,
  region: matching('a region, such as "us-west-2",', /^[a-z]+(-[a-z]+)+-\d+$/),
  zone: matching('a zone, such as "us-west-2a",', /^[a-z\d-]+$/),
  image: matching('the id of an image, which starts with "ami-",', /^ami-[\da-f]+$/),
  instanceProfile: matching('the name of an instance profile', /^[\w+=,.@-]+$/),
  privateAddresses: A_BOOLEAN,
};

export function readProvider(given: MachineOptions['provider']): Provider {
  const provider = (typeof given === 'object' ? given : { name: given }) as Provider;
  checkOptions('provider', provider, PROVIDER_RULES);
  checkArgument('provider', 'name', provider.name, PROVIDER_RULES.name);
  const { region, zone } = provider;
  if (zone && !(region && zone.startsWith(region))) {
    const found = region ? quote(region) : 'no region';
    refuse(`The zone ${quote(zone)} needs its region; found ${found}. Give both, or no zone.`);
  }
  const credentialsFile = provider.credentialsFile && resolve(provider.credentialsFile);
  if (credentialsFile && !(existsSync(credentialsFile) && statSync(credentialsFile).isFile())) {
    const advice = "Correct the path, or leave it out to use AWS's usual credentials.";
    refuse(`Expected a credentials file at ${quoteWhole(credentialsFile)}; found none. ${advice}`);
  }
  return { ...provider, credentialsFile };
}

function refuse(message: string): never {
  throw new DogearError('INVALID_ARGUMENT', message);
}
