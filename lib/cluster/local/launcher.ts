import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { DogearError } from '../../errors.js';
import type { Launcher } from '../launcher.js';
import { LineWriter } from '../lines.js';
import { runGroup } from '../process-group.js';
import type { RunSettings } from '../run-options.js';
import { supervise, type Ending, type Launch } from '../supervise.js';

/** Runs ranks as child processes. */
export const localLauncher: Launcher = {
  async run(run, signal) {
    const gpus = await shareGpus(run);
    return supervise((launch) => runRank(run, launch, gpus?.[launch.rank]), run, signal);
  },
};

async function runRank(
  run: RunSettings,
  { rank, env, stop }: Launch,
  gpus?: string,
): Promise<Ending> {
  const lines = {
    stdout: new LineWriter(run.stdout, rank, stop),
    stderr: new LineWriter(run.stderr, rank, stop),
  };
  const ending = await runGroup(run.command, {
    cwd: run.cwd,
    env: { ...process.env, ...env, ...(gpus && { CUDA_VISIBLE_DEVICES: gpus }) },
    stop,
    graceMs: run.graceMs,
    onOutput: (bytes, stream) => lines[stream].write(bytes),
    advice: 'Expected a program on the PATH, such as node, with its arguments given apart.',
  });
  await Promise.all([lines.stdout.end(), lines.stderr.end()]);
  return ending;
}

/** Each rank's `CUDA_VISIBLE_DEVICES`, if the run asks for GPUs. */
async function shareGpus({ ranks, gpusPerRank, env }: RunSettings): Promise<string[] | undefined> {
  if (gpusPerRank === 0) return undefined;
  const list = env.CUDA_VISIBLE_DEVICES ?? process.env.CUDA_VISIBLE_DEVICES ?? (await askDriver());
  // CUDA reads the list only up to an invalid index, so -1 is a common way to hide all GPUs.
  const gpus = list.split(/(?:^|,)\s*-/)[0].match(/[^\s,]+/g) ?? [];
  if (gpus.length < ranks * gpusPerRank) {
    const problem = `The ranks need ${ranks * gpusPerRank} GPUs in all; found ${gpus.length}.`;
    const advice = 'Ask for fewer ranks or GPUs, or check CUDA_VISIBLE_DEVICES and nvidia-smi.';
    throw new DogearError('CLUSTER_TOO_SMALL', `${problem} ${advice}`);
  }
  return Array.from({ length: ranks }, (_, rank) =>
    gpus.slice(rank * gpusPerRank, (rank + 1) * gpusPerRank).join(','),
  );
}

function askDriver(): Promise<string> {
  const args = ['--query-gpu=uuid', '--format=csv,noheader'];
  return promisify(execFile)('nvidia-smi', args, { timeout: 60_000 }).then(
    ({ stdout }) => stdout,
    () => '',
  );
}
