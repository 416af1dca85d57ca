/** The configuration that `ray up` reads. It is JSON, which is also YAML. */
import { join } from 'shlex';
import { DogearError } from '../../errors.js';
import { readProvider, type MachineOptions } from './options.js';

export const CONFIG_VERSION = 1;

// These defaults are Ray's own, and the image is left to Ray.
const REGION = { region: 'us-west-2', availability_zone: 'us-west-2a,us-west-2b' };
const INSTANCE_TYPE = 'm5.large';
const DISKS = [{ DeviceName: '/dev/sda1', Ebs: { VolumeSize: 256 } }];
/** Ray makes it for the head. Left to Ray, workers would have none, and so no access to S3. */
const RAY_PROFILE = 'ray-autoscaler-v1';

const MICROMAMBA =
  'https://micro.mamba.pm/api/micromamba/linux-$(uname -m | sed s/x86_64/64/)/latest';
const ON_PATH = 'export PATH="$HOME/dogear/bin:$PATH"';
const START = `${ON_PATH}; ulimit -n 65536; ray start --disable-usage-stats --object-manager-port=8076`;

export interface Config {
  cluster_name: string;
  max_workers: number;
  provider: {
    region: string;
    /** Ours. `variables` select the credentials, so that teardown looks in the same account. */
    dogear: { version: number; variables: Record<string, string | undefined> };
    [key: string]: unknown;
  };
  [key: string]: unknown;
}

export function writeConfig(options: MachineOptions): Config {
  const { name = 'dogear', workers = 4, project, condaPackages = [] } = options;
  const { region, zone, image, instanceProfile, ...provider } = readProvider(options.provider);
  const machine = (type = INSTANCE_TYPE, profile?: string): object => ({
    InstanceType: type,
    ImageId: image,
    BlockDeviceMappings: DISKS,
    IamInstanceProfile: profile && { Name: profile },
    TagSpecifications: project && [
      { ResourceType: 'instance', Tags: [{ Key: 'project', Value: project }] },
    ],
  });
  const variables = {
    AWS_SHARED_CREDENTIALS_FILE: provider.credentialsFile,
    AWS_PROFILE: process.env.AWS_PROFILE,
  };
  return {
    cluster_name: name,
    max_workers: workers,
    provider: {
      type: 'aws',
      ...(region ? { region, availability_zone: zone } : REGION),
      use_internal_ips: provider.privateAddresses ?? false,
      // Or teardown would only stop the machines, and their disks would go on costing.
      cache_stopped_nodes: false,
      dogear: { version: CONFIG_VERSION, variables },
    },
    auth: { ssh_user: 'ubuntu', ssh_proxy_command: proxyCommand() },
    head_node_type: 'head',
    available_node_types: {
      head: { resources: {}, node_config: machine(options.headNode, instanceProfile) },
      worker: {
        min_workers: workers,
        max_workers: workers,
        resources: {},
        node_config: machine(options.workerNode, instanceProfile ?? RAY_PROFILE),
      },
    },
    setup_commands: setupCommands(condaPackages, image),
    head_setup_commands: [],
    head_start_ray_commands: [
      `${ON_PATH}; ray stop`,
      `${START} --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml`,
    ],
    worker_start_ray_commands: [`${ON_PATH}; ray stop`, `${START} --address=$RAY_HEAD_IP:6379`],
  };
}

function setupCommands(extras: readonly string[], image: string | undefined): string[] {
  // Ray's default image is Ubuntu 18.04, whose glibc is too old for conda-forge's newer Nodes.
  const node = image ? parseInt(process.versions.node) : 20;
  const nameOf = (spec: string): string => spec.split(/[^\w.-]/)[0];
  const packages = ['python=3.11', 'ray-default=2.54.0', 'boto3', `nodejs=${node}`]
    .filter((ours) => !extras.map(nameOf).includes(nameOf(ours)))
    .concat(extras);
  return [
    `[ -x ~/bin/micromamba ] || curl -fsSL "${MICROMAMBA}" | tar -xj -C ~ bin/micromamba`,
    `~/bin/micromamba create --yes --prefix ~/dogear --override-channels --channel conda-forge ${join(packages)}`,
    `grep -q dogear/bin ~/.bashrc || echo '${ON_PATH}' >> ~/.bashrc`,
  ];
}

/** SSH does not heed `https_proxy`, which the calls to AWS do. */
function proxyCommand(): string | undefined {
  const proxy = process.env.DOGEAR_SOCKS_PROXY;
  if (!proxy) return undefined;
  if (/^\w[\w.-]*:\d+$/.test(proxy)) return `nc -x ${proxy} %h %p`;
  const problem =
    'DOGEAR_SOCKS_PROXY must be a host and port, such as localhost:1080, and no more.';
  throw new DogearError('INVALID_ARGUMENT', problem);
}
