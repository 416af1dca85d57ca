import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { join as joinWords } from 'shlex';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { built, startDogear, startNode, until } from '../../cluster/launch.js';
import { BIN, makeEnvironment, MOTO, startRay, startServer } from './ray.js';

const here = (file) => fileURLToPath(new URL(file, import.meta.url));
const AWS = ['--provider', 'aws', '--private-addresses'];
let environment, env, project, stops;

const account = (action) =>
  promisify(execFile)(join(BIN, 'python'), [here('account.py'), action], { env });
const describeAccount = async () => JSON.parse((await account('describe')).stdout);
const tagsOf = ({ Tags }) => Object.fromEntries(Tags.map(({ Key, Value }) => [Key, Value]));
const machinesOf = async (name) =>
  (await describeAccount()).machines.filter((one) => tagsOf(one)['ray-cluster-name'] === name);
const statesOf = async (name) => (await machinesOf(name)).map(({ State }) => State.Name);
const isRecorded = (name) => existsSync(join(env.HOME, '.dogear/clusters', `${name}.json`));
const dogear = (args, more = {}) => startDogear(args, { env: { ...env, ...more }, cwd: project });

async function expectRemoved(name) {
  expect(await statesOf(name)).toEqual(['terminated']);
  expect(isRecorded(name)).toBe(false);
}

beforeAll(async () => {
  environment = await makeEnvironment();
  const standIns = join(environment.HOME, 'stand-ins');
  mkdirSync(standIns);
  for (const name of ['ssh', 'rsync']) {
    const script = `#!/bin/sh\nexec ${joinWords([process.execPath, here('ssh.js'), name])} "$@"\n`;
    writeFileSync(join(standIns, name), script, { mode: 0o755 });
  }
  env = { ...environment, PATH: `${standIns}:${environment.PATH}` };
  project = join(env.HOME, 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'empty'), '');
  stops = await Promise.all([
    startServer(['moto_server', '--host', '127.0.0.1', '--port', '5000'], env, () =>
      fetch(`${MOTO}/moto-api/`),
    ),
    startRay(env),
  ]);
  await account('prepare');
});
afterAll(async () => {
  await Promise.all(stops?.map((stop) => stop()) ?? []);
});

it('leaves a head running after cluster up, runs through a tunnel, and leaves none after down', async () => {
  const flags = [
    '--workers',
    '0',
    '--head-node',
    'm5.xlarge',
    '--project',
    "Ada's $x",
    '--conda-package',
    'jq>=1.6',
  ];
  const up = await dogear(['cluster', 'up', 'kept', ...AWS, ...flags], {
    DOGEAR_SOCKS_PROXY: '127.0.0.1:1080',
  }).ended;
  expect(up.stdout, up.stderr).toMatch(/KEEP RUNNING[^]*dogear cluster down kept/);
  expect(up.status).toBe(0);

  const [head, ...others] = await machinesOf('kept');
  expect(others).toEqual([]);
  expect(head).toMatchObject({ InstanceType: 'm5.xlarge', State: { Name: 'running' } });
  expect(tagsOf(head)).toMatchObject({ project: "Ada's $x", 'ray-node-status': 'up-to-date' });
  const group = (await describeAccount()).groups.find(({ GroupName }) =>
    GroupName.endsWith('-kept'),
  );
  expect(group.IpPermissions.filter(({ IpRanges }) => IpRanges.length)).toMatchObject([
    { FromPort: 22, ToPort: 22 },
  ]);
  const commands = readFileSync(join(env.HOME, 'commands'), 'utf8');
  expect(commands).toMatch(
    /ProxyCommand=nc -x 127.0.0.1:1080 .*ubuntu@127\.9\..*micromamba create .*nodejs=20.*jq>=1.6/,
  );
  expect(commands).toMatch(/ray start .*--dashboard-host=127.0.0.1/);
  expect(commands).not.toMatch(/0\.0\.0\.0|pip install/);

  const [run, tooMany, again, colleague] = await Promise.all([
    dogear(['run', '--cluster', 'kept', '--ranks', '2', 'sh', '-c', 'echo I am $RANK']).ended,
    dogear(['run', '--cluster', 'kept', '--ranks', '4', 'true']).ended,
    dogear(['cluster', 'up', 'kept', ...AWS]).ended,
    dogear(['cluster', 'up', 'kept', ...AWS], { HOME: join(env.HOME, 'colleague') }).ended,
  ]);
  expect(run.stdout.match(/I am \d/g)?.sort(), run.stderr).toEqual(['I am 0', 'I am 1']);
  expect(tooMany.stderr).toMatch(/CLUSTER_TOO_SMALL.* larger workers/);
  expect(again.stderr).toMatch(/CLUSTER_REFUSED: A cluster named "kept" is up/);
  expect(colleague.stderr).toMatch(/CLUSTER_REFUSED: us-west-2 already has a cluster named "kept"/);
  expect(await statesOf('kept')).toEqual(['running']);

  expect((await dogear(['cluster', 'down', 'kept']).ended).stdout).toContain(
    'Removed the machines',
  );
  await expectRemoved('kept');
  expect(await dogear(['cluster', 'down', 'kept']).ended).toMatchObject({ status: 0 });
});

