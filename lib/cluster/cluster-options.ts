import type { Writable } from 'node:stream';
import { checkOptions, MILLISECONDS, oneOf, type Rule } from '../options.js';
import { MACHINE_RULES, type MachineOptions } from './provider/options.js';
import { A_STREAM, SOME_TEXT } from './run-options.js';

export interface ClusterOptions extends MachineOptions {
  /** The default is `'local'`. */
  type?: 'local' | 'ray';
  /** The dashboard of a running Ray cluster, such as `http://127.0.0.1:8265`. */
  url?: string | URL;
  /** Ray's token. By default it is looked for where Ray's own commands look. */
  token?: string;
  /** How long Ray or the provider may fail to answer. The default is a minute. */
  timeoutMs?: number;
  /** How long a rank may wait for room on Ray. The default is ten minutes. */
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
