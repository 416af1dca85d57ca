import type { Id } from '../ledger/id.js';

/**
 * Where a job's results go in place of `output`, such as a database.
 *
 * @example
 * const sink: Sink<Chunk> = {
 *   write: ({ key, results, stale }) =>
 *     db.transaction(async (tx) => {
 *       if (!(await tx.insertKeyIfNew(key))) return;
 *       await tx.deleteChunksOf(stale);
 *       await tx.insertChunks(results);
 *     }),
 * };
 */
export interface Sink<Result> {
  /**
   * Applies a commit, whole or not at all. It gets each commit at least once, one at a time on each
   * rank. If it rejects it is retried, and then the job stops with `SINK_FAILED`.
   */
  write(commit: {
    /** A commit that comes again has the same key and content, and must then change nothing. */
    key: string;
    /** With the types that the calls gave them. */
    results: Result[];
    /** With `versionOf`, the rows whose earlier results no longer hold. Delete those first. */
    stale: Id[];
  }): Promise<void>;
}
