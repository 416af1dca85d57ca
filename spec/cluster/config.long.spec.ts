import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { split } from 'shlex';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { writeConfig } from '../../lib/cluster/provider/config.js';
import { rayEnvironment } from '../../lib/cluster/provider/ray-command.js';
import { startDogear, writeFiles } from './launch.js';

const GOLDEN = fileURLToPath(new URL('golden/version-1.json', import.meta.url));

afterEach(() => void vi.unstubAllEnvs());

/** Its PATH is its home, so the only ray that it can find is one that the test has put there. */
const dogear = (home, ...args) => startDogear(args, { env: { HOME: home, PATH: home } }).ended;

describe("a cluster's configuration", () => {
  it('is printed by --dry-run, which needs no Ray and records nothing', async () => {
    const home = writeFiles({});
    const { status, stdout } = await dogear(
      home,
      'cluster',
      'up',
      '--provider',
      'aws',
      '--dry-run',
    );
    expect(JSON.parse(stdout)).toEqual(JSON.parse(readFileSync(GOLDEN, 'utf8')));
    expect([status, existsSync(join(home, '.dogear'))]).toEqual([0, false]);
  });

  it('keeps conda packages as text, and lets them replace ours', () => {
    const condaPackages = ['nodejs>=22', "x; echo '$y'"];
    const [, install] = writeConfig({ provider: 'aws', condaPackages }).setup_commands as string[];
    expect(split(install).slice(-5)).toEqual([
      'python=3.11',
      'ray-default=2.54.0',
      'boto3',
      ...condaPackages,
    ]);
  });

  it("leaves the zone open in a region that is given, and gives all the user's profile", () => {
    const config = writeConfig({
      provider: { name: 'aws', region: 'eu-west-1', instanceProfile: 'mine' },
    });
    const machine = { node_config: { IamInstanceProfile: { Name: 'mine' } } };
    expect(config).toMatchObject({
      provider: { region: 'eu-west-1', availability_zone: undefined },
      available_node_types: { head: machine, worker: machine },
    });
  });

  it('has Ray use the credentials that it was made with, and the proxy of the moment', () => {
    const credentialsFile = join(writeFiles({ keys: '' }), 'keys');
    vi.stubEnv('AWS_PROFILE', 'then');
    const config = writeConfig({ provider: { name: 'aws', credentialsFile } });
    const now = {
      AWS_PROFILE: 'now',
      AWS_ACCESS_KEY_ID: 'other',
      https_proxy: 'http://127.0.0.1:3128',
    };
    for (const [name, value] of Object.entries(now)) vi.stubEnv(name, value);
    const { AWS_PROFILE, AWS_ACCESS_KEY_ID, AWS_SHARED_CREDENTIALS_FILE, https_proxy } =
      rayEnvironment(config);
    expect([AWS_PROFILE, AWS_ACCESS_KEY_ID, AWS_SHARED_CREDENTIALS_FILE, https_proxy]).toEqual([
      'then',
      undefined,
      credentialsFile,
      now.https_proxy,
    ]);
  });
});

describe('a recorded cluster', () => {
  const RECORD = '.dogear/clusters/dogear.json';

  function homeWithRay(ray: string): string {
    const home = writeFiles({ [RECORD]: readFileSync(GOLDEN), ray });
    chmodSync(join(home, 'ray'), 0o755);
    return home;
  }

  it('stays recorded when ray down fails, and the error says what that costs', async () => {
    const home = homeWithRay('#!/bin/sh\necho expired; exit 1');
    const { status, stderr } = await dogear(home, 'cluster', 'down');
    expect(stderr).toMatch(/CLUSTER_FAILED: .*"expired".* costing money. Run: dogear cluster down/);
    expect([status, existsSync(join(home, RECORD))]).toEqual([1, true]);
    expect((await dogear(home, 'cluster', 'down', 'typo')).stdout).toContain(
      'Still running: dogear',
    );
  });

  it.each([
    ['Requested 5 nodes to shut down.', 0, false, /Removed the machines/],
    ['', 1, true, /CLUSTER_FAILED: These credentials see no machine .* delete ".*dogear.json"/],
  ])('is called removed only if ray down found machines: %j', async (line, ...expected) => {
    const home = homeWithRay(`#!/bin/sh\necho ${line}; echo No nodes remaining.`);
    const { status, stdout, stderr } = await dogear(home, 'cluster', 'down');
    expect([status, existsSync(join(home, RECORD))]).toEqual(expected.slice(0, 2));
    expect(stdout + stderr).toMatch(expected[2]);
  });

  it('says at once that it waits for workers, and what may keep them away', async () => {
    const home = homeWithRay(`#!${process.execPath}
      const nodes = [{ state: 'ALIVE', resources_total: { CPU: 2 } }];
      require('http')
        .createServer((_, reply) => reply.end(JSON.stringify({ data: { result: { result: nodes } } })))
        .listen(process.argv[4], '127.0.0.1');`);
    const args = ['run', '--cluster', 'dogear', '--ranks', '3', 'node'];
    const { child, printed, ended } = startDogear(args, { env: { HOME: home, PATH: home } });
    await printed(/WAITING_FOR_NODES.* room for 2 .* iam:PassRole/);
    child.kill('SIGINT');
    expect((await ended).signal).toBe('SIGINT');
  });

  it('needs Ray for its tunnel', async () => {
    const home = writeFiles({ [RECORD]: readFileSync(GOLDEN) });
    expect((await dogear(home, 'run', '--cluster', 'dogear', 'node')).stderr).toMatch(
      /MISSING_PROGRAM.*"ray"/,
    );
  });

  it('is refused if a later version wrote it', async () => {
    const home = writeFiles({
      [RECORD]: readFileSync(GOLDEN, 'utf8').replace('"version": 1', '"version": 2'),
    });
    expect((await dogear(home, 'cluster', 'down')).stderr).toMatch(
      /UNSUPPORTED_VERSION.* ray down/,
    );
  });
});
