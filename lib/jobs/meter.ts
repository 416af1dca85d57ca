import type { JobState } from './commit/job-state.js';
import type { Input } from './input/input.js';
import { Display, type JobProgress } from './progress.js';
import { add, NO_ROWS, type Tally } from './tally.js';

/** Works out a job's progress from a rank's own tally and the last commit, and tells of it. */
export class Meter {
  readonly #display: Display | undefined;
  readonly #startedAt = performance.now();
  #others: Tally;
  #committed: number;

  constructor(
    readonly input: Input,
    /** As this run found it. */
    readonly start: JobState,
    readonly own: Tally,
    /** Hears what `onProgress` throws. */
    readonly onError: (error: unknown) => void,
  ) {
    const { rank, worldSize, idColumn, onProgress, progress = !onProgress } = input.settings;
    this.#display = progress && rank === 0 ? new Display(process.stderr) : undefined;
    const skipped = idColumn || worldSize === 1 ? 0 : start.skipped - own.skipped;
    this.#others = { ...NO_ROWS, skipped, remaining: worldSize > 1 ? NaN : 0 };
    this.#committed = start.rows + start.failed;
  }

  /** `own` is this rank's share in the tally of `all`. */
  onCommit(all: Tally, own: Tally): void {
    const { rows, failed } = this.#read(all);
    if (this.input.settings.worldSize > 1) this.#others = add(all, own, -1);
    this.#committed = rows + failed;
    this.report();
  }

  report(): void {
    const { onProgress } = this.input.settings;
    try {
      this.#display?.update(this.#read());
      onProgress?.(this.#read());
    } catch (error) {
      this.onError(error);
    }
  }

  /** What a checkpoint keeps for `dogear status`. */
  estimate(all: Tally): JobState['progress'] {
    const { rowsPerSecond, remaining = null } = this.#read(all);
    return { at: Date.now(), rowsPerSecond, remaining };
  }

  close(ending: string, { rows, failed, skipped }: JobState): void {
    this.#display?.close({ ...this.#read(), rows, failed, skipped }, ending);
  }

  #read(tally = add(this.#others, this.own)): JobProgress {
    const { start } = this;
    const { rows, changed, failed, recovered, skipped } = tally;
    const remaining = this.#remainingAfter(tally);
    const rowsPerSecond = (1000 * (rows + failed)) / (performance.now() - this.#startedAt || 1);
    return {
      rows: start.rows + rows - changed,
      failed: start.failed + failed - recovered,
      skipped,
      committed: this.#committed,
      remaining,
      rowsPerSecond,
      secondsLeft: remaining && (rowsPerSecond > 0 ? remaining / rowsPerSecond : undefined),
    };
  }

  #remainingAfter(tally: Tally): number | undefined {
    const { rows, failed, recovered, skipped, known, remaining } = tally;
    const { total, settings } = this.input;
    if (total === undefined) return Number.isNaN(remaining) ? undefined : remaining;
    const before = settings.idColumn ? known : this.start.rows + this.start.failed;
    const done = settings.versionOf ? rows : rows - recovered;
    return Math.max(0, total - before - done - failed - skipped);
  }
}
