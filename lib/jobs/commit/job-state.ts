/** What a job's checkpoints hold. Every later release must read versions 1 and 2. */
import { DogearError, quoteWhole } from '../../errors.js';
import type { LoaderState } from '../../loader/index.js';
import type { Snapshot } from '../../state/snapshots.js';
import { showShape, toShape, widen, type Fields } from '../formats/schema.js';
import type { Line } from '../input/batch.js';
import type { JobSettings } from '../settings.js';
import type { Tally } from '../tally.js';

export const VERSION = 2;

export type FileKind = 'results' | 'failed' | 'ledger';
/** `known` has ids that a rank found in the ledger. It is for rank 0 to check, and never published. */
export type StagedKind = FileKind | 'known';

export interface StagedFile {
  kind: StagedKind;
  /** Its key in the checkpoint's storage. */
  staged: string;
  checksum: number;
  /** Version 1 has neither of these. */
  bytes: number;
  hasSpare: boolean;
}

export interface NamedFile extends StagedFile {
  kind: FileKind;
  /** The key that it is published under. */
  key: string;
}

/** Where a rank stands: all rows before its loader's state are finished, but for the open ones. */
export interface Bookmark<Loader = Snapshot<LoaderState>> {
  /** A rank has none if it reads nothing, or if the job resumes by ids. */
  loader: Loader | null;
  /** The open rows by their numbers, each encoded. Only an unordered run leaves any. */
  open: Map<number, Uint8Array>;
  /** How many records of the rank's log this includes. */
  logged: number;
}

export interface StoredBookmark extends Bookmark<LoaderState> {
  /** In version 1, so many rows after the loader's state are finished too. */
  rowsAfter?: number;
}

/**
 * How the rows that a run with `versionOf` has finished stood to those last written to the sink.
 *
 * @example
 * const { changes } = await runJob({ ...options, sink, idColumn: 'path', versionOf });
 * console.log(`${changes.new} new, ${changes.changed} changed, ${changes.removed} removed`);
 */
export interface InputChanges {
  new: number;
  changed: number;
  unchanged: number;
  removed: number;
}

/** What all ranks have committed, over all runs. */
export interface JobState {
  format: JobSettings['format'] | 'sink' | null;
  idColumn: string | null;
  version: string | null;
  /** Whether it has `versionOf`. Its `rows` are then those whose results the sink has now. */
  isVersioned: boolean;
  /** Those of the Parquet files, once there is one. */
  columns: Fields | null;
  rows: number;
  failed: number;
  skipped: number;
  /** How many files of each kind have been named. */
  files: Record<FileKind, number>;
  /** Those of them that may not be published yet. */
  pending: NamedFile[];
  /** The files that it has written to its ledger, oldest first. Large files of ids drop out. */
  ledgerFiles: NamedFile[];
  /** The keys of those that a pending file replaces. */
  merged: string[];
  /** The files of `failed/` before this one are replaced by later ones. */
  failedFrom: number;
  /** Those before this one are of version 1, and have no exact copies of their rows. */
  exactFrom: number;
  /** For each of them, the lines whose rows have been tried again since. */
  retried: Map<number, number[]>;
  /** The generation whose logs go on from this checkpoint, if it keeps any. */
  log: number | null;
  /** A row that `process` took, or its id, encoded as a record. */
  goodRow: Uint8Array | null;
  /** An input file that turned out damaged after rows of it may have been published. */
  suspect: { file: string; generation: number } | null;
  /** Whether the last run got to the end. */
  finished: boolean;
  /** What the last run with `versionOf` has found. It is only ever shown. */
  changes: InputChanges | null;
  /** As of the last commit with new rows. It is only ever shown. */
  progress: { at: number; rowsPerSecond: number; remaining: number | null } | null;
}

export interface RankState {
  jobVersion: number;
  /** Only rank 0 has it. */
  job: JobState | null;
  /** Version 1 has none in place of one without a loader. */
  bookmark: StoredBookmark | null;
}

/** A job's last checkpoint, with a bookmark for each rank that saved it. */
export interface Saved {
  job: JobState;
  bookmarks: StoredBookmark[];
}

