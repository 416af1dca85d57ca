import type { DogearError } from '../../errors.js';
import type { JobSettings } from '../settings.js';
import type { Tally } from '../tally.js';
import { tooManyFailures } from './errors.js';

/** Keeps a rank within `maxFailedRows`, as far as it knows of the others. */
export class Budget {
  #spent = 0;

  constructor(
    readonly settings: JobSettings,
    /** This rank's, whose recovered rows make room. */
    readonly tally: Tally,
    /** The rows that earlier runs and other ranks have set aside. */
    private elsewhere: number,
  ) {}

  get left(): number {
    return this.settings.maxFailedRows - this.#failed;
  }

  /** `failed` is the job's count after a commit to which this rank brought the tally `own`. */
  onCommit(failed: number, own: Tally): void {
    this.elsewhere = failed - own.failed + own.recovered;
  }

  /** Makes room for one more row, or throws. */
  spend(error: unknown): void {
    if (this.left <= 0) throw this.exceeded(error);
    this.#spent++;
  }

  exceeded(cause: unknown): DogearError {
    const { maxFailedRows, processRow, ordered, isRowError } = this.settings;
    const budget = `maxFailedRows is ${maxFailedRows}, and ${this.#failed} row(s) failed before.`;
    // The next run may have only bad rows left, and then no success to judge them by.
    const also =
      ordered || isRowError?.(cause) === true
        ? ''
        : ', and have isRowError return true for this error,';
    const advice =
      `Raise maxFailedRows${also} to find the bad rows and set them aside. If calls fail by chance, ` +
      `raise retries${processRow ? '' : ' or lower batchSize'}. Then run the job again.`;
    return tooManyFailures(cause, `${budget} ${advice}`);
  }

  get #failed(): number {
    return this.elsewhere + this.#spent - this.tally.recovered;
  }
}
