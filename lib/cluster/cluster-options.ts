import type { Writable } from 'node:stream';
import { checkOptions, MILLISECONDS, oneOf, type Rule } from '../options.js';
import { MACHINE_RULES, type MachineOptions } from './provider/options.js';
import { A_STREAM, SOME_TEXT } from './run-options.js';

/**
 * The options of `createCluster`. With `type: 'ray'`, give the `url` of a running cluster, a
 * `provider` in which to create one, or the `name` of one from `dogear cluster up`.
 *
 * @example
 * createCluster({ type: 'ray', provider: 'aws', workers: 16, workerNode: 'c6i.2xlarge' });
 */
export interface ClusterOptions extends MachineOptions {
  /** Whether ranks run on this machine or on Ray. The default is `'local'`. */
  type?: 'local' | 'ray';
  /** The dashboard of a running Ray cluster, such as `http://127.0.0.1:8265`. */
  url?: string | URL;
  /**
   * Ray's token. The default is `RAY_AUTH_TOKEN`, else the file that `RAY_AUTH_TOKEN_PATH` names,
   * else, with `RAY_AUTH_MODE=token`, the file `~/.ray/auth_token`.
   */
  token?: string;
  /**
   * How long Ray or the provider may fail to answer. The default is a minute.
   *
   * A request whose connection fails, or that gets 429, 500, 502, 503 or 504, is repeated for this
   * long, and never starts a rank twice. A 500 that lasts then throws `CLUSTER_REFUSED`, and the
   * others `CLUSTER_UNREACHABLE`. The first contact gets only four tries, so that a wrong URL is
   * reported at once. A rank whose job gets 404 six times running counts as failed.
   */
  timeoutMs?: number;
  /**
   * How long a rank may wait for room on Ray. The default is ten minutes. Ray itself gives up after
   * 15, unless its head was started with a larger `RAY_JOB_START_TIMEOUT_SECONDS`.
   */
  startTimeoutMs?: number;
  /** Takes what `ray up` and `ray down` print. By default only an error shows any of it. */
  output?: Writable;
}

export type Timeouts = Required<Pick<ClusterOptions, 'timeoutMs' | 'startTimeoutMs'>>;

const RULES: Record<keyof ClusterOptions, Rule> = {
  type: oneOf('local', 'ray'),
  url: ['a URL', (value) => typeof value === 'string' || value instanceof URL],
  token: SOME_TEXT,
  ...MACHINE_RULES,
  timeoutMs: MILLISECONDS,
  startTimeoutMs: MILLISECONDS,
  output: A_STREAM,
};

export function checkClusterOptions(options: ClusterOptions): Timeouts {
  checkOptions('createCluster', options, RULES);
  const { timeoutMs = 60_000, startTimeoutMs = 600_000 } = options;
  return { timeoutMs, startTimeoutMs };
}
