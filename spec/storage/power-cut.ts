import fc from 'fast-check';
import { FileStorage } from '../../lib/storage/file/storage.js';
import type { Storage } from '../../lib/storage/index.js';
import { Disk } from './disk.js';

export interface Workload {
  /** `open` gives the storage as a new process would have it. */
  run(open: () => Storage, disk: Disk): Promise<void>;
  /** Notes what has been confirmed so far. The result throws if a storage falls short of that. */
  promises(): (storage: Storage) => Promise<void>;
}

const ROOT = '/data/run';

/**
 * Runs a workload, and cuts the power before each file-system call and after the last: with no
 * unsynced name surviving, with all, and with some. Throws if a promise is broken. The sync whose
 * number is `withoutSync` does nothing.
 */
export async function cutPowerEverywhere(workload: Workload, withoutSync = -1) {
  const disk = new Disk();
  const coins = fc.sample(fc.noBias(fc.boolean()), 1009);
  const checks: (() => Promise<void>)[] = [];
  let [syncs, tosses] = [0, 0];
  function cut(): void {
    const check = workload.promises();
    for (const survives of [() => false, () => true, () => coins[tosses++ % coins.length]]) {
      const left = disk.afterPowerCut(survives);
      checks.push(() => check(new FileStorage(ROOT, left)));
    }
  }
  disk.before = cut;
  disk.heedsSync = () => syncs++ !== withoutSync;
  await workload.run(() => new FileStorage(ROOT, disk), disk);
  cut();
  // The latest cuts have the most to lose, and so fail soonest.
  for (const check of checks.reverse()) await check();
  return { syncs, cuts: checks.length };
}
