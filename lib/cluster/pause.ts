import { setTimeout } from 'node:timers/promises';

/** Waits for `ms`, or only until `signal` is aborted. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return setTimeout(ms, undefined, { signal }).catch(() => {});
}