export function newJob(settings: Partial<JobSettings>): JobState {
  return {
    format: settings.sink
      ? 'sink'
      : settings.output === undefined
        ? null
        : (settings.format ?? null),
    idColumn: settings.idColumn ?? null,
    version: settings.version ?? null,
    isVersioned: settings.versionOf !== undefined,
    ...{ columns: null, rows: 0, failed: 0, skipped: 0 },
    ...{ files: { results: 0, failed: 0, ledger: 0 }, pending: [], ledgerFiles: [], merged: [] },
    ...{ failedFrom: 0, exactFrom: 0, retried: new Map(), log: null, goodRow: null },
    ...{ suspect: null, finished: false, changes: null, progress: null },
  };
}

/** Reads the states of all ranks, of any version. */
export function readSaved(states: RankState[]): Saved {
  const { jobVersion, job } = Object(states[0]) as RankState;
  if (jobVersion > VERSION) {
    const problem = `The job's checkpoint has version ${jobVersion}; this release reads ${VERSION}.`;
    throw new DogearError('UNSUPPORTED_VERSION', `${problem} Upgrade Dogear.`);
  }
  if (!(jobVersion >= 1) || !job) refuse("The checkpoint is another program's, not a job's.");
  const bookmarks = states.map(({ bookmark }) => ({
    ...{ loader: null, open: new Map(), logged: 0 },
    ...bookmark,
  }));
  if (jobVersion === VERSION) return { job, bookmarks };
  const { witness, ...kept } = job as JobState & { witness: Uint8Array | null };
  const finished = !job.idColumn && bookmarks.every(isAtTheEnd);
  const added = { exactFrom: job.files.failed, finished, goodRow: witness };
  return { job: { ...newJob({}), ...kept, ...added }, bookmarks };
}

/** Where this run starts from. It refuses a checkpoint that the job cannot go on from. */
export function resumeFrom(saved: Saved | undefined, settings: JobSettings): Saved {
  if (!saved || !hasBegun(saved.job)) return { job: newJob(settings), bookmarks: [] };
  return { ...saved, job: adopt(saved.job, settings) };
}

/** The job as these settings go on with it, if they may. */
export function adopt(job: JobState, settings: JobSettings): JobState {
  const { format, idColumn, version, isVersioned } = newJob(settings);
  checkSame('format', job.format, format, 'no output');
  checkSame('idColumn', job.idColumn, idColumn, 'no idColumn');
  if (job.isVersioned !== isVersioned) {
    refuse(`The job began ${isVersioned ? 'without' : 'with'} versionOf, and that has changed.`);
  }
  // Each row's version includes the job's, so a new one makes all rows changed ones.
  if (isVersioned) return { ...job, version };
  checkSame('version', job.version, version, 'no version');
  if (settings.retryFailed && !idColumn && job.failedFrom < job.exactFrom) {
    const problem = 'retryFailed needs an idColumn or exact copies of the failed rows.';
    const reason = 'An earlier release set them aside as JSON, which may have changed them.';
    const advice = 'Leave retryFailed out, and run another job over the files in failed/.';
    throw new DogearError('WRONG_JOB', `${problem} ${reason} ${advice}`);
  }
  if (!job.columns) return job;
  const declared = toShape(settings.schema ?? {}) as Fields;
  const columns = widen(job.columns, declared);
  if (columns) return { ...job, columns };
  const [before, now] = [job.columns, declared].map((shape) => quoteWhole(showShape(shape)));
  refuse(`The job's files have the columns ${before}, and its schema is now ${now}.`);
}

/** Until then a job may change in any way. */
export function hasBegun({ rows, failed, files }: JobState): boolean {
  return rows + failed + files.ledger + files.failed > 0;
}

/** A copy that may be changed, with the counts of `start` and `tally`, and more lines retried. */
export function advance(job: JobState, start: JobState, tally: Tally, lines: Line[]): JobState {
  const next = {
    ...job,
    rows: start.rows + tally.rows - tally.changed,
    failed: start.failed + tally.failed - tally.recovered,
    files: { ...job.files },
    pending: [...job.pending],
    ledgerFiles: [...job.ledgerFiles],
    retried: new Map(Array.from(job.retried, ([file, own]) => [file, [...own]])),
  };
  addRetried(next, lines);
  return next;
}

export function addRetried({ retried }: JobState, lines: Line[]): void {
  for (const [file, line] of lines) {
    if (!retried.get(file)?.push(line)) retried.set(file, [line]);
  }
}

export function isAtTheEnd({ loader, open }: StoredBookmark): boolean {
  return open.size === 0 && (loader?.positions.every(({ epoch }) => epoch > 0) ?? true);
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
