import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { createCluster } from '../../lib/cluster/index.js';
import { newFolder } from '../folders.js';
import { AWKWARD_ARGUMENTS, built, isAlive, recordOutput } from './launch.js';
import { startDogear, startNode, until } from './launch.js';

const shell = (script) => ['sh', '-c', script];
const run = (flags, command, options?) => startDogear(['run', ...flags, '--', ...command], options);

describe('dogear run', () => {
  it('tells each rank who it is, and prefixes both of its streams', async () => {
    const script = 'echo "$RANK/$WORLD_SIZE $A $B $PWD"; printf "$DOGEAR_ATTEMPT" >&2';
    const cwd = newFolder();
    const flags = ['--ranks', '2', '--env', 'A=x=y', '--env', 'RANK=9', '--cwd', cwd];
    const env = { ...process.env, B: 'inherited' };
    const { status, stdout, stderr } = await run(flags, shell(script), { env }).ended;
    expect(status).toBe(0);
    expect(stdout.trim().split('\n').sort()).toEqual([
      `[rank 0] 0/2 x=y inherited ${cwd}`,
      `[rank 1] 1/2 x=y inherited ${cwd}`,
    ]);
    expect(stderr).toMatch(/^\[rank \d\] (\w+-0)\n\[rank \d\] \1\n$/);
  });

  it('passes arguments as text, also without --', async () => {
    const command = ['node', '-p', 'JSON.stringify(process.argv.slice(1))', '--'];
    const { stdout } = await startDogear(['run', ...command, ...AWKWARD_ARGUMENTS]).ended;
    expect(stdout).toBe(`[rank 0] ${JSON.stringify(AWKWARD_ARGUMENTS)}\n`);
  });

  it.each([
    [
      ['--max-restarts', '1'],
      shell('exit 7'),
      7,
      /\(1 of 1\)[^]*RANK_FAILED: Rank 0 exited with 7/,
    ],
    [['--max-restarts', '0'], shell('kill -9 $$'), 137, /^dogear.* was killed by SIGKILL/],
    [[], ['node train.js'], 127, /^dogear: MISSING_PROGRAM: .*"node train.js"/],
    [[], ['/dev/null/node'], 127, /^dogear: MISSING_PROGRAM: .*ENOTDIR/],
    [['--ranks', '0'], ['true'], 125, /INVALID_ARGUMENT.* ranks; found 0/],
    [['--ranks', 'two'], ['true'], 125, /Expected a whole number/],
    [['--env', 'NEVER_SET'], ['true'], 125, /not set here/],
  ])('with %j %j exits with %i', async (flags, command, expected, message) => {
    const { status, stderr } = await run(flags, command).ended;
    expect(stderr).toMatch(message);
    expect(status).toBe(expected);
  });

  it.each(['SIGINT', 'SIGTERM', 'SIGHUP'])('passes on %s, waits, and ends by it', async (name) => {
    const program = `process.once('${name}', (name) => setTimeout(() => {
      console.log('saved after', name); process.exit(); }, 100));
      setInterval(() => {}, 1000); console.log('ready')`;
    // The shell, like npm, is gone before the program has saved.
    const launcher = run(['--ranks', '2'], [...shell('node -e "$0"; true'), program]);
    await launcher.printed(/ready/, 2);
    launcher.child.kill(name as NodeJS.Signals);
    const { signal, stdout } = await launcher.ended;
    expect(stdout.match(/saved after \w+/g)).toEqual(Array(2).fill(`saved after ${name}`));
    expect(signal).toBe(name);
  });

  it.each([
    ['the command', (command, cwd) => run([], command, { cwd })],
    [
      'the library',
      (command, cwd) => {
        const program = 'require(process.argv[1]).createCluster().run(process.argv.slice(2))';
        return startNode(['-e', program, built('lib/cluster/index.js'), ...command], { cwd });
      },
    ],
  ])('lets ranks save when Ctrl-C has also ended the reader of %s', async (_, start) => {
    const cwd = newFolder();
    const save = 'for n in 1 2; do echo saving; echo saving >&2; sleep 0.1; done; touch saved';
    const script = `trap '${save}; exit' INT; echo ready; while :; do sleep 0.05; done`;
    const { child, printed, ended } = start(shell(script), cwd);
    await printed(/ready/);
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
    child.kill('SIGINT');
    expect((await ended).signal).toBe('SIGINT');
    expect(existsSync(join(cwd, 'saved'))).toBe(true);
  });

  it.each(['SIGTERM', 'SIGKILL'] as const)('leaves no stubborn process after %s', async (name) => {
    const script = 'trap "" TERM; sleep 600 & echo "pid $!"; echo "pid $$"; wait';
    const launcher = run(['--ranks', '2', '--grace-ms', '50'], shell(script));
    const pids = await launcher.printed(/pid (\d+)\n/, 4);
    expect(pids.filter(isAlive)).toHaveLength(4);
    launcher.child.kill(name);
    await until(() => !pids.some(isAlive));
    expect((await launcher.ended).signal).toBe(name);
  });
});

