/** A job that is bound by the CPU: it derives a key from each row. */
import { pbkdf2Sync } from 'node:crypto';
import { runJob } from '../../lib/jobs/index.js';

const [folder, rows] = process.argv.slice(2);

await runJob({
  dataset: () => ({ length: Number(rows), get: (id: number) => ({ id }) }),
  process: (batch) =>
    batch.map(({ id }) => ({
      id,
      key: pbkdf2Sync(`${id}`, '', 5000, 16, 'sha256').toString('hex'),
    })),
  checkpoint: `${folder}/checkpoint`,
  output: `${folder}/output`,
  progress: false,
});
