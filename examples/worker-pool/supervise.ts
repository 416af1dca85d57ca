import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import { decodeDelta, IncrementalWorkerState, type WorkerState } from 'dogear';
import type { ShuffleState } from './shuffle.js';
import type { Batch, Job } from './worker.js';

/**
 * Yields one worker's batches. After each, `shouldKill` may have the thread killed, and a new one
 * then goes on from the state that was rebuilt here out of the deltas.
 */
export async function* supervise(
  job: Omit<Job, 'state'>,
  shouldKill: () => boolean,
): AsyncIterable<Batch> {
  let state: WorkerState<ShuffleState> = { workerId: job.workerId };
  while (!state.fetcherState?.fetcherEnded) {
    // Both ends start from the same state, so the thread's first delta fits this tracker.
    const tracker: IncrementalWorkerState<ShuffleState> = new IncrementalWorkerState(state);
    const thread = new Worker(new URL('worker.js', import.meta.url), {
      workerData: { ...job, state },
    });
    try {
      for await (const [batch] of on(thread, 'message') as AsyncIterable<[Batch]>) {
        tracker.applyDelta(decodeDelta(batch.delta));
        yield batch;
        if (batch.last || shouldKill()) break;
      }
    } finally {
      // Batches that it sent ahead are lost with it. The next thread makes them again.
      await thread.terminate();
    }
    state = tracker.getState();
  }
}
