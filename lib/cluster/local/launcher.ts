import type { Launcher } from '../launcher.js';
import { LineWriter } from '../lines.js';
import { runGroup } from '../process-group.js';
import type { Run } from '../run-options.js';
import { supervise, type Ending, type Launch } from '../supervise.js';
import { shareGpus } from './gpus.js';

/** Runs ranks as child processes. */
export const localLauncher: Launcher = {
  async run(run, signal) {
    const gpus = await shareGpus(run);
    return supervise((launch) => runRank(run, launch, gpus?.[launch.rank]), run, signal);
  },
};

async function runRank(run: Run, { rank, env, stop }: Launch, gpus?: string): Promise<Ending> {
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
