import type { JobState } from './commit/job-state.js';
import type { Settings } from './options.js';
import { Display, type JobProgress } from './progress.js';
import { add, NO_ROWS, type Tally } from './work/prefix.js';

/** Works out a job's progress from a rank's own tally and the last commit, and tells of it. */
export class Meter {
  total: number | undefined;
  readonly #display: Display | undefined;
  readonly #startedAt = performance.now();
  #others: Tally;
  #committed: number;

  constructor(
    readonly settings: Settings,
    /** As this run found it. */
    readonly start: JobState,
    readonly own: Tally,
  ) {
    const { rank, worldSize, total, onProgress, progress = !onProgress } = settings;
    this.total = total;
    this.#display = progress && rank === 0 ? new Display(process.stderr) : undefined;
    const skipped = settings.idColumn ? 0 : start.skipped - own.skipped;
    this.#others = { ...NO_ROWS, skipped, remaining: worldSize > 1 ? NaN : 0 };
    this.#committed = start.rows + start.failed;
  }

  /** `own` is this rank's share in the tally of `all`. */
  onCommit(all: Tally, own: Tally): void {
    if (this.settings.worldSize > 1) this.#others = add(all, own, -1);
    this.#committed = this.start.rows + this.start.failed + all.rows + all.failed;
  }

  report(): void {
    const { onProgress } = this.settings;
    this.#display?.update(this.#read());
    onProgress?.(this.#read());
  }

  close(ending: string, { rows, failed, skipped }: JobState): void {
    this.#display?.close({ ...this.#read(), rows, failed, skipped }, ending);
  }

  #read(): JobProgress {
    const { start } = this;
    const tally = add(this.#others, this.own);
    const { rows, failed, skipped } = tally;
    const remaining = this.#remainingAfter(tally);
    const rowsPerSecond = (1000 * (rows + failed)) / (performance.now() - this.#startedAt || 1);
    return {
      rows: start.rows + rows,
      failed: start.failed + failed,
      skipped,
      committed: this.#committed,
      remaining,
      rowsPerSecond,
      secondsLeft: remaining && (rowsPerSecond > 0 ? remaining / rowsPerSecond : undefined),
    };
  }

  #remainingAfter({ rows, failed, skipped, known, remaining }: Tally): number | undefined {
    const { start, total } = this;
    if (total === undefined) return Number.isNaN(remaining) ? undefined : remaining;
    const before = this.settings.idColumn ? known : start.rows + start.failed;
    return Math.max(0, total - before - rows - failed - skipped);
  }
}
