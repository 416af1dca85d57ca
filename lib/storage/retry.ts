import pRetry, { type RetryContext } from 'p-retry';

/** Servers restart and routes change within this time, and a long run should outlive that. */
const PATIENCE_MS = 60_000;

/**
 * Repeats `work` while it fails for a passing reason, until it still fails a minute after the
 * first failure. `onLongWait` is called once, when that has gone on for a while.
 */
export function rideOut<T>(
  work: () => Promise<T>,
  isTransient: (error: Error) => boolean,
  signal?: AbortSignal,
  onLongWait?: (error: Error) => void,
): Promise<T> {
  let since: number | undefined;
  const shouldRetry = ({ error, attemptNumber }: RetryContext): boolean => {
    if (!isTransient(error)) return false;
    if (attemptNumber === 6) onLongWait?.(error);
    return Date.now() - (since ??= Date.now()) <= PATIENCE_MS;
  };
  const pauses = { minTimeout: 100, maxTimeout: 4000, randomize: true };
  return pRetry(work, { ...pauses, retries: Infinity, shouldRetry, signal });
}
