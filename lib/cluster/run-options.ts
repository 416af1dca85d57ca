import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Writable } from 'node:stream';
import { DogearError, quoteWhole } from '../errors.js';
import {
  A_SIGNAL,
  checkArgument,
  checkOptions,
  faultOfList,
  integer,
  withParts,
  type Rule,
} from '../options.js';

/**
 * The options of `cluster.run`.
 *
 * @example
 * await cluster.run(['node', 'train.js'], { ranks: 4, gpusPerRank: 1, env: { SEED: '7' } });
 */
export interface RunOptions {
  /** How many copies of the command to run. The default is 1. */
  ranks?: number;
  /** How often all ranks start again after one has failed. The default is 3. */
  maxRestarts?: number;
  /** The CPUs that Ray sets aside for each rank. Local ranks ignore it. The default is 1. */
  cpusPerRank?: number;
  /**
   * The GPUs that each rank has to itself, through `CUDA_VISIBLE_DEVICES`. With 0, the default, a
   * rank sees all GPUs of its machine, and Ray may place it on a node that has none.
   */
  gpusPerRank?: number;
  /** How long a rank that is told to stop has until it is killed. The default is 30 s. */
  graceMs?: number;
  /**
   * The project: where the command runs, and what Ray is sent. The default is the current folder.
   *
   * Ray is sent up to 100 MiB, without `.git`, `node_modules`, `.env`, `.env.*` and what
   * `.gitignore` and `.rayignore` files inside this folder name. `.rayignore` has the last word, so
   * put `!node_modules` there if the nodes cannot reach a registry.
   */
  cwd?: string;
  /**
   * On Ray, a shell command that runs once on each node, in the project, or `''` for none. The
   * default is `npm ci`, or `npm install` if there is no lock file. Local ranks ignore it.
   */
  setup?: string;
  /**
   * Variables for the ranks. Local ranks also inherit those of this process. On Ray, anyone who can
   * use the dashboard can read them.
   */
  env?: Record<string, string>;
  /**
   * Takes the ranks' lines, each prefixed as in `[rank 1] `, in place of this process's stdout and
   * stderr. If their reader ends, the ranks go on. Ray merges a rank's stderr into its stdout, and
   * stops sending at bytes that are not UTF-8.
   */
  output?: Writable;
  /** Stops the ranks, after which the run rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** A run's checked options, with the defaults filled in. */
export interface RunSettings extends Required<Omit<RunOptions, 'setup' | 'output' | 'signal'>> {
  command: readonly string[];
  setup: string | undefined;
  stdout: Writable;
  stderr: Writable;
}

const isText = (value: unknown): boolean => typeof value === 'string' && !value.includes('\0');

export const SOME_TEXT: Rule = ['a string that is not empty', (value) => isText(value) && !!value];

export const A_STREAM: Rule = [
  'a writable stream',
  (value) => typeof Object(value).write === 'function',
];

const A_COMMAND = withParts(
  "a program and its arguments, such as ['node', 'train.js'],",
  (words) => {
    // An argument may be a key, so it is not shown.
    const bad = Array.isArray(words)
      ? words.findIndex((word) => typeof word === 'string' && !isText(word))
      : -1;
    if (bad >= 0) return `a NUL character at index ${bad}`;
    return faultOfList(words, (word, index) => isText(word) && (index > 0 || word !== ''));
  },
);

const RUN_RULES: Record<keyof RunOptions, Rule> = {
  ranks: integer(1, 100_000),
  maxRestarts: integer(0),
  cpusPerRank: [
    'a number from 0.01 up',
    (value) => Number.isFinite(value) && Number(value) >= 0.01,
  ],
  gpusPerRank: integer(0),
  graceMs: integer(0, 86_400_000),
  cwd: SOME_TEXT,
  setup: ['a shell command', isText],
  env: [
    'an object of variable names and strings',
    (value) =>
      Object.prototype.toString.call(value) === '[object Object]' &&
      Object.entries(value as object).every(
        ([name, text]) => /^[a-z_]\w*$/i.test(name) && isText(text),
      ),
  ],
  output: A_STREAM,
  signal: A_SIGNAL,
};

export function readRun(command: readonly string[], options: RunOptions): RunSettings {
  checkArgument('cluster.run', 'command', command, A_COMMAND);
  checkOptions('cluster.run', options, RUN_RULES);
  const {
    ranks = 1,
    maxRestarts = 3,
    cpusPerRank = 1,
    gpusPerRank = 0,
    graceMs = 30_000,
  } = options;
  const cwd = resolve(options.cwd ?? '.');
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    const problem = `cwd must be the project's folder; found no folder at ${quoteWhole(cwd)}.`;
    throw new DogearError('INVALID_ARGUMENT', problem);
  }
  return {
    ...{ command: [...command], cwd, setup: options.setup, env: { ...options.env } },
    ...{ ranks, maxRestarts, cpusPerRank, gpusPerRank, graceMs },
    stdout: options.output ?? process.stdout,
    stderr: options.output ?? process.stderr,
  };
}
