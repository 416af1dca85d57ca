import { setTimeout } from 'node:timers/promises';
import { decodeDelta, encodeDelta, IncrementalState } from 'dogear';
import { figure, printTable } from './report.js';
import { dogear } from './senders.js';
import { random, workloads, type Workload, type WorkloadName } from './workloads.js';

/** Larger states, beside which the noise in the heap's size is small. */
const SCALE = 5;
const STEPS = 1_000_000;

/** Weighs trackers against their states, and watches a pair over a million steps. */
export async function measureMemory(names: WorkloadName[]): Promise<void> {
  const rows = [];
  for (const name of names.filter((each) => each !== 'cursor')) {
    const workload: Workload = workloads[name];
    const state = await weigh(() => workload.init(random(1), SCALE));
    const tracker = await weigh(() => receiverOf(workload));
    rows.push({
      Workload: name,
      'State, MB': figure(state / 1e6),
      'Tracker, MB': figure(tracker / 1e6),
      Copies: figure(tracker / state),
    });
  }
  printTable('Memory of a tracker that shares no strings with its state', rows);
  printTable('Memory in use while a sender and a receiver run', await watchGrowth());
}

function receiverOf(workload: Workload): IncrementalState {
  const next = random(1);
  const state = workload.init(next, SCALE);
  const sender = new IncrementalState(state);
  const receiver = new IncrementalState();
  receiver.applyDelta(decodeDelta(encodeDelta(sender.snapshot())));
  for (let i = 0; i < 100; i++) {
    workload.step(state, next);
    receiver.applyDelta(decodeDelta(encodeDelta(sender.generateDelta(state))));
  }
  return receiver;
}

/** Keys, items and entries come and go, and none comes back, so a cache of any kind would grow. */
async function watchGrowth(): Promise<Record<string, string>[]> {
  const open: Record<string, object> = {};
  const state = { step: 0, open, queue: [] as number[], seen: new Set<number>() };
  const link = dogear(state);
  const rows = [];
  while (state.step < STEPS) {
    const step = ++state.step;
    open[`file-${step}`] = { [`part-${step}`]: step };
    Reflect.deleteProperty(open, `file-${step - 20}`);
    if (state.queue.push(step) > 40) state.queue.shift();
    state.seen.add(step).delete(step - 40);
    link.send(state);
    if (step % (STEPS / 4) > 0) continue;
    rows.push({ Steps: figure(step), MB: figure((await bytesInUse()) / 1e6) });
  }
  return rows;
}

/** The first value is thrown away, so that what is allocated only once does not count. */
async function weigh(make: () => unknown): Promise<number> {
  make();
  const before = await bytesInUse();
  const kept = [make()];
  return ((await bytesInUse()) - before) / kept.length;
}

export async function bytesInUse(): Promise<number> {
  if (!globalThis.gc) throw new Error('Measuring memory needs node --expose-gc.');
  for (let i = 0; i < 3; i++) {
    globalThis.gc();
    await setTimeout(20); // ArrayBuffers are freed in the background.
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
