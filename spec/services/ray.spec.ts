/**
 * Ray calls outside addresses unless told not to, and some of its commands kill processes by name.
 * So its specs, in isolated/, run where loopback is the only network and no other process is seen.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { newFolder } from '../folders.js';

const UNSHARE = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
const VITEST = [
  'node_modules/vitest/vitest.mjs',
  'run',
  '--config',
  'spec/services/isolated/config.ts',
];

it.concurrent.for([
  ['runs ranks on a real Ray node', 'jobs'],
  ['creates and removes machines with the real ray up and ray down, in moto', 'machines'],
])('%s', { timeout: 900_000 }, async ([, file], { onTestFinished }) => {
  // Ray's processes outlive `ray start` and go on writing, so their files are removed from here:
  // when the namespace's first process has ended, so have all the others.
  const home = newFolder(onTestFinished);
  const user = process.getuid() === 0 ? [] : ['--map-root-user'];
  // The shell stays, as the first process, to wait for orphans.
  const shell = ['sh', '-c', 'ip link set lo up && "$@"; exit $?', 'sh'];
  const child = spawn(
    'unshare',
    [...user, ...UNSHARE, ...shell, process.execPath, ...VITEST, `${file}.isolated`],
    {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: {
        PATH: `${dirname(process.execPath)}:/usr/sbin:/usr/bin:/sbin:/bin`,
        HOME: home,
        TMPDIR: home,
        NO_COLOR: '1',
      },
    },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  console.log(stdout, stderr);
  expect(status).toBe(0);
  expect(stdout).toMatch(/Tests +(\d+) passed \(\1\)/);
});
