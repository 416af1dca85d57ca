import type { Bookmark } from '../commit/job-state.js';
import type { Staging } from '../commit/staging.js';
import type { Budget } from '../failures/budget.js';
import type { Halt } from '../halt.js';
import type { Batch, Reading } from '../input/batch.js';
import type { JobSettings } from '../settings.js';
import type { Caller } from './caller.js';
import type { FairShare } from './fair-share.js';

/** Gets batches through their calls, and stages them as they come to count as finished. */
export interface Completion {
  /** Whether every batch that it has taken is staged. */
  readonly isEmpty: boolean;
  /** Takes the next batch, and resolves once it wants another, or the job halts. */
  take(batch: Batch, reading: Reading): Promise<void>;
  /** Hears that no batch follows, and resolves once no call is running or still to come. */
  drain(reading: Reading): Promise<void>;
  /** The place from which a run would do exactly the rows that are not staged by now. */
  bookmark(): Bookmark;
}

/** What either kind of completion works with. It reports its errors to `halt`, and never rejects. */
export interface WorkContext {
  settings: JobSettings;
  caller: Caller;
  budget: Budget;
  staging: Staging;
  share: FairShare;
  halt: Halt;
  onProgress(): void;
}
