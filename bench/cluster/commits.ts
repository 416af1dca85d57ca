/** What a commit costs as ranks are added. They all run in this process, on a simulated storage. */
import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { runsOf, spreadOf } from '../turns.js';
import { printTable } from '../report.js';
import { Meter, type Reading } from './meter.js';

/** Makes `count` commits back to back, and reads the meter after each. */
type Workload = (meter: Meter, worldSize: number, count: number) => Promise<Reading[]>;

const ranksOf = (worldSize: number): number[] => [...Array(worldSize).keys()];

const saves: Workload = async (meter, worldSize, count) => {
  const storage = await meter.open();
  const readings: Reading[] = [];
  const runRank = async (rank: number): Promise<void> => {
    const store = await CheckpointStore.open(storage, { rank, worldSize });
    for (let step = 1; step <= count; step++) {
      await store.save(step, { rank, rows: step * 32 });
      if (rank === 0) readings.push(meter.read());
    }
    await store.close();
  };
  await Promise.all(ranksOf(worldSize).map(runRank));
  return readings;
};

const jobCommits: Workload = async (meter, worldSize, count) => {
  const [checkpoint, output] = [await meter.open(), await meter.open()];
  const readings: Reading[] = [];
  const enough = new AbortController();
  setMaxListeners(0, enough.signal);
  let committed = 0;
  const runRank = (rank: number): Promise<unknown> =>
    runJob({
      dataset: () => ({ length: 1e9, get: (id: number) => ({ id }) }),
      // Each rank has a file to publish in each commit, and leaves the CPU to the protocol.
      process: (rows) => setTimeout(meter.latencyMs * 5, rows),
      ...{
        checkpoint,
        output,
        rank,
        worldSize,
        batchSize: 1,
        commitEveryMs: 1,
        signal: enough.signal,
      },
      onProgress(progress) {
        if (rank > 0 || progress.committed === committed) return;
        committed = progress.committed;
        if (readings.push(meter.read()) === count) enough.abort();
      },
    });
  await Promise.all(ranksOf(worldSize).map(runRank));
  return readings;
};

export async function benchCommits(sizes: {
  worldSizes: number[];
  commits: number;
  latencyMs: number;
}): Promise<void> {
  const { worldSizes, commits, latencyMs } = sizes;
  // Old checkpoints are deleted only after six saves. A job makes two to start, and two in a commit.
  const workloads = [
    { title: 'store.save', workload: saves, warmUp: 6 },
    { title: 'commit of runJob', workload: jobCommits, warmUp: 2 },
  ];
  for (const { title, workload, warmUp } of workloads) {
    const rows = [];
    for (const worldSize of worldSizes) {
      const readings = await workload(new Meter(latencyMs), worldSize, warmUp + commits);
      const costOf = (kind: keyof Reading, commit: number): number =>
        readings[warmUp + commit][kind] - readings[warmUp + commit - 1][kind];
      const each = (kind: keyof Reading, unit = 1): string =>
        spreadOf(runsOf(Array.from({ length: commits }, (_, i) => costOf(kind, i) / unit)));
      rows.push({
        Ranks: `${worldSize}`,
        Writes: each('puts'),
        Deletes: each('deletes'),
        Lists: each('lists'),
        Reads: each('gets'),
        'Empty reads': each('misses'),
        kB: each('bytes', 1000),
        ms: each('ms'),
      });
    }
    printTable(`Each ${title}, at ${latencyMs} ms a request, median of ${commits}`, rows);
  }
}
