import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { jsonl, type Pipeline } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { sampleIn, type Row } from '../files/samples.js';
import { inTurns, spreadOf } from '../turns.js';
import { atMost, figure, printTable } from '../report.js';
import type { Sizes } from './speed.js';

const versionOf = ({ text }: Row): string => createHash('sha256').update(text).digest('hex');

/** What it costs to find that nothing has changed. Short rows make that hardest. */
export async function unchanged(root: string, { scaled, rounds }: Sizes): Promise<void> {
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
  const timed = (run: () => Promise<unknown>) => async (): Promise<number> => {
    const start = performance.now();
    await run();
    return performance.now() - start;
  };
  const { bare, ours } = await inTurns(rounds, { bare: timed(readAndHash), ours: timed(job) });
  if (work > 0) throw new Error(`There were ${work} calls and writes for unchanged rows.`);
  printTable(`A run over ${figure(rows)} unchanged rows, median of ${rounds}`, [
    { Program: 'Reading and hashing', ms: spreadOf(bare) },
    {
      Program: 'runJob with versionOf',
      ms: spreadOf(ours),
      Ratio: atMost(ours.median / bare.median, 3),
    },
  ]);
}
