import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createCluster } from '../../../lib/cluster/index.js';
import { describeJob, LINK_DOGEAR } from '../../cluster/job-suite.js';
import {
  AWKWARD_ARGUMENTS,
  isAlive,
  recordOutput,
  startDogear,
  until,
  writeFiles,
} from '../../cluster/launch.js';
import { newFolder } from '../../folders.js';
import { startMinio } from '../minio.js';
import { askRay, DASHBOARD, makeEnvironment, startRay } from './ray.js';

const token = randomUUID();
let environment, stopRay, minio;

beforeAll(async () => {
  environment = await makeEnvironment();
  minio = await startMinio();
  stopRay = await startRay(environment, token);
});
afterAll(async () => {
  await stopRay?.();
  await minio?.stop();
});

const shell = (script) => ['sh', '-c', script];

function run(flags, command, { cwd = newFolder(), env = {} } = {}) {
  const args = ['run', '--ray', DASHBOARD, ...flags, '--', ...command];
  return startDogear(args, { cwd, env: { ...environment, RAY_AUTH_TOKEN: token, ...env } });
}

const unfinishedJobs = async () =>
  (await askRay('jobs/', token)).filter(({ status }) => ['PENDING', 'RUNNING'].includes(status));

describeJob(async () => {
  const aws = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  return {
    place: `s3://${await minio.createBucket()}`,
    flags: [
      '--ray',
      DASHBOARD,
      '--setup',
      LINK_DOGEAR,
      ...aws.flatMap(([name]) => ['--env', name]),
    ],
    env: { ...environment, ...Object.fromEntries(aws), RAY_AUTH_TOKEN: token },
  };
});

it('sends the project, installs it once, and gives ranks their arguments, variables and GPUs', async () => {
  const cwd = writeFiles({
    'package.json': JSON.stringify({
      dependencies: { greeting: 'file:greeting' },
      scripts: { postinstall: 'echo installed >> installs' },
    }),
    'greeting/package.json': '{ "name": "greeting", "version": "1.0.0" }',
    'greeting/index.js': 'module.exports = "hello"',
    '.gitignore': 'secret\ninstalls',
    secret: 'stays here',
  });
  const main = `#!/usr/bin/env node
    const { existsSync, readFileSync } = require('fs');
    const { RANK, WORLD_SIZE, TEXT, CUDA_VISIBLE_DEVICES: gpu } = process.env;
    const files = [require('greeting'), existsSync('secret'), readFileSync('installs', 'utf8')];
    console.log(JSON.stringify({ RANK, WORLD_SIZE, TEXT, gpu, files, args: process.argv.slice(2) }));`;
  writeFileSync(join(cwd, 'main.js'), main, { mode: 0o755 });
  execFileSync('npm', ['install', '--no-audit', '--no-fund'], { cwd, env: environment });
  const TEXT = `hush \${UNSET} ${AWKWARD_ARGUMENTS.join('')}`;
  const flags = ['--ranks', '2', '--gpus-per-rank', '1', '--env', 'TEXT'];
  const { status, stdout, stderr } = await run(flags, ['./main.js', ...AWKWARD_ARGUMENTS], {
    cwd,
    env: { TEXT },
  }).ended;
  expect({ status, stderr }, stdout).toEqual({ status: 0, stderr: '' });
  const reports = [0, 1].map((rank) =>
    JSON.parse(stdout.match(`\\[rank ${rank}\\] (\\{"RANK.*)`)[1]),
  );
  const files = ['hello', false, 'installed\n'];
  expect(reports).toMatchObject(
    ['0', '1'].map((RANK) => ({ RANK, WORLD_SIZE: '2', TEXT, files, args: AWKWARD_ARGUMENTS })),
  );
  expect(reports.map(({ gpu }) => gpu).sort()).toEqual(['0', '1']);
  expect(stdout.match(/hush/g)).toHaveLength(2);
});

it('hides no GPU from a rank that sets none aside, as on this machine', async () => {
  const { stdout } = await run([], shell('echo "GPUs: ${CUDA_VISIBLE_DEVICES-all}"')).ended;
  expect(stdout).toContain('GPUs: all');
});

