import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { times } from '../state/exact.js';
import { startWith } from '../storage/processes.js';
import { reading } from './stores.js';

/** Resumes, and then for ever adds each step to one of its sums, and prints what is confirmed. */
const WRITER = `
  const { CheckpointStore } = await import('dogear/checkpoint');
  const [rank, worldSize] = args.map(Number);
  const store = await CheckpointStore.open(storage, { rank, worldSize, keep: 2 });
  let { step, state } = (await store.load()) ?? { step: 0, state: new Float64Array(20_000) };
  for (;;) {
    step++;
    state[step] += step + rank;
    await store.save(step, state);
    console.log(String(step));
  }`;

/** For each delay, starts the ranks, and kills them that many milliseconds after three saves. */
export async function killAndResume(location, worldSize, delays) {
  let confirmed = 0;
  for (const delay of delays) {
    const goal = confirmed + 3;
    const ranks = times(worldSize, (rank) =>
      startWith(location, WRITER, `${rank}`, `${worldSize}`),
    );
    const endings = ranks.map((child) => once(child, 'close'));
    const progress = new Promise((resolve) => {
      for (const { stdout } of ranks) {
        createInterface(stdout).on('line', (line) => {
          confirmed = Math.max(confirmed, Number(line));
          if (confirmed >= goal) resolve();
        });
      }
    });
    await Promise.race([progress, ...endings]);
    await setTimeout(delay);
    for (const child of ranks) child.kill('SIGKILL');
    expect(await Promise.all(endings)).toEqual(times(worldSize, () => [null, 'SIGKILL']));

    const { step, states } = await (await reading(location)).loadAll();
    expect([confirmed, confirmed + 1]).toContain(step);
    const isExact = (sums, rank) => sums.every((sum, i) => sum === (i && i <= step ? i + rank : 0));
    expect(states.map(isExact)).toEqual(times(worldSize, () => true));
  }
}
