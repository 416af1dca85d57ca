/** How ranks talk: each puts records in the storage, and polls for those of the others. */
import { DogearError, type ErrorCode } from '../../errors.js';
import { putRecord } from '../format/record.js';
import type { Settings } from './committer.js';

const LONGEST_PAUSE_MS = 500;

export interface Join {
  nonce: string;
  worldSize: number;
}

export interface Plan {
  step: number;
  mayBeDelta: boolean;
}

/** A rank's receipt, or rank 0's word on the whole save. */
export type Report<Value> = { value: Value } | { code: ErrorCode; message: string };

export function unwrap<Value>(report: Report<Value>): Value {
  if ('value' in report) return report.value;
  throw new DogearError(report.code, report.message);
}

/** Spares the other ranks their wait. If this fails too, they time out. */
export async function reportFailure(
  { storage, rank }: Settings,
  key: string,
  error: unknown,
): Promise<void> {
  // The message of someone else's error may hold a secret, so it is not stored.
  const report: Report<never> =
    error instanceof DogearError
      ? { code: error.code, message: `The save failed on rank ${rank}. ${error.message}` }
      : { code: 'MISSING_RANKS', message: `The save failed on rank ${rank}. See its error.` };
  await putRecord(storage, key, report).catch(() => {});
}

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

export function missingRanks(settings: Settings, ranks: number[], task: string): DogearError {
  const { rank, worldSize, rankTimeoutMs } = settings;
  const names = `${ranks.length > 1 ? 'ranks' : 'rank'} ${ranks.join(', ')}`;
  const problem = `Rank ${rank} of ${worldSize} waited ${rankTimeoutMs} ms for ${names} to ${task}.`;
  const advice = 'All ranks must open and save together. Restart them all, or raise rankTimeoutMs.';
  return new DogearError('MISSING_RANKS', `${problem} ${advice}`);
}
