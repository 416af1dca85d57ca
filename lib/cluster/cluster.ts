import { DogearError } from '../errors.js';
import { interruptionHandled, onInterruption } from './interruption.js';
import type { Launcher } from './launcher.js';
import { readRun, type RunSettings, type RunOptions } from './run-options.js';
import type { RunResult } from './supervise.js';

/**
 * A place to run ranks. `createCluster` makes one. Machines that it created are terminated at
 * `destroy()`, when spawning fails, on a signal, and when the process exits or is killed.
 *
 * @example
 * const cluster = createCluster();
 * try {
 *   await cluster.run(['node', 'job.js'], { ranks: 2 });
 * } finally {
 *   await cluster.destroy();
 * }
 */
export class Cluster {
  readonly #launcher: Launcher;
  readonly #closing = new AbortController();
  readonly #spawning: Promise<void>;
  readonly #runs = new Set<Promise<unknown>>();
  readonly #releaseSignals: (() => void) | undefined;
  #destroying: Promise<void> | undefined;

  /** @internal */
  constructor(launcher: Launcher) {
    this.#launcher = launcher;
    if (launcher.ownsMachines) this.#releaseSignals = onInterruption((why) => this.#close(why));
    this.#spawning = launcher.spawn?.(this.#closing.signal) ?? Promise.resolve();
    // The failure is for whoever calls spawn() or run().
    this.#spawning.catch(() => {});
  }

  /**
   * Waits until the cluster, which began to spawn when it was created, is ready. `run` waits too.
   *
   * @throws `CLUSTER_UNREACHABLE` when nothing answers, `CLUSTER_REFUSED` for a wrong token,
   * another kind of server or a name in use, `MISSING_PROGRAM` if a provider needs `ray` and it is
   * not on the `PATH`, `CLUSTER_FAILED` if `ray up` fails, and `CLOSED` after `destroy()`.
   */
  async spawn(): Promise<void> {
    await this.#ready(this.#closing.signal).finally(interruptionHandled);
  }

  /**
   * Runs copies of `command` until all succeed. When one fails, all are stopped and restarted. No
   * shell reads the arguments, and ranks have no standard input. A local rank has its own process
   * group, which ends with it, and also if this process is killed.
   *
   * On `SIGINT`, `SIGTERM` or `SIGHUP` the ranks get that signal (on Ray, always `SIGTERM`) and the
   * grace period, and the cluster is destroyed. The process then ends by that signal, unless it has
   * a listener of its own, in which case this rejects with `CLOSED`.
   *
   * @throws `RANK_FAILED` when no restart is left. Its `cause` has the `rank` and the `status` of
   * the first to fail, which is 128 plus the signal for one that was killed.
   * @throws `MISSING_PROGRAM` if the command is not on the `PATH`, `CLUSTER_TOO_SMALL` if the ranks
   * do not all fit at once, `INVALID_ARGUMENT` for a wrong option or project, and what `spawn`
   * throws.
   */
  async run(command: readonly string[], options: RunOptions = {}): Promise<RunResult> {
    const run = readRun(command, options);
    const signal = AbortSignal.any([this.#closing.signal, options.signal ?? []].flat());
    const releaseSignals = onInterruption((why) => this.#close(why));
    const running = this.#run(run, signal);
    this.#runs.add(running);
    try {
      return await running;
    } finally {
      this.#runs.delete(running);
      releaseSignals();
      await interruptionHandled();
    }
  }

  /**
   * Stops all runs, and removes the machines that it created. It may be called again.
   *
   * @throws `CLUSTER_FAILED` if machines may be left.
   */
  destroy(): Promise<void> {
    return this.#close(new DogearError('CLOSED', 'The cluster was destroyed. Create another.'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.destroy();
  }

  async #run(run: RunSettings, signal: AbortSignal): Promise<RunResult> {
    await this.#ready(signal);
    return this.#launcher.run(run, signal);
  }

  #ready(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const giveUp = (): void => reject(signal.reason);
      signal.addEventListener('abort', giveUp);
      this.#spawning.then(resolve, reject).then(() => signal.removeEventListener('abort', giveUp));
    });
  }

  #close(reason: DogearError): Promise<void> {
    this.#closing.abort(reason);
    return (this.#destroying ??= this.#destroy());
  }

  async #destroy(): Promise<void> {
    await Promise.allSettled([this.#spawning, ...this.#runs]);
    try {
      await this.#launcher.destroy?.();
    } catch (error) {
      this.#destroying = undefined;
      throw error;
    }
    this.#releaseSignals?.();
  }
}
