import { serialize } from 'node:v8';
import { parentPort, workerData } from 'node:worker_threads';
import { encodeDelta, IncrementalWorkerState, type WorkerState } from 'dogear';
import { shuffledRows, startingState, type Row, type ShuffleState } from './shuffle.js';

const BATCH_ROWS = 32;

export interface Job {
  files: string[];
  workerId: number;
  workers: number;
  /** What the main thread knows of this worker: only its id at first, and all after a kill. */
  state: WorkerState<ShuffleState>;
}

export interface Batch {
  rows: Row[];
  /** Travels with the rows, so that the main thread has either both or neither. */
  delta: Uint8Array;
  last: boolean;
  /** What sending the whole state would have cost. It is measured only for the report. */
  wholeBytes: number;
}

const { files, workerId, workers, state } = workerData as Job;
const tracker = new IncrementalWorkerState(state);
const datasetState = state.datasetState ?? startingState(workerId + 1);
const rows: Row[] = [];

function send(last: boolean): void {
  const next = { workerId, datasetState, fetcherState: { fetcherEnded: last } };
  const delta = encodeDelta(tracker.generateDelta(next));
  const batch: Batch = { rows: rows.splice(0), delta, last, wholeBytes: serialize(next).length };
  parentPort?.postMessage(batch);
}

for await (const row of shuffledRows(files, (line) => line % workers === workerId, datasetState)) {
  if (rows.push(row) === BATCH_ROWS) send(false);
}
send(true);
