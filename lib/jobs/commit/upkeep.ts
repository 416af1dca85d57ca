/** The files that rank 0 adds to a commit: what takes the place of earlier ones, and removals. */
import { DogearError } from '../../errors.js';
import { FailedRows } from '../failures/records.js';
import type { Id } from '../ledger/id.js';
import {
  isSmall,
  mergeFrom,
  mergeIds,
  mergeVersions,
  mergeVersionsFrom,
} from '../ledger/job-ledger.js';
import type { Versions } from '../ledger/versions.js';
import type { JobSettings } from '../settings.js';
import type { Places } from '../places.js';
import { addRetried, type JobState, type StagedFile } from './job-state.js';
import type { Staging } from './staging.js';

const IDS_AT_ONCE = 1000;

/** Each method changes the job that is being planned, whose earlier files are all published. */
export class Upkeep {
  #hasMergedAll = false;

  constructor(
    readonly settings: JobSettings,
    readonly places: Places,
    readonly staging: Staging,
  ) {}

  /** All that the methods have staged since the last call. */
  async cut(): Promise<StagedFile[]> {
    return (await this.staging.cut()).files;
  }

  /**
   * Stages the rows that still fail in new files, which replace all that `job` has named so far.
   * They get new keys, so that a paused process that wakes cannot put an old file in their place.
   */
  async rewriteFailed(job: JobState): Promise<void> {
    for await (const [text] of new FailedRows(this.places.output, job).lines()) {
      this.staging.add({ passed: 0, failed: 1, results: [], records: Buffer.from(`${text}\n`) });
      if (this.staging.isFull) await this.staging.settle();
    }
    job.failedFrom = job.files.failed;
    job.retried = new Map();
  }

  /** Keeps the ledger's files few. It must come before any other file of the ledger is staged. */
  async mergeLedger(job: JobState, atStart: Versions | undefined): Promise<void> {
    const { ledger } = this.places;
    const listed = job.isVersioned ? job.ledgerFiles : job.ledgerFiles.filter(isSmall);
    const isMostlyOutdated = !this.#hasMergedAll && atStart?.isMostlyOutdated === true;
    const from = job.isVersioned ? mergeVersionsFrom(listed, isMostlyOutdated) : mergeFrom(listed);
    if (from === undefined) return;
    this.#hasMergedAll ||= from === 0;
    const files = listed.slice(from);
    const merged = job.isVersioned
      ? [await mergeVersions(ledger, files, from > 0)]
      : mergeIds(ledger, files, job.idColumn as string);
    for await (const bytes of merged) if (bytes.length > 0) this.staging.addFile('ledger', bytes);
    job.ledgerFiles = listed.slice(0, from);
    job.merged = files.map(({ key }) => key);
  }

  /** Tells the sink of the rows that no rank has read, and returns how many there are. */
  async removeGone(
    job: JobState,
    versions: Versions,
    input: { isEmpty: boolean; has(id: Id): boolean },
  ): Promise<number> {
    if (input.isEmpty && versions.size > 0 && !this.settings.allowEmptyInput) {
      const problem = `The input has no rows, and the sink has the results of ${versions.size}.`;
      const advice = 'Check the input. To remove them all, set allowEmptyInput: true.';
      throw new DogearError('EMPTY_INPUT', `${problem} ${advice}`);
    }
    const gone = [...versions.unseen()].filter((id) => !input.has(id));
    for (let at = 0; at < gone.length; at += IDS_AT_ONCE) {
      const removals = gone
        .slice(at, at + IDS_AT_ONCE)
        .map((id) => ({ id, version: '', isStale: true }));
      this.staging.add({ passed: 0, failed: 0, results: [], versions: removals });
      if (this.staging.isFull) await this.staging.settle();
    }
    const failed = await new FailedRows(this.places.output, job).ids(job.idColumn as string, false);
    const lines = [...failed].filter(([id]) => !input.has(id)).map(([, line]) => line);
    addRetried(job, lines);
    job.failed -= lines.length;
    job.rows -= gone.length;
    return gone.length;
  }
}
