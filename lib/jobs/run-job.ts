import { CheckpointStore } from '../checkpoint/index.js';
import type { DataLoader } from '../loader/index.js';
import { Committer } from './commit/committer.js';
import { readJobState, type JobState, type RankState } from './commit/job-state.js';
import { readSettings, type JobOptions, type Settings } from './options.js';
import { openPlaces, type Places } from './places.js';
import { Run } from './run.js';
import { openLoader } from './work/input.js';

/** The counts are of committed input rows, over all runs and ranks. */
export interface JobResult {
  /** The rows that `process` has taken. */
  rows: number;
  /** The rows that were set aside in `failed/`. */
  failed: number;
  /** The broken rows that sources have left out. */
  skipped: number;
  /** It is false after a `signal`. */
  finished: boolean;
}

/**
 * Puts a dataset through `process`, and publishes each result exactly once, however often it is
 * killed and run again. No call of `process` outlasts it.
 */
export async function runJob<Row, Args>(options: JobOptions<Row, Args>): Promise<JobResult> {
  const settings = readSettings(options as unknown as JobOptions);
  const places = await openPlaces(settings);
  const { signal } = settings;
  const halt = new AbortController();
  const onAbort = (): void => halt.abort();
  signal?.addEventListener('abort', onAbort);
  let committer: Committer | undefined;
  let loader: DataLoader | undefined;
  let hasStarted = false;
  try {
    const [opened, bookmarks] = await Committer.open(settings, places);
    committer = opened;
    loader = await openLoader(settings, bookmarks, halt.signal);
    const run = new Run(settings, committer, loader, halt);
    await run.recover();
    hasStarted = true;
    const finished = await run.run();
    return toResult(committer.job, finished);
  } catch (thrown) {
    const error = committer ? await committer.abandon(thrown) : thrown;
    if (hasStarted || !signal?.aborted) throw error;
    return toResult(committer?.job ?? (await peek(settings, places)), false);
  } finally {
    signal?.removeEventListener('abort', onAbort);
    await loader?.close();
  }
}

/** For a run that is stopped before it has opened the checkpoint. */
async function peek(settings: Settings, { checkpoint }: Places): Promise<JobState> {
  const store = await CheckpointStore.open(checkpoint, { readOnly: true, rank: 0, worldSize: 1 });
  return readJobState((await store.loadAll<RankState>())?.states, settings);
}

function toResult({ rows, failed, skipped }: JobState, finished: boolean): JobResult {
  return { rows, failed, skipped, finished };
}
