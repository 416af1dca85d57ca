import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { jsonl, type Pipeline } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { sampleIn, type Row } from '../files/samples.js';
import { atMost, figure, printTable } from '../report.js';
import type { Scaled } from './speed.js';

const ROUNDS = 5;
const versionOf = ({ text }: Row): string => createHash('sha256').update(text).digest('hex');

/** What it costs to find that nothing has changed. Short rows make that hardest. */
export async function unchanged(root: string, scaled: Scaled): Promise<void> {
  const { path, rows } = sampleIn(root, {
    format: 'jsonl',
    text: 'short rows',
    bytes: scaled(21e6),
  });
  const dataset = (): Pipeline<Row> => jsonl<Row>(path);
  let work = 0;
  const job = (): Promise<unknown> =>
    runJob({
      ...{
        dataset,
        versionOf,
        idColumn: 'id',
        checkpoint: join(root, 'checkpoint'),
        progress: false,
      },
      processRow: (row: Row) => (work++, row),
      sink: { write: async () => void work++ },
    });
  const readAndHash = async (): Promise<void> => {
    await using loader = new DataLoader({ dataset });
    for await (const batch of loader) batch.forEach(versionOf);
  };
  await job();
  work = 0;
  const times: number[][] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, run] of [readAndHash, job].entries()) {
      const start = performance.now();
      await run();
      times[i].push(performance.now() - start);
    }
  }
  if (work > 0) throw new Error(`There were ${work} calls and writes for unchanged rows.`);
  const [bare, ours] = times.map((all) => all.sort((a, b) => a - b)[ROUNDS >> 1]);
  printTable(`A run over ${figure(rows)} unchanged rows, median of ${ROUNDS}`, [
    { Program: 'Reading and hashing', ms: figure(bare) },
    { Program: 'runJob with versionOf', ms: figure(ours), Ratio: atMost(ours / bare, 3) },
  ]);
}
