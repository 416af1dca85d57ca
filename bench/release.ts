import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { race } from './race.js';
import { atLeast, printTable, spread } from './report.js';
import { connectBy, dogear } from './senders.js';
import { requireRight, trialWithWrites } from './trial.js';
import { times, workloads, type Workload } from './workloads.js';

type Weights = Record<string, Float32Array>;

/** 200 arrays of 256 KiB. A step moves every value a little, between two versions made beforehand. */
function weights(): Workload<Weights> {
  const versions = new WeakMap<Weights, Float32Array[]>();
  return {
    changed: 200 * 2 ** 18,
    init(next) {
      const first = new Float32Array(2 ** 16 + 200).map(() => next(2 ** 24) / 2 ** 23 - 1);
      const state = Object.fromEntries(times(200, (i) => [`w${i}`, first.slice(i, i + 2 ** 16)]));
      versions.set(state, [first, first.map((value) => value * 0.999)]);
      return state;
    },
    step(state) {
      const [version] = (versions.get(state) as Float32Array[]).reverse();
      Object.values(state).forEach((array, i) => array.set(version.subarray(i, i + 2 ** 16)));
    },
  };
}

export const RELEASE_WORKLOADS: Record<string, Workload> = { ...workloads, weights: weights() };

/** Races untracked states against the same in another release. */
export async function measureRelease(
  folder: string,
  names: string[],
  rounds: number,
): Promise<void> {
  const entry = pathToFileURL(join(resolve(folder), 'dist/lib/state/index.js'));
  const other = connectBy(await import(entry.href));
  const rows = [];
  for (const name of names.filter((each) => each in RELEASE_WORKLOADS)) {
    const [ours, theirs] = [dogear, other].map((connect) =>
      trialWithWrites(RELEASE_WORKLOADS[name], connect),
    );
    const costs = await race({ ours: ours.entrant, theirs: theirs.entrant }, rounds);
    requireRight(name, ours, theirs);
    const speed = costs.theirs.quartiles[1] / costs.ours.quartiles[1];
    rows.push({
      Workload: name,
      'The other release, µs': spread(costs.theirs.quartiles),
      'This one, µs': spread(costs.ours.quartiles),
      Speed: atLeast(speed, name === 'weights' ? 2 : undefined),
    });
  }
  printTable('A step with its write, beside another release: median (quartiles)', rows);
}
