/** What Ray is asked to run for one rank. */
import { join, quote } from 'shlex';
import type { RunSettings } from '../run-options.js';
import type { Launch } from '../supervise.js';
import type { Project } from './project.js';

export interface JobRequest {
  submission_id: string;
  entrypoint: string;
  entrypoint_num_cpus: number;
  entrypoint_num_gpus: number;
  runtime_env: { working_dir: string; env_vars: Record<string, string> };
}

export function writeSubmission(
  run: RunSettings,
  launch: Launch,
  { name, setup }: Project,
): JobRequest {
  const steps = Object.entries(launch.env).map((pair) => `export ${quote(pair.join('='))}`);
  if (setup) {
    // The ranks on a node share one copy of the project, so the first sets it up for all.
    const once = `[ -e .dogear-ready ] || { sh -c ${quote(setup)} && touch .dogear-ready; }`;
    steps.push(join(['flock', '-o', '.', 'sh', '-c', once]));
  }
  // Ray expands a $ in a variable, and logs the entrypoint, so variables fit in neither as they are.
  const prelude = Buffer.from(steps.join(' && ')).toString('base64');
  return {
    submission_id: `dogear-${launch.attempt}-rank-${launch.rank}`,
    // Without exec, Ray would watch the shell and not the rank.
    entrypoint: `eval "$(echo "$DOGEAR_PRELUDE" | base64 -d || echo exit 1)" && exec ${join(run.command)}`,
    entrypoint_num_cpus: run.cpusPerRank,
    entrypoint_num_gpus: run.gpusPerRank,
    runtime_env: {
      working_dir: `gcs://${name}`,
      env_vars: {
        DOGEAR_PRELUDE: prelude,
        RAY_JOB_STOP_WAIT_TIME_S: `${Math.ceil(run.graceMs / 1000)}`,
        // Ray would hide all GPUs from a rank that sets none aside, though a local one sees them.
        RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO: '0',
      },
    },
  };
}
