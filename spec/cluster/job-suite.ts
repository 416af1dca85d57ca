import { execSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { join as joinWords } from 'shlex';
import { expect, it } from 'vitest';
import { openStorage } from '../../lib/storage/index.js';
import { built, startDogear, until, writeFiles } from './launch.js';

/** Stands for installing Dogear. */
export const LINK_DOGEAR = `mkdir node_modules && ${joinWords(['ln', '-s', built('..'), 'node_modules/dogear'])}`;

interface Setting {
  /** Where the checkpoints and the output go. */
  place: string;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
}

/** The same job, unchanged, wherever `prepare` says. */
export function describeJob(prepare: () => Promise<Setting>) {
  async function setUp() {
    const { place, flags = [], env } = await prepare();
    const cwd = writeFiles({ 'job.mjs': readFileSync(new URL('job.js', import.meta.url)) });
    execSync(LINK_DOGEAR, { cwd });
    const go = join(writeFiles({}), 'go');
    const output = await openStorage(`${place}/output`);
    async function readOutput() {
      const keys = (await output.list('')).filter((key) => key.endsWith('.jsonl'));
      const files = await Promise.all(keys.map((key) => output.get(key)));
      return Buffer.concat(files)
        .toString()
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    }
    return {
      start: (...more) =>
        startDogear(['run', ...flags, ...more, '--', 'node', 'job.mjs', place, go], { cwd, env }),
      release: () => writeFileSync(go, ''),
      outputAppeared: () => until(async () => (await readOutput()).length > 0),
      /** Checks that each row is there once, and gives the ranks whose work each attempt left. */
      async check() {
        const rows = await readOutput();
        expect(rows.map(({ id }) => id).sort((a, b) => a - b)).toEqual([...Array(3000).keys()]);
        const ranksOf = (attempt) =>
          new Set(rows.filter(({ by }) => by === attempt).map(({ rank }) => rank));
        return [...new Set(rows.map(({ by }) => by))]
          .map((attempt) => ranksOf(attempt).size)
          .sort();
      },
    };
  }

  it('gives each row once when one of two ranks is killed after output has appeared', async () => {
    const job = await setUp();
    const launcher = job.start('--ranks', '2', '--grace-ms', '200');
    const [pid] = await launcher.printed(/\[rank 1\] pid (\d+)\n/);
    await job.outputAppeared();
    process.kill(Number(pid), 'SIGKILL');
    job.release();
    const { status, stdout, stderr } = await launcher.ended;
    expect(stderr).toContain('Rank 1 was killed by SIGKILL. Restarting all ranks (1 of 3).');
    expect(stdout.match(/finished 3000/g)).toHaveLength(2);
    expect(status).toBe(0);
    expect(await job.check()).toHaveLength(2);
  });

  it('finishes on three ranks what was stopped on two', async () => {
    const job = await setUp();
    const first = job.start('--ranks', '2');
    await job.outputAppeared();
    first.child.kill('SIGTERM');
    const { signal, stdout } = await first.ended;
    expect(signal).toBe('SIGTERM');
    expect(stdout.match(/stopped \d+/g)).toHaveLength(2);
    job.release();
    const { status, stderr } = await job.start('--ranks', '3', '--max-restarts', '0').ended;
    expect(status, stderr).toBe(0);
    expect(await job.check()).toEqual([2, 3]);
  });
}
