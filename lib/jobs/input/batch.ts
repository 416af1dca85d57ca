/** What passes from the input to the calls, and from the calls to a commit. */
import type { LoaderState } from '../../loader/index.js';
import type { Snapshot } from '../../state/revision.js';
import type { Piece } from '../formats/format.js';
import type { Id } from '../ledger/id.js';

/** Where in `failed/` a row was set aside: the number of the file, and that of the line from 0. */
export type Line = [file: number, line: number];

/** Some rows, with one of three means to tell later that they are finished. */
export interface Batch {
  rows: unknown[];
  /** In a job that resumes by position: the first row's number on this rank in this run. */
  first?: number;
  /** In a job that resumes by ids. */
  ids?: Id[];
  /** For rows that `retryFailed` tries again. */
  lines?: Line[];
}

/** Where the input stood when it had given a batch. */
export interface Reading {
  /** A rank has none if it reads nothing, or if the job resumes by ids. */
  loader: Snapshot<LoaderState> | null;
  skipped: number;
  /** About how many rows were still to be read, or `NaN`. */
  remaining: number;
}

/** A row that is set aside, and what its last call threw. */
export interface Failure {
  row: unknown;
  error: unknown;
}

/** A batch that is finished: each of its rows has had its share in `results`, or has failed. */
export interface Outcome {
  batch: Batch;
  results: Piece[];
  failures: Failure[];
}

export function slice({ rows, first, ids, lines }: Batch, start: number, end: number): Batch {
  return {
    rows: rows.slice(start, end),
    first: first === undefined ? undefined : first + start,
    ids: ids?.slice(start, end),
    lines: lines?.slice(start, end),
  };
}