it('exits as the rank that failed did, once the others are gone', async () => {
  const script = `[ $RANK = 0 ] && { trap '' TERM; sleep 600 & echo "pid $!"; touch ready; wait; }
    until [ -e ready ]; do sleep 0.1; done; printf 'last words'; exit 7`;
  const launcher = run(
    ['--ranks', '2', '--max-restarts', '0', '--grace-ms', '1000'],
    shell(script),
  );
  const { status, stdout, stderr } = await launcher.ended;
  expect(stderr).toContain('RANK_FAILED: Rank 1 exited with 7');
  expect(stdout).toContain('[rank 1] last words\n');
  expect(status).toBe(7);
  expect((await launcher.printed(/pid (\d+)/)).filter(isAlive)).toEqual([]);
});

it("stops the jobs on a signal, with more grace than Ray's three seconds", async () => {
  const script = `trap 'sleep 4; echo saved; exit' TERM; sleep 600 & echo "pid $$"; wait`;
  const launcher = run(['--ranks', '2'], shell(script));
  const pids = await launcher.printed(/pid (\d+)/, 2);
  launcher.child.kill('SIGINT');
  const { signal, stdout } = await launcher.ended;
  expect(signal).toBe('SIGINT');
  expect(stdout.match(/\] saved\n/g)).toHaveLength(2);
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await unfinishedJobs()).toEqual([]);
});

it('loses and repeats no line and no job when connections drop', async () => {
  const sockets: Socket[] = [];
  let submissions = 0;
  const proxy = createServer((near) => {
    const far = connect(8265, '127.0.0.1');
    sockets.push(near, far);
    for (const socket of [near, far]) socket.on('error', () => {});
    near.once('data', (head) => {
      const losesReply = head.toString().startsWith('POST /api/jobs/ ') && ++submissions === 1;
      if (losesReply) far.once('data', () => near.destroy());
      else far.pipe(near);
    });
    near.pipe(far);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const flag = join(newFolder(), 'go');
  const script = `seq -f é%g 1 500; until [ -e ${flag} ]; do sleep 0.1; done; seq -f é%g 501 5000`;
  const { output, lines } = recordOutput();
  const running = createCluster({ type: 'ray', url, token }).run(shell(script), {
    output,
    cwd: newFolder(),
  });
  await until(() => lines().includes('[rank 0] é500'));
  for (const socket of sockets) socket.destroy();
  writeFileSync(flag, '');
  expect(await running).toEqual({ restarts: 0 });
  expect(submissions).toBe(2);
  expect(lines().filter((line) => !/Runtime env|Running entrypoint/.test(line))).toEqual(
    Array.from({ length: 5000 }, (_, n) => `[rank 0] é${n + 1}`),
  );
});

it('gives up on a rank that finds no room, and does not let it run later', async () => {
  const holder = run(['--cpus-per-rank', '3'], shell('echo holding $$; exec sleep 600'));
  await holder.printed(/holding \d/);
  const flag = join(newFolder(), 'ran');
  const { status, stderr } = await run(
    ['--start-timeout-ms', '1000'],
    shell(`sleep 20; touch ${flag}`),
  ).ended;
  expect(stderr).toMatch(/CLUSTER_TOO_SMALL: Ray did not start rank 0 of 1 in time/);
  expect(status).toBe(125);
  holder.child.kill();
  await holder.ended;
  await until(async () => (await unfinishedJobs()).length === 0);
  expect(existsSync(flag)).toBe(false);
});

it.each([
  [['--ranks', '4'], {}, /CLUSTER_TOO_SMALL: .* 4 ranks .* room for 3 on 1 Ray node/],
  [['--gpus-per-rank', '3'], {}, /CLUSTER_TOO_SMALL: .* room for 0/],
  [[], { RAY_AUTH_TOKEN: '' }, /CLUSTER_REFUSED: .* 401 .* Set RAY_AUTH_TOKEN/],
  [[], { RAY_AUTH_TOKEN: 'wrong' }, /CLUSTER_REFUSED: .* 403 .* Set RAY_AUTH_TOKEN/],
])('refuses %j with %j before it submits anything', async (flags, env, message) => {
  const before = (await askRay('jobs/', token)).length;
  const { status, stderr } = await run(flags, ['true'], { env }).ended;
  expect(stderr).toMatch(message);
  expect(status).toBe(125);
  expect(await askRay('jobs/', token)).toHaveLength(before);
});
