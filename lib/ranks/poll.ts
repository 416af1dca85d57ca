import { findRecord } from '../storage/record.js';
import type { Storage } from '../storage/storage.js';

const LONGEST_PAUSE_MS = 500;

/** Calls `look` ever less often until it finds something. Gives `undefined` when time is up. */
export async function poll<Found>(
  timeoutMs: number,
  signal: AbortSignal | undefined,
  look: () => Promise<Found | undefined>,
): Promise<Found | undefined> {
  let isLate = false;
  const timer = setTimeout(() => (isLate = true), timeoutMs);
  try {
    for (let pause = 2; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS, timeoutMs)) {
      signal?.throwIfAborted();
      const isLast = isLate;
      const found = await look();
      if (found !== undefined || isLast) return found;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Whether another process has written a key yet. It asks by a listing, because a network file
 * system remembers a failed read for up to a minute, and repeats it after the key has come.
 */
export async function hasCome(storage: Storage, key: string): Promise<boolean> {
  return (await storage.list(key)).includes(key);
}

/** A record that another process may not have written yet. */
export async function findAwaited<Body>(storage: Storage, key: string): Promise<Body | undefined> {
  return (await hasCome(storage, key)) ? findRecord<Body>(storage, key) : undefined;
}
