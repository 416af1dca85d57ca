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
   * rank, and those that earlier runs left pending before any new one. A commit is offered only
   * once it would survive one damaged file, and no other copy of the job has taken over.
   *
   * If it rejects with the `code` of a broken or refused connection, or of a PostgreSQL that is
   * stopping or starting, it is tried again for a minute. Any other error gets the job's `retries`.
   * Then the job stops with `SINK_FAILED`, and the next run offers that commit first. It also stops
   * so, without a retry, when a write has not ended within `stallTimeoutMs`.
   */
  write(commit: {
    /**
     * It is random. A commit that comes again has the same key and content, and must then change
     * nothing. Keep keys for good, since a paused process may wake much later.
     */
    key: string;
    /**
     * Up to about 16 MiB of results, with the types that the calls gave them: scalars, bigints,
     * plain objects, arrays, Maps, Sets, Dates and binary data. Any other is an `INVALID_RESULT`.
     */
    results: Result[];
    /** With `versionOf`, the rows whose earlier results no longer hold. Delete those first. */
    stale: Id[];
  }): Promise<void>;
}
