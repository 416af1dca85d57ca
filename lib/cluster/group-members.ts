import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';

/** Gives whether the group had anyone to take the signal. */
export function signalGroup(group: number, signal: string | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** In a container, an orphan that has ended may stay in its group for good. It does not count. */
export async function hasLivingMembers(group: number): Promise<boolean> {
  if (!signalGroup(group, 0)) return false;
  if (!existsSync('/proc/self/stat')) return true;
  for (const pid of (await readdir('/proc')).filter(Number)) {
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '');
    const [state, , itsGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (state !== 'Z' && Number(itsGroup) === group) return true;
  }
  return false;
}
