import { setImmediate } from 'node:timers/promises';
import { vi } from 'vitest';

/** Runs on a simulated clock, on which only waiting takes time. Steps fire many timers at once. */
export async function simulate(start, stepMs = 0) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  let isDone = false;
  const running = start().finally(() => (isDone = true));
  running.catch(() => {});
  while (!isDone) {
    for (let turn = 0; turn < 4; turn++) await setImmediate();
    vi.advanceTimersToNextTimer();
    if (stepMs > 0) vi.advanceTimersByTime(stepMs);
  }
  return running;
}
