import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { DogearError } from '../../errors.js';
import type { Run } from '../run-options.js';

/** Each rank's `CUDA_VISIBLE_DEVICES`, if the run asks for GPUs. */
export async function shareGpus({ ranks, gpusPerRank, env }: Run): Promise<string[] | undefined> {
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
