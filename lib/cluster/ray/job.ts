import { constants } from 'node:os';
import { DogearError, quoteWhole, warn } from '../../errors.js';
import { LineWriter } from '../lines.js';
import { pause } from '../pause.js';
import type { RunSettings } from '../run-options.js';
import type { Ending, Launch } from '../supervise.js';
import type { RayClient } from './client.js';
import { JobLog } from './log.js';
import type { JobRequest } from './submission.js';

/** How long a stopped job that has no room is watched. Ray ends it once it has. */
const PENDING_STOP_MS = 5000;
/** A proxy that is reloading also answers 404, and a job that is given up for that would run on. */
const READS_OF_LOST_JOB = 6;
const POLL_MS = 500;

interface Status {
  status: 'PENDING' | 'RUNNING' | 'STOPPED' | 'SUCCEEDED' | 'FAILED';
  message?: string;
  error_type?: string;
  /** Negative for a signal. */
  driver_exit_code?: number | null;
}

/** One rank in one attempt, as a Ray job. */
export class RankJob {
  readonly #id: string;
  #log: JobLog | undefined;
  #stoppedAt: number | undefined;

  constructor(
    readonly client: RayClient,
    readonly run: RunSettings,
    readonly launch: Launch,
    readonly submission: JobRequest,
  ) {
    this.#id = submission.submission_id;
  }

  async complete(startTimeoutMs: number): Promise<Ending> {
    let ending: Ending | undefined;
    try {
      await this.#submit();
      return (ending = await this.#watch(startTimeoutMs));
    } catch (error) {
      const problem = `A job may be left running. End it with: ray job stop ${this.#id}`;
      await this.#stop().catch(() => warn('JOB_LEFT', problem));
      throw error;
    } finally {
      await this.#log?.finish(ending !== undefined);
    }
  }

  /** Ray takes an id only once, so a submission that is sent again starts no second job. */
  async #submit(): Promise<void> {
    const isStillNeeded = async (): Promise<boolean> => !(await this.#read());
    try {
      await this.client.call('POST', 'api/jobs/', { body: this.submission, isStillNeeded });
    } catch (error) {
      // After a lost reply, Ray refuses the second try because the first got through.
      if ((error as DogearError).code !== 'CLUSTER_REFUSED' || (await isStillNeeded())) throw error;
    }
  }

  async #watch(startTimeoutMs: number): Promise<Ending> {
    const { stop, rank } = this.launch;
    const submittedAt = performance.now();
    for (;;) {
      if (stop.aborted) await this.#stop();
      const job = await this.#find();
      if (!job) return { status: 1, summary: 'is no longer known to Ray' };
      const isPending = job.status === 'PENDING';
      const isLate = isPending && !stop.aborted && performance.now() - submittedAt > startTimeoutMs;
      if (isLate || job.error_type === 'JOB_SUPERVISOR_ACTOR_START_TIMEOUT') throw this.#noRoom();
      if (!isPending) {
        this.#log ??= new JobLog(
          this.client,
          this.#id,
          new LineWriter(this.run.stdout, rank, stop),
        );
        if (job.status !== 'RUNNING') return readEnding(job);
      }
      const sinceStop = performance.now() - (this.#stoppedAt ?? Infinity);
      if (isPending && sinceStop > PENDING_STOP_MS) return { status: 1, summary: 'never started' };
      if (sinceStop > this.run.graceMs + 1000 + this.client.timeoutMs) {
        const problem = `Ray did not stop the job ${this.#id}. See its dashboard.`;
        throw new DogearError('CLUSTER_FAILED', problem);
      }
      // However many ranks there are, Ray gets at most 50 requests a second.
      await pause(Math.max(POLL_MS, this.run.ranks * 20), stop.aborted ? undefined : stop);
    }
  }

  #read(): Promise<Status | undefined> {
    return this.client.call('GET', `api/jobs/${this.#id}`);
  }

  /** Gives nothing only if the job stays unknown. */
  async #find(): Promise<Status | undefined> {
    for (let reads = 1; ; reads++) {
      const job = await this.#read();
      if (job || reads === READS_OF_LOST_JOB) return job;
      await pause(POLL_MS);
    }
  }

  async #stop(): Promise<void> {
    if (this.#stoppedAt !== undefined || !(await this.#find())) return;
    await this.client.call('POST', `api/jobs/${this.#id}/stop`);
    this.#stoppedAt = performance.now();
  }

  #noRoom(): DogearError {
    const problem = `Ray did not start rank ${this.launch.rank} of ${this.run.ranks} in time.`;
    const advice = 'Ask for fewer ranks, add nodes, end other jobs, or raise startTimeoutMs.';
    return new DogearError('CLUSTER_TOO_SMALL', `${problem} ${advice}`);
  }
}

function readEnding({ status, message = '', driver_exit_code: code }: Status): Ending {
  if (status === 'SUCCEEDED') return { status: 0, summary: 'exited with 0' };
  if (status === 'STOPPED') return { status: 143, summary: 'was stopped on Ray' };
  if (!code) return { status: 1, summary: `failed on Ray: ${quoteWhole(message.slice(0, 500))}` };
  if (code > 0) return { status: code, summary: `exited with ${code}` };
  const name = Object.entries(constants.signals).find(([, number]) => number === -code)?.[0];
  return { status: 128 - code, summary: `was killed by ${name ?? `signal ${-code}`}` };
}
