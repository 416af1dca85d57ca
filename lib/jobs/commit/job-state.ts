/** What a job's checkpoints hold. Every later release must read version 1. */
import { DogearError, quoteWhole } from '../../errors.js';
import type { LoaderState } from '../../loader/index.js';
import { covers, showShape, toShape, type Fields } from '../formats/schema.js';
import type { Settings } from '../options.js';

export const VERSION = 1;

export type FileKind = 'results' | 'failed' | 'ledger';
/** `known` has ids that a rank found in the ledger. It is for rank 0 to check, and never published. */
export type StagedKind = FileKind | 'known';

export interface StagedFile {
  kind: StagedKind;
  /** Its key in the checkpoint's storage. */
  staged: string;
  checksum: number;
}

export interface NamedFile extends StagedFile {
  kind: FileKind;
  /** The key that it is published under. */
  key: string;
}

/** The end of a rank's finished prefix: so many rows after a state of its loader. */
export interface Bookmark {
  loader: LoaderState;
  rowsAfter: number;
}

/** What all ranks have committed, over all runs. */
export interface JobState {
  format: Settings['format'] | null;
  idColumn: string | null;
  /** Those of the Parquet files, once there is one. */
  columns: Fields | null;
  rows: number;
  failed: number;
  skipped: number;
  /** How many files of each kind have been named. */
  files: Record<FileKind, number>;
  /** Those of them that may not be published yet. */
  pending: NamedFile[];
  /** A row that `process` took, encoded as a record. */
  witness: Uint8Array | null;
}

export interface RankState {
  jobVersion: number;
  /** Only rank 0 has it. */
  job: JobState | null;
  /** A rank has none if it reads nothing, or if the job resumes by ids. */
  bookmark: Bookmark | null;
}

/** Refuses a checkpoint that this job cannot go on from. */
export function readJobState(states: RankState[] | undefined, settings: Settings): JobState {
  const format = settings.output === undefined ? null : settings.format;
  const idColumn = settings.idColumn ?? null;
  const counts = { rows: 0, failed: 0, skipped: 0, files: { results: 0, failed: 0, ledger: 0 } };
  const fresh = { format, idColumn, columns: null, ...counts, pending: [], witness: null };
  if (!states) return fresh;
  const { jobVersion, job } = Object(states[0]) as RankState;
  if (jobVersion > VERSION) {
    const problem = `The job's checkpoint has version ${jobVersion}; this release reads ${VERSION}.`;
    throw new DogearError('UNSUPPORTED_VERSION', `${problem} Upgrade Dogear.`);
  }
  if (jobVersion !== VERSION || !job) refuse("The checkpoint is another program's, not a job's.");
  if (!hasBegun(job)) return fresh;
  checkSame('format', job.format, format, 'no output');
  checkSame('idColumn', job.idColumn, idColumn, 'no idColumn');
  const declared = toShape(settings.schema ?? {});
  if (job.columns && !covers(job.columns, declared)) {
    const [before, now] = [job.columns, declared].map((shape) => quoteWhole(showShape(shape)));
    refuse(`The job's files have the columns ${before}, and its schema is now ${now}.`);
  }
  return job;
}

/** Until then a job may change in any way. */
export function hasBegun({ rows, failed }: JobState): boolean {
  return rows + failed > 0;
}

function checkSame(option: string, before: string | null, now: string | null, none: string): void {
  if (before === now) return;
  const show = (value: string | null): string => (value ? `${option} ${quoteWhole(value)}` : none);
  refuse(`The job began with ${show(before)}, and now has ${show(now)}.`);
}

function refuse(problem: string): never {
  const advice = 'Run it as it began, or start afresh with another checkpoint and output.';
  throw new DogearError('WRONG_JOB', `${problem} ${advice}`);
}
