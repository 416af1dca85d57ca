import { setTimeout } from 'node:timers/promises';
import { DataLoader } from 'dogear/loader';
import { bytesInUse } from '../memory.js';
import { figure, printTable } from '../report.js';
import dataset from './dataset.js';

const LOOKS = 5;
const BATCHES_PER_LOOK = 200_000;

/** The consumer sleeps for most of the time, so that two threads could run far ahead of it. */
export async function measureMemory(scale: number): Promise<void> {
  const batchesPerLook = Math.ceil(scale * BATCHES_PER_LOOK);
  await using loader = new DataLoader({ dataset, args: { name: 'cursor' }, workers: 2 });
  const rows = [];
  for await (const batch of loader) {
    if (loader.step % 64 === 0) await setTimeout(1, batch);
    if (loader.step % batchesPerLook > 0) continue;
    rows.push({
      Batches: figure(loader.step),
      "Consumer's heap, MB": figure((await bytesInUse()) / 1e6),
      'Whole process, MB': figure(process.memoryUsage.rss() / 1e6),
    });
    if (rows.length === LOOKS) break;
  }
  printTable('Memory with a slow consumer', rows);
}
