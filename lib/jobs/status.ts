import { DogearError, quoteWhole } from '../errors.js';
import type { Storage } from '../storage/index.js';
import { Checkpoints } from './commit/checkpoints.js';
import type { InputChanges } from './commit/job-state.js';

/** A job as of its last commit. What is not known is null. */
export interface JobStatus {
  rows: number;
  failed: number;
  skipped: number;
  /** Whether its last run got to the end. */
  finished: boolean;
  version: string | null;
  ranks: number;
  /** With `versionOf`, what the last run has done. */
  changes: InputChanges | null;
  /** When rows were last committed, in ISO 8601. */
  lastProgressAt: string | null;
  /** These three are as that run saw them then. */
  rowsPerSecond: number | null;
  remaining: number | null;
  secondsLeft: number | null;
  /** An input file that turned out damaged after rows of it were processed. */
  suspectFile: string | null;
}

/** Only reads, and so is safe beside a running job. */
export async function readStatus(checkpoint: Storage): Promise<JobStatus> {
  const saved = await Checkpoints.peek(checkpoint);
  if (!saved) {
    const problem = `No job has saved anything in ${quoteWhole(checkpoint.url)} yet.`;
    throw new DogearError('WRONG_JOB', `${problem} Give the location of a job's checkpoint.`);
  }
  const { rows, failed, skipped, finished, version, progress, suspect, changes } = saved.job;
  const rowsPerSecond = progress?.rowsPerSecond ?? null;
  const remaining = finished ? 0 : (progress?.remaining ?? null);
  return {
    ...{ rows, failed, skipped, finished, version, changes, ranks: saved.bookmarks.length },
    lastProgressAt: progress && new Date(progress.at).toISOString(),
    rowsPerSecond,
    remaining,
    secondsLeft: remaining && (rowsPerSecond ? remaining / rowsPerSecond : null),
    suspectFile: suspect?.file ?? null,
  };
}
