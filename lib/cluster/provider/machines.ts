import { spawnSync } from 'node:child_process';
import type { Writable } from 'node:stream';
import { join } from 'shlex';
import { DogearError, quote } from '../../errors.js';
import { guard } from '../guard.js';
import { killAllGroups } from '../process-group.js';
import type { Config } from './config.js';
import { rayEnvironment, runRay } from './ray-command.js';
import { createRecord, deleteRecord, recordPath } from './records.js';

const UP_TIMEOUT_MS = 60 * 60_000;
const DOWN_TIMEOUT_MS = 15 * 60_000;
const UP = ['up', '--yes', '--no-config-cache', '--disable-usage-stats'];
const DOWN = ['down', '--yes'];

/** The machines that this process creates. Unless they are kept, they end when it does. */
export class Machines {
  /** Set while there may be machines that are ours to remove. */
  #disown: (() => void) | undefined;

  constructor(
    readonly config: Config,
    readonly output?: Writable,
  ) {}

  async up(timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { config, output } = this;
    createRecord(config);
    this.#arm([]);
    try {
      await this.#checkNameIsFree(timeoutMs, signal);
    } catch (error) {
      this.#forget();
      throw error;
    }
    this.#arm(['ray', ...DOWN, recordPath(config.cluster_name)]);
    const outcome = await runRay(config, UP, { signal, output, timeoutMs: UP_TIMEOUT_MS });
    signal.throwIfAborted();
    if (outcome.succeeded) return;
    let aftermath = 'No machine is left. Correct that, and try again.';
    await this.down().catch((error: Error) => {
      // A fault that stops ray up before it launches anything stops ray down too.
      if (/Launching|Acquiring|Setting up head/.test(outcome.printed)) aftermath = error.message;
      else this.#forget();
    });
    throw new DogearError('CLUSTER_FAILED', `${outcome.report} ${aftermath}`);
  }

  async down(): Promise<void> {
    if (!this.#disown) return;
    await tearDown(this.config, this.output);
    this.#forget();
  }

  /** Leaves the machines running, whatever becomes of this process. */
  keep(): void {
    this.#disown?.();
    this.#disown = undefined;
  }

  #forget(): void {
    deleteRecord(this.config.cluster_name);
    this.keep();
  }

  /** Has `teardown` run, and the record deleted, however this process ends. */
  #arm(teardown: string[]): void {
    this.keep();
    const name = this.config.cluster_name;
    const steps = [teardown, ['rm', '-f', recordPath(name)]].filter((step) => step.length > 0);
    const script = steps.map(join).join(' && ');
    const env = rayEnvironment(this.config);
    // The pause lets the guard of a `ray up` that is under way end it first.
    const release = guard(`sleep 1; ${script}`, env);
    const atExit = (): void => {
      killAllGroups();
      const { status } = spawnSync('/bin/sh', ['-c', script], {
        env,
        stdio: 'ignore',
        timeout: DOWN_TIMEOUT_MS,
      });
      if (status === 0) return release();
      console.error(mayBeRunning(name));
      process.exitCode ||= 1;
    };
    process.on('exit', atExit);
    this.#disown = () => {
      process.off('exit', atExit);
      release();
    };
  }

  /** `ray up` would take over a colleague's cluster of the same name, and we would then remove it. */
  async #checkNameIsFree(timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { cluster_name: name, provider } = this.config;
    const outcome = await runRay(this.config, ['get-head-ip'], { signal, timeoutMs });
    signal.throwIfAborted();
    if (outcome.succeeded || /is in state/.test(outcome.printed)) {
      const problem = `${provider.region} already has a cluster named ${quote(name)}.`;
      throw new DogearError('CLUSTER_REFUSED', `${problem} Choose another name.`);
    }
    if (/Head node of cluster .* not found/.test(outcome.printed)) return;
    const advice = 'Check the credentials, the network, and that boto3 is installed beside Ray.';
    throw new DogearError('CLUSTER_UNREACHABLE', `${outcome.report} ${advice}`);
  }
}

/** Gives whether there were any machines. Ray also succeeds in an account that has none. */
export async function tearDown(config: Config, output?: Writable): Promise<boolean> {
  const name = config.cluster_name;
  const outcome = await runRay(config, DOWN, { output, timeoutMs: DOWN_TIMEOUT_MS });
  if (outcome.succeeded) return /Requested \d+ nodes to shut down/.test(outcome.printed);
  throw new DogearError('CLUSTER_FAILED', `${outcome.report} ${mayBeRunning(name)}`);
}

function mayBeRunning(name: string): string {
  return `Machines may still be running, and costing money. Run: dogear cluster down ${name}`;
}
