import { warn } from '../../errors.js';
import type { Timeouts } from '../cluster-options.js';
import type { Launcher } from '../launcher.js';
import type { RunSettings } from '../run-options.js';
import { supervise, type Ending, type Launch, type RunResult } from '../supervise.js';
import type { RayClient } from './client.js';
import { RankJob } from './job.js';
import { packProject, type Project } from './project.js';
import { describeLack, isFixedInSize, measureRoom, tooSmall } from './room.js';
import { writeSubmission } from './submission.js';

/** Runs ranks on a Ray cluster that someone else keeps. */
export function urlLauncher(client: RayClient, timeouts: Timeouts): Launcher {
  return {
    spawn: (signal) => client.greet(signal),
    async run(run, signal) {
      const room = await measureRoom(client, run, signal);
      if (room.ranks < run.ranks) {
        if (await isFixedInSize(client, signal)) throw tooSmall(room, run);
        const wait = `Its autoscaler has ${timeouts.startTimeoutMs} ms to add more.`;
        warn('WAITING_FOR_NODES', `${describeLack(room, run)} ${wait}`);
      }
      return runOnRay(client, run, timeouts, signal);
    },
  };
}

/** The project is packed once, so that a restart runs the same code whatever was edited since. */
export function runOnRay(
  client: RayClient,
  run: RunSettings,
  { startTimeoutMs }: Timeouts,
  signal: AbortSignal,
): Promise<RunResult> {
  const project = packProject(run);
  // Ray drops a project that no job uses, so each attempt sees to it again.
  const uploads: Record<string, Promise<void>> = {};
  async function runRank(launch: Launch): Promise<Ending> {
    await (uploads[launch.attempt] ??= upload(client, project, signal));
    if (launch.stop.aborted) return { status: 1, summary: 'never started' };
    const submission = writeSubmission(run, launch, project);
    return new RankJob(client, run, launch, submission).complete(startTimeoutMs);
  }
  return supervise(runRank, run, signal);
}

async function upload(
  client: RayClient,
  { name, zip }: Project,
  signal: AbortSignal,
): Promise<void> {
  const path = `api/packages/gcs/${name}`;
  // Asking also has Ray keep it for the next ten minutes.
  if (await client.call('GET', path, { signal })) return;
  await client.call('PUT', path, { body: zip, signal });
}
