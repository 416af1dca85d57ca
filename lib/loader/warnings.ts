import { warn } from '../errors.js';
import type { Skip } from './messages.js';
import type { Fingerprint } from './position/fingerprints.js';
import type { LoaderSettings } from './settings.js';

/** How many broken rows get a warning each. */
export const SKIPS_SHOWN = 10;

/** What a loader warns of, so that it says each thing once. */
export class Warnings {
  readonly #given = new Set<string>();
  /** Which partition began with which rows, in the one epoch that is compared. */
  #beginnings = { epoch: -1, partitions: new Map<number, number>() };
  #skipsShown = 0;

  once(code: Uppercase<string>, message: string): void {
    if (!this.#given.has(code)) warn(code, message);
    this.#given.add(code);
  }

  onLayout({ workers, worldSize, rank }: LoaderSettings, partitions: number, hosted: number): void {
    if (partitions % worldSize !== 0) {
      const problem = `${worldSize} ranks cannot share ${partitions} partitions evenly`;
      const advice = 'Choose partitions so that every world size you may use divides it.';
      this.once('UNEVEN_RANKS', `${problem}, so some get more rows than others. ${advice}`);
    }
    if (workers > hosted) {
      const problem = `Rank ${rank} has ${workers} workers for ${hosted} partition(s)`;
      const advice = 'Start with more partitions to be able to use more workers.';
      this.once('IDLE_WORKERS', `${problem}, so ${workers - hosted} stay idle. ${advice}`);
    }
  }

  /** `changes` are those that a resume was allowed to make to the data. */
  onData({ dropLast, worldSize }: LoaderSettings, data: Fingerprint, changes: string[]): void {
    const isEndless = data.kind === 'pipeline' && data.endless;
    if (changes.length > 0) {
      const late = isEndless
        ? ''
        : ' A partition that has already read its mix to the end takes up the change in the next epoch.';
      this.once(
        'MIX_CHANGED',
        `The mix has changed since the state: ${changes.join(', ')}.${late}`,
      );
    }
    if (!dropLast || worldSize === 1 || isEndless || data.kind === 'indexed') return;
    const problem =
      'dropLast gives ranks equally many batches only on an indexed dataset. On this ' +
      `${data.kind} some may get more, and then wait for ever for the others in a step.`;
    const advice = 'For lock step, let the data repeat, as by .repeat(), and count steps.';
    this.once('UNEVEN_BATCHES', `${problem} ${advice}`);
  }

  onFirstRows(epoch: number, partition: number, checksum: number): void {
    if (this.#beginnings.epoch !== epoch) this.#beginnings = { epoch, partitions: new Map() };
    const twin = this.#beginnings.partitions.get(checksum) ?? partition;
    this.#beginnings.partitions.set(checksum, twin);
    if (twin === partition) return;
    const problem = `Partitions ${twin} and ${partition} begin with the same rows.`;
    const advice =
      'Unless that is chance, each row comes once per partition: split by `partition`.';
    this.once('EQUAL_PARTITIONS', `${problem} ${advice}`);
  }

  readonly onSkip = ({ messages }: Skip): void => {
    for (const message of messages.slice(0, SKIPS_SHOWN - this.#skipsShown)) {
      const isLast = ++this.#skipsShown === SKIPS_SHOWN;
      const rest = isLast ? 'Further ones are only counted, in loader.skipped.' : undefined;
      warn('ROW_SKIPPED', `A row was skipped. ${message}`, rest);
    }
  };
}
