import type { RunSettings } from './run-options.js';
import type { RunResult } from './supervise.js';

/** What a type of cluster has to supply. */
export interface Launcher {
  /** Whether it creates machines, which must not outlive this process. */
  readonly ownsMachines?: boolean;
  spawn?(signal: AbortSignal): Promise<void>;
  run(run: RunSettings, signal: AbortSignal): Promise<RunResult>;
  /** Called once `spawn` and all runs have settled. */
  destroy?(): Promise<void>;
}