describe('a local cluster', () => {
  it('stops all ranks when one fails, and only then starts them again', async () => {
    const script = `echo "start $DOGEAR_ATTEMPT"
      case $DOGEAR_ATTEMPT/$RANK in
        *-0/0) trap 'sleep 0.1; echo stopped; exit 5' TERM; sleep 600 & touch ready; wait;;
        *-0/1) until [ -e ready ]; do sleep 0.01; done; exit 3;;
      esac`;
    const { output, lines } = recordOutput();
    const result = await createCluster().run(shell(script), { ranks: 2, output, cwd: newFolder() });
    expect(result).toEqual({ restarts: 1 });
    const events = lines().map((line) => line.replace(/^\[rank \d\] (start \w+-)?/, ''));
    expect(events).toEqual(['0', '0', 'stopped', '1', '1']);
  });

  it('blames the rank that failed first', async () => {
    const command = shell('[ $RANK = 2 ] && exit 3; sleep 600');
    await expect(createCluster().run(command, { ranks: 3, maxRestarts: 0 })).rejects.toMatchObject({
      code: 'RANK_FAILED',
      cause: { rank: 2, status: 3 },
    });
  });

  it('lets the others go on when a rank has finished, and ends what that one left', async () => {
    const script = '[ $RANK = 0 ] && { sleep 600 & echo $!; exit; }; sleep 0.2; echo last';
    const { output, lines } = recordOutput();
    await createCluster().run(shell(script), { ranks: 2, output });
    const [first, second] = lines().sort();
    expect(second).toBe('[rank 1] last');
    await until(() => !isAlive(first.replace('[rank 0] ', '')));
  });

  it('does not wait for a daemon that holds its output open', async () => {
    const { output, lines } = recordOutput();
    const script = `setsid sh -c 'echo $$; touch left; exec sleep 600' &
      until [ -e left ]; do sleep 0.01; done`;
    await createCluster().run(shell(script), { output, graceMs: 0, cwd: newFolder() });
    expect(process.kill(Number(lines()[0].replace('[rank 0] ', '')))).toBe(true);
  });

  it('gives grace to a program whose wrapper has gone and whose output goes to a file', async () => {
    const [cluster, cwd] = [createCluster(), newFolder()];
    const program = `trap 'sleep 0.3; touch saved; exit' TERM; touch ready
      while :; do sleep 0.05; done`;
    const command = [...shell('sh -c "$0" >log 2>&1; true'), program];
    const outcome = cluster.run(command, { cwd }).catch(({ code }) => code);
    await until(() => existsSync(join(cwd, 'ready')));
    await cluster.destroy();
    expect([await outcome, existsSync(join(cwd, 'saved'))]).toEqual(['CLOSED', true]);
  });

  it('can be destroyed while its output takes nothing', async () => {
    const [cluster, output] = [createCluster(), new Writable({ write() {} })];
    const outcome = cluster.run(['yes'], { output }).catch(({ code }) => code);
    await until(() => output.writableLength > 0);
    await cluster.destroy();
    expect(await outcome).toBe('CLOSED');
  });

  it('keeps long lines whole, and bytes that are not text', async () => {
    const cwd = newFolder();
    const line = (rank) => Buffer.from(`${rank}\xff\xe2\x80\xa8\r`.repeat(30_000), 'latin1');
    for (const rank of [0, 1]) writeFileSync(join(cwd, `${rank}`), line(rank));
    const { output, bytes } = recordOutput();
    await createCluster().run(shell('cat $RANK; echo; cat $RANK'), { ranks: 2, output, cwd });
    const expected = [0, 0, 1, 1].map((rank) => `[rank ${rank}] ${line(rank).toString('latin1')}`);
    expect(bytes().toString('latin1').split('\n').sort()).toEqual(['', ...expected]);
  });

  it('gives each rank its own GPUs, and refuses to share them', async () => {
    const { output, lines } = recordOutput();
    const runOn = (CUDA_VISIBLE_DEVICES) =>
      createCluster().run(shell('echo $CUDA_VISIBLE_DEVICES'), {
        ...{ ranks: 2, gpusPerRank: 2, output, env: { CUDA_VISIBLE_DEVICES } },
      });
    await runOn('3,GPU-a-1, 1,0,2');
    expect(lines().sort()).toEqual(['[rank 0] 3,GPU-a-1', '[rank 1] 1,0']);
    await expect(runOn('0,1,2,-1,3')).rejects.toThrow(/need 4 GPUs in all; found 3/);
  });

  it.each(['signal', 'destroy'])('stops on %s, and does not call that success', async (how) => {
    const [cluster, controller] = [createCluster(), new AbortController()];
    const { output, lines } = recordOutput();
    const listeners = process.listenerCount('SIGINT');
    const script = `trap 'echo saved; exit 0' TERM; (echo ready; exec sleep 600) & wait`;
    const options = { output, signal: controller.signal };
    const outcome = cluster.run(shell(script), options).catch(String);
    await until(() => lines().length > 0);
    if (how === 'signal') controller.abort(new Error('enough'));
    else await Promise.all([cluster.destroy(), cluster[Symbol.asyncDispose]()]);
    expect(await outcome).toMatch(how === 'signal' ? /enough/ : /was destroyed/);
    expect(lines()).toEqual(['[rank 0] ready', '[rank 0] saved']);
    expect(process.listenerCount('SIGINT')).toBe(listeners);
  });

  it('leaves the end to a program that listens for the signal itself', async () => {
    const program = startNode([
      '-e',
      `process.once('SIGINT', () => {});
      require(process.argv[1]).createCluster().run(['sh', '-c', 'echo ready; exec sleep 600'])
        .catch((error) => console.log(error.code, error.message));`,
      built('lib/cluster/index.js'),
    ]);
    await program.printed(/ready/);
    program.child.kill('SIGINT');
    const { status, stdout } = await program.ended;
    expect(stdout).toContain('CLOSED The cluster was stopped by SIGINT');
    expect(status).toBe(0);
  });
});
