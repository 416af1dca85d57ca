import { deepStrictEqual } from 'node:assert';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { atMost, figure, printTable } from '../report.js';
import { mean, millisOf } from './saving.js';
import { CHANGES, makeState } from './weights.js';

/** A load costs more along a chain, so it is timed at every eighth place in a whole one. */
const SPAN = 64;
const STRIDE = 8;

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

/** Saves and loads a state that is past Node's 2 GiB limits, in many arrays and in one. */
export async function measureHuge(folder: string, megabytes: number): Promise<void> {
  const rows = [];
  for (const arrays of [300, 1]) {
    const [location, state] = [join(folder, 'huge'), makeState(megabytes, arrays)];
    const store = await CheckpointStore.open(location);
    const save = await millisOf(() => store.save(0, state));
    await store.close();
    globalThis.gc?.();
    let loaded: unknown;
    const load = await millisOf(async () => {
      loaded = (await (await CheckpointStore.open(location)).load())?.state;
    });
    deepStrictEqual(loaded, state);
    rows.push({
      Arrays: String(arrays),
      'Save, s': figure(save / 1000),
      'Load, s': figure(load / 1000),
      'Peak memory so far, GB': figure(process.resourceUsage().maxRSS / 1e6),
    });
    await rm(location, { recursive: true });
  }
  printTable(`A state of ${figure(megabytes)} MB, which came back equal`, rows);
}
