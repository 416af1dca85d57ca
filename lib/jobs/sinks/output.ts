/** The seam between a job's commits and the place where its results go. */
import type { Team } from '../../ranks/team.js';
import type { JobState, NamedFile } from '../commit/job-state.js';
import type { OutputFormat, RowChunk } from '../formats/format.js';
import type { Id } from '../ledger/id.js';

/** How results become the bytes of a staged file. */
export interface ResultFormat extends Omit<OutputFormat, 'encode'> {
  /** It is false where the calls do the writing, and what they return is dropped. */
  readonly isStored: boolean;
  /** Whether each file is staged twice, since the output cannot give a damaged one back. */
  readonly hasSpare?: boolean;
  /** Results of this size call for a commit before its time, so that the output works beside the calls. */
  readonly commitBytes?: number;
  /** Copies what a call returned. Throws `INVALID_RESULT` for what cannot be stored. */
  encode(results: unknown): RowChunk;
  /** Says that the earlier results of these rows no longer hold, if the output can be told. */
  encodeStale?(ids: Id[]): RowChunk;
  /** The same results as bytes for the log, which a later run reads with `fromLog`. */
  toLog(results: unknown, piece: RowChunk): Uint8Array;
  fromLog(bytes: Uint8Array): RowChunk;
}

/** The bytes of a staged file, or why there are none. */
export type StagedCopy = Uint8Array | 'gone' | 'damaged';

/** Where staged files of one kind go once a commit has named them. */
export interface Target {
  /** The key of the job's next file. Rank 0 asks once, and checkpoints then hold the answer. */
  nextKey(job: JobState): string;
  /**
   * Makes a file visible. Any number of processes may do so for one file, at any time, and it must
   * take effect once. Returns whether the file is now published, after which its copy is deleted.
   */
  publish(file: NamedFile, copy: StagedCopy, checkFence: () => Promise<void>): Promise<boolean>;
  /** Where a file goes, for messages. */
  urlOf(key: string): string;
}

export interface Output extends Target {
  /** The format for one run. `team` lets the ranks settle what their files must share. */
  formatFor(job: JobState, team: Team): ResultFormat;
}
