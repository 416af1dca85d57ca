/** What passes from the input to the calls, and from the calls to a commit. */
import type { LoaderState } from '../../loader/index.js';
import type { Snapshot } from '../../state/snapshots.js';
import type { RowChunk } from '../formats/format.js';
import type { Id } from '../ledger/id.js';
import type { RowVersion } from '../ledger/versions.js';

/** Where in `failed/` a row was set aside: the number of the file, and that of the line from 0. */
export type Line = [file: number, line: number];

/** Some rows, with the means to tell later that they are finished. */
export interface Batch {
  rows: unknown[];
  /** In a job that resumes by position: the first row's number on this rank in this run. */
  first?: number;
  /** In a job that resumes by ids. */
  ids?: Id[];
  /** In place of those, in a job with `versionOf`. */
  versions?: RowVersion[];
  /** For rows that were set aside before. */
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
  results: RowChunk[];
  failures: Failure[];
}

export function slice(
  { rows, first, ids, versions, lines }: Batch,
  start: number,
  end: number,
): Batch {
  return {
    rows: rows.slice(start, end),
    first: first === undefined ? undefined : first + start,
    ids: ids?.slice(start, end),
    versions: versions?.slice(start, end),
    lines: lines?.slice(start, end),
  };
}

/** Makes batches of rows that come one by one, each with the same kinds of marks. */
export class Gatherer {
  #batch: Batch = { rows: [] };

  constructor(readonly batchSize: number) {}

  /** Gives the batch once it is full. */
  add(
    row: unknown,
    { id, version, line }: { id?: Id; version?: RowVersion; line?: Line },
  ): Batch | undefined {
    const batch = this.#batch;
    if (id !== undefined) (batch.ids ??= []).push(id);
    if (version) (batch.versions ??= []).push(version);
    if (line) (batch.lines ??= []).push(line);
    if (batch.rows.push(row) < this.batchSize) return undefined;
    this.#batch = { rows: [] };
    return batch;
  }

  rest(): Batch[] {
    return this.#batch.rows.length > 0 ? [this.#batch] : [];
  }
}
