import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { DogearError, quoteWhole } from '../errors.js';
import { guard } from './guard.js';
import { pause } from './pause.js';
import type { Ending } from './supervise.js';

/** How long pipes are read after the kill. Only a process that left the group can still hold them. */
const LINGER_MS = 1000;

const groups = new Set<number>();

export interface GroupOptions {
  cwd?: string;
  env: NodeJS.ProcessEnv;
  /** A reason that is a string names the signal to send. The default is SIGTERM. */
  stop?: AbortSignal;
  graceMs: number;
  onOutput(bytes: Buffer, stream: 'stdout' | 'stderr'): unknown;
  /** What to do if the program is not there. */
  advice: string;
}

/** Runs a program in a process group of its own, of which nothing outlives it or this process. */
export async function runGroup(command: readonly string[], options: GroupOptions): Promise<Ending> {
  const { stop, graceMs, advice } = options;
  const child = start(command, options);
  const { pid } = child;
  if (pid === undefined) throw notStarted(command[0], (await once(child, 'error'))[0], advice);
  const release = guard(`kill -s KILL -- -${pid}`);

  let timer: NodeJS.Timeout | undefined;
  let isKilled = false;
  const kill = (): void => {
    isKilled = true;
    signalGroup(pid, 'SIGKILL');
    const idlePipes = (): Readable[] =>
      [child.stdout, child.stderr].filter((pipe) => !pipe.readableLength);
    timer = setInterval(() => idlePipes().forEach((pipe) => pipe.destroy()), LINGER_MS);
  };
  const end = (): void => {
    if (timer) return;
    signalGroup(pid, typeof stop?.reason === 'string' ? stop.reason : 'SIGTERM');
    timer = setTimeout(kill, graceMs);
  };
  const read = async (stream: 'stdout' | 'stderr'): Promise<void> => {
    for await (const bytes of child[stream]) await options.onOutput(bytes, stream);
  };

  groups.add(pid);
  stop?.addEventListener('abort', end);
  const reading = Promise.allSettled([read('stdout'), read('stderr')]);
  const [code, signal] = (await once(child, 'exit')) as [number, NodeJS.Signals | null];
  end();
  await reading;
  // A wrapper such as npm or a shell script may be gone long before the program that it started.
  while (!isKilled && (await hasLivingMembers(pid))) await pause(100);
  signalGroup(pid, 'SIGKILL');
  clearTimeout(timer);
  stop?.removeEventListener('abort', end);
  release();
  groups.delete(pid);
  if (!signal) return { status: code, summary: `exited with ${code}` };
  return { status: 128 + constants.signals[signal], summary: `was killed by ${signal}` };
}

/** For when this process is exiting, and has no time for grace. */
export function killAllGroups(): void {
  for (const pid of groups) signalGroup(pid, 'SIGKILL');
}

/** Node throws some of the reasons why a program does not start, and emits the others. */
function start(
  [program, ...args]: readonly string[],
  { cwd, env, advice }: GroupOptions,
): ChildProcessByStdio<null, Readable, Readable> {
  try {
    return spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  } catch (cause) {
    throw notStarted(program, cause as NodeJS.ErrnoException, advice);
  }
}

function notStarted(program: string, cause: NodeJS.ErrnoException, advice: string): DogearError {
  const problem = `Could not start ${quoteWhole(program)} (${cause.code}).`;
  if (cause.code === 'E2BIG') {
    const files = 'Its arguments or variables are too long. Pass large values in a file.';
    return new DogearError('INVALID_ARGUMENT', `${problem} ${files}`, { cause });
  }
  if (['EAGAIN', 'EMFILE', 'ENFILE', 'ENOMEM'].includes(cause.code as string)) {
    const limits = 'Run fewer ranks, or raise the limits on processes and open files.';
    return new DogearError('CLUSTER_TOO_SMALL', `${problem} ${limits}`, { cause });
  }
  return new DogearError('MISSING_PROGRAM', `${problem} ${advice}`, { cause });
}

/** Gives whether the group had anyone to take the signal. */
function signalGroup(group: number, signal: string | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** In a container, an orphan that has ended may stay in its group for good. It does not count. */
async function hasLivingMembers(group: number): Promise<boolean> {
  if (!signalGroup(group, 0)) return false;
  if (!existsSync('/proc/self/stat')) return true;
  for (const pid of (await readdir('/proc')).filter(Number)) {
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '');
    const [state, , itsGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (state !== 'Z' && Number(itsGroup) === group) return true;
  }
  return false;
}
