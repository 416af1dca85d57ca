import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { DogearError, warn } from '../errors.js';
import { Interruption } from './interruption.js';
import type { RunSettings } from './run-options.js';

/** Settles when nothing of the rank is left. It rejects only for what a restart would not cure. */
type RunRank = (launch: Launch) => Promise<Ending>;

export interface Launch {
  rank: number;
  /** Names this start of all ranks. */
  attempt: string;
  env: Record<string, string>;
  /** Its reason is the name of the signal that the rank should get. */
  stop: AbortSignal;
}

export interface Ending {
  /** As a shell gives it: 0 for success, and 128 plus its number for a signal. */
  status: number;
  /** Such as "exited with 3". */
  summary: string;
}

/**
 * What `cluster.run` returns once all ranks have succeeded.
 *
 * @example
 * const { restarts } = await cluster.run(['node', 'job.js'], { ranks: 2 });
 */
export interface RunResult {
  /** How often the ranks were started again. */
  restarts: number;
}

/** The cause of a `RANK_FAILED` error: the first rank to fail in the last attempt. */
export interface RankFailure extends Ending {
  rank: number;
}

/** Runs all ranks until they have all succeeded in one attempt. Attempts never overlap. */
export async function supervise(
  runRank: RunRank,
  run: RunSettings,
  signal: AbortSignal,
): Promise<RunResult> {
  const id = randomBytes(6).toString('hex');
  for (let restarts = 0; ; restarts++) {
    signal.throwIfAborted();
    const failure = await runAttempt(runRank, run, `${id}-${restarts}`, signal);
    // Ranks that stop cleanly when told to have not finished their work.
    signal.throwIfAborted();
    if (!failure) return { restarts };
    const problem = `Rank ${failure.rank} ${failure.summary}`;
    if (restarts === run.maxRestarts) {
      const advice = 'See its output for the cause; the same command resumes from the checkpoint.';
      const message = `${problem}, with no restart left of ${run.maxRestarts}. ${advice}`;
      throw new DogearError('RANK_FAILED', message, { cause: failure });
    }
    const count = `${restarts + 1} of ${run.maxRestarts}`;
    warn('RANKS_RESTARTED', `${problem}. Restarting all ranks (${count}).`);
  }
}

async function runAttempt(
  runRank: RunRank,
  run: RunSettings,
  attempt: string,
  signal: AbortSignal,
): Promise<RankFailure | undefined> {
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  const stop = (): void =>
    stopper.abort(signal.reason instanceof Interruption ? signal.reason.signal : 'SIGTERM');
  const failures: RankFailure[] = [];
  const errors: unknown[] = [];

  async function watch(rank: number): Promise<void> {
    const own = { RANK: `${rank}`, WORLD_SIZE: `${run.ranks}`, DOGEAR_ATTEMPT: attempt };
    const env = { ...run.env, ...own };
    try {
      const ending = await runRank({ rank, attempt, env, stop: stopper.signal });
      if (ending.status === 0) return;
      failures.push({ rank, ...ending });
    } catch (error) {
      errors.push(error);
    }
    stop();
  }

  signal.addEventListener('abort', stop);
  await Promise.all(Array.from({ length: run.ranks }, (_, rank) => watch(rank)));
  signal.removeEventListener('abort', stop);
  if (errors.length > 0) throw errors[0];
  return failures[0];
}
