import { deepStrictEqual } from 'node:assert';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { atMost, figure, printTable } from '../report.js';
import { mean, millisOf } from './saving.js';
import { CHANGES, makeState } from './weights.js';

/** A load costs more along a chain, so it is timed at many places in a stretch of saves. */
const SPAN = 128;
const STRIDE = 11;

/** Times a restart. That fences the writer, so it is done in a copy of the store. */
async function timeResume(location: string): Promise<number> {
  const copy = `${location}-copy`;
  await cp(location, copy, { recursive: true });
  const resume = async (): Promise<unknown> => (await CheckpointStore.open(copy)).load();
  await resume(); // Its syncs also pay for the copy.
  const millis = Math.min(await millisOf(resume), await millisOf(resume), await millisOf(resume));
  await rm(copy, { recursive: true });
  return millis;
}

/** Times an open and a load of a 1 MB state after ever more saves. */
export async function measureHistory(folder: string, saves: number): Promise<void> {
  const [location, state] = [join(folder, 'history'), makeState(1, 4)];
  const store = await CheckpointStore.open(location);
  const marks = [2 * SPAN, Math.max(3 * SPAN, saves / 4), Math.max(4 * SPAN, saves)];
  const rows = [];
  let first: number | undefined;
  for (const mark of marks) {
    const times = [];
    for (; state.step < mark; state.step++) {
      CHANGES['0.1%, scattered'](state.weights[0]);
      await store.save(state.step, state);
      if (state.step < mark - SPAN || state.step % STRIDE > 0) continue;
      times.push(await timeResume(location));
    }
    first ??= mean(times);
    rows.push({
      'Saves made': figure(mark),
      'Open and load, ms': figure(mean(times)),
      'Of the first row': atMost(mean(times) / first, 1.5),
    });
  }
  printTable('Opening as the writer and loading, by the saves ever made', rows);
}

/**
 * Saves and loads a state that is past Node's 2 GiB limits, in one array or in many. The store
 * stays open and nothing is collected by hand, so the peak is the worst that a program would see.
 */
export async function measureHuge(
  folder: string,
  megabytes: number,
  arrays: number,
): Promise<void> {
  const [location, state] = [join(folder, 'huge'), makeState(megabytes, arrays)];
  const store = await CheckpointStore.open(location);
  const save = await millisOf(() => store.save(0, state));
  let loaded: unknown;
  const load = await millisOf(async () => (loaded = (await store.load())?.state));
  const peak = (1024 * process.resourceUsage().maxRSS) / 1e6;
  deepStrictEqual(loaded, state);
  await store.close();
  await rm(location, { recursive: true });
  printTable(`A state of ${figure(megabytes)} MB, which came back equal`, [
    {
      Arrays: String(arrays),
      'Save, s': figure(save / 1000),
      'Load, s': figure(load / 1000),
      'Peak memory so far, in states': atMost(peak / megabytes, 3.5),
    },
  ]);
}
