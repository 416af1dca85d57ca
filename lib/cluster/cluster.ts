import { DogearError } from '../errors.js';
import { interruptionHandled, onInterruption } from './interruption.js';
import type { Launcher } from './launcher.js';
import { readRun, type RunSettings, type RunOptions } from './run-options.js';
import type { RunResult } from './supervise.js';

/** A place to run ranks. `createCluster` makes one. */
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

  /** Waits until the cluster, which began to spawn when it was created, is ready. */
  async spawn(): Promise<void> {
    await this.#ready(this.#closing.signal).finally(interruptionHandled);
  }

  /** Runs copies of `command` until all succeed. When one fails, all are stopped and restarted. */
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

  /** Stops all runs, and removes the machines that it created. If that fails, call it again. */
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
