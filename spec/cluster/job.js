/** A user's job. Until the file `go` exists, it works through only its first rows. */
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { runJob } from 'dogear/jobs';

const [place, go] = process.argv.slice(2);
const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());
console.log(`pid ${process.pid}`);

let batches = 0;
const { rows, finished } = await runJob({
  dataset: () => ({ length: 3000, get: (id) => ({ id }) }),
  partitions: 6,
  batchSize: 10,
  async process(batch) {
    const isHeld = () => batches >= 20 && !existsSync(go) && !stop.signal.aborted;
    while (isHeld()) await setTimeout(20);
    batches++;
    return batch.map(({ id }) => ({ id, by: process.env.DOGEAR_ATTEMPT, rank: process.env.RANK }));
  },
  checkpoint: `${place}/checkpoint`,
  output: `${place}/output`,
  commitEveryMs: 100,
  progress: false,
  signal: stop.signal,
});
console.log(finished ? 'finished' : 'stopped', rows);