// These spend most of their time in Ray's pauses.
describe.concurrent('no machine is left', () => {
  const program = (name, rest) =>
    startNode(
      [
        '--input-type=module',
        '-e',
        `import { createCluster } from ${JSON.stringify(built('lib/cluster/index.js'))};
        const provider = { name: 'aws', privateAddresses: true };
        const cluster = createCluster({ type: 'ray', provider, name: '${name}' });
        await Promise.all([cluster.spawn(), cluster.spawn()]);
        ${rest}`,
      ],
      { env },
    );

  it.for([
    [
      'destroy',
      'await cluster.destroy(); await cluster.destroy(); process.kill(process.pid, 9)',
      null,
    ],
    ['exit', '', 0],
  ])('after %s', async ([name, rest, expected]) => {
    const { status, stderr } = await program(name, rest).ended;
    expect({ status, stderr }).toEqual({ status: expected, stderr: '' });
    await expectRemoved(name);
  });

  it('after kill -9', async () => {
    expect((await program('killed', 'process.kill(process.pid, 9)').ended).signal).toBe('SIGKILL');
    await until(() => !isRecorded('killed'));
    await expectRemoved('killed');
  });

  it('after a run', async () => {
    const { status, stdout, stderr } = await dogear([
      'run',
      ...AWS,
      'sh',
      '-c',
      'echo $WORLD_SIZE rank',
    ]).ended;
    expect(stdout, stderr).toContain('[rank 0] 1 rank');
    expect(status).toBe(0);
    await expectRemoved('dogear');
  });

  it('after a signal during cluster up', async () => {
    const up = dogear(['cluster', 'up', 'stopped', ...AWS], { SETUP: 'hangs' });
    await up.printed(/installing for ever/);
    up.child.kill('SIGINT');
    expect((await up.ended).signal).toBe('SIGINT');
    await expectRemoved('stopped');
  });

  it('after a setup that fails', async () => {
    const { stderr } = await dogear(['cluster', 'up', 'failed', ...AWS], { SETUP: 'fails' }).ended;
    expect(stderr).toMatch(/CLUSTER_FAILED: ray up exited with 1.* No machine is left/);
    await expectRemoved('failed');
  });

  it.for([
    [
      'zone',
      ['--region', 'us-west-2', '--zone', 'us-west-2c'],
      /CLUSTER_FAILED.*No usable subnets/,
    ],
    ['keys', ['--credentials-file', 'empty'], /CLUSTER_UNREACHABLE.*Check the credentials/],
  ])('nor a record, after the wrong %s', async ([name, flags, message]) => {
    const { stderr } = await dogear(['cluster', 'up', name, ...AWS, ...flags]).ended;
    expect(stderr).toMatch(message);
    expect([await statesOf(name), isRecorded(name)], stderr).toEqual([[], false]);
  });
});
