/** Saves beside the plain way: the whole state by `v8.serialize`, with an fsync. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { openStorage, type Storage } from '../../lib/storage/index.js';
import { atLeast, atMost, figure, printTable } from '../report.js';
import { CHANGES, makeState, type ChangeName, type State } from './weights.js';

/** The plain way costs the same every time, so it runs beside only this many of the saves. */
const PEER_RUNS = 10;

export async function millisOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const mean = (values: number[]): number => values.reduce((a, b) => a + b) / values.length;

async function writeWhole(folder: string, state: State): Promise<void> {
  await writeFile(join(folder, 'whole.bin'), serialize(state), { flush: true });
}

async function openCounted(folder: string): Promise<[Storage, { bytes: number }]> {
  const storage = await openStorage(folder);
  const written = { bytes: 0 };
  const { put, putIfAbsent } = storage;
  storage.put = (key, bytes) => {
    written.bytes += bytes.length;
    return put.call(storage, key, bytes);
  };
  storage.putIfAbsent = (key, bytes) => {
    written.bytes += bytes.length;
    return putIfAbsent.call(storage, key, bytes);
  };
  return [storage, written];
}

interface Run {
  name: string;
  change: ChangeName;
  saves: number;
  /** Each save is the first of its writer, and so a base. */
  reopens?: boolean;
  leastSpeed: number;
  mostPercent?: number;
}

async function measureRun(
  folder: string,
  megabytes: number,
  run: Run,
): Promise<Record<string, string>> {
  const state = makeState(megabytes);
  const [storage, written] = await openCounted(join(folder, run.name.replace(/\W/g, '')));
  let store = await CheckpointStore.open(storage);
  const [saves, calls, wholes]: number[][] = [[], [], []];
  for (state.step = 0; state.step < run.saves; state.step++) {
    state.weights.forEach(CHANGES[run.change]);
    if (run.reopens) store = await CheckpointStore.open(storage);
    const start = performance.now();
    const saving = store.save(state.step, state);
    calls.push(performance.now() - start);
    await saving;
    saves.push(performance.now() - start);
    if (state.step % Math.ceil(run.saves / PEER_RUNS) > 0) continue;
    wholes.push(await millisOf(() => writeWhole(folder, state)));
  }
  await storage.deletePrefix('');
  const percent = (100 * written.bytes) / run.saves / serialize(state).length;
  return {
    Changed: run.name,
    Saves: String(run.saves),
    'Whole, ms': figure(mean(wholes)),
    'Save, ms': figure(mean(saves)),
    'In the call, ms': figure(mean(calls)),
    Speed: atLeast(mean(wholes) / mean(saves), run.leastSpeed),
    'Bytes, %': run.mostPercent ? atMost(percent, run.mostPercent) : figure(percent),
  };
}

async function measureRuns(
  title: string,
  folder: string,
  megabytes: number,
  runs: Run[],
): Promise<void> {
  const rows = [];
  for (const run of runs) rows.push(await measureRun(folder, megabytes, run));
  printTable(`${title} of ${megabytes} MB, beside v8.serialize and fsync`, rows);
}

export async function measureDeltas(folder: string, megabytes: number): Promise<void> {
  const changes = ['0.1%, in one run of each array', '0.1%, scattered'] as const;
  const targets = { saves: 100, leastSpeed: 4, mostPercent: 5 };
  const runs = changes.map((change) => ({ name: change, change, ...targets }));
  await measureRuns('Deltas, with their bases,', folder, megabytes, runs);
}

export async function measureBases(folder: string, megabytes: number): Promise<void> {
  const run = { change: 'every weight', saves: 10, leastSpeed: 0.5 } as const;
  await measureRuns('Bases', folder, megabytes, [
    { ...run, name: 'a new writer', reopens: true },
    { ...run, name: 'every weight' },
  ]);
}
