import { describe, expect, it } from 'vitest';
import { catchWarnings, copyOf, flipBit, memory } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { atEveryWrite, expectResumable, killAndResume, pauseAndWake } from './crashes.js';
import { BY_ROW, placesIn } from './crashes.js';
import { newJob, refused } from './jobs.js';

/** What each crash of a job would leave. */
async function ruinsOf(worldSize, options) {
  const [root, ruins] = [await memory(), []];
  await atEveryWrite(root, worldSize, options, async () => ruins.push(await copyOf(root)));
  return ruins;
}

describe('a job that is cut off', () => {
  it.each([
    [1, {}],
    [2, {}],
    [1, { ordered: false }],
    [1, { idColumn: 'id', format: 'parquet' }],
  ])('resumes after every write of %i rank(s), with %o', async (worldSize, options) => {
    catchWarnings();
    const ruins = await ruinsOf(worldSize, options);
    expect(ruins.length).toBeGreaterThan(40);
    for (const ruin of ruins) await expectResumable(ruin, 24, { ...options, bad: [5] });
  });

  it('resumes when any one file of its checkpoints is damaged too', async () => {
    const warnings = catchWarnings();
    let published = 0;
    for (const ruin of await ruinsOf(1, {})) {
      const { length } = await ruin.list('output/');
      if (length === published) continue;
      published = length;
      for (const key of await ruin.list('checkpoint/')) {
        if (key.includes('staging/')) continue;
        const damaged = await copyOf(ruin);
        await flipBit(damaged, key);
        await expectResumable(damaged, 24, { bad: [5] });
      }
    }
    expect(warnings.length).toBeGreaterThan(5);
  });

  it('publishes no staged file that is damaged, and says how to go on without it', async () => {
    const ruins = await ruinsOf(1, {});
    for (const [i, ruin] of ruins.slice(0, -1).entries()) {
      const [staged, output] = [await ruin.list('checkpoint/staging/'), await ruin.list('output/')];
      const isAboutToPublish = (await ruins[i + 1].list('output/')).length > output.length;
      if (!isAboutToPublish || staged.length !== 1) continue;
      await flipBit(ruin, staged[0]);
      const job = await newJob(24, placesIn(ruin));
      await refused(job.run(), 'DAMAGED_CHECKPOINT', staged[0]);
      expect(await ruin.list('output/')).toEqual(output);

      const warnings = catchWarnings();
      await refused(job.run(), 'DAMAGED_CHECKPOINT', `${staged[0]}.lost`);
      await ruin.put(`${staged[0]}.lost`, new Uint8Array());
      expect(await job.run()).toMatchObject({ finished: true });
      expect(JSON.stringify(warnings)).toContain('OUTPUT_MISSING');
      expect(await ruin.list('checkpoint/staging/')).toEqual([]);
      return;
    }
    expect.unreachable();
  });

  it('survives SIGKILLs, while its ranks, workers and batches change', () =>
    killAndResume(newFolder(), [
      { worldSize: 1, delay: 0 },
      { worldSize: 2, delay: 250, batchSize: 7, ...BY_ROW },
      { worldSize: 1, delay: 250, ...BY_ROW },
      { worldSize: 1, delay: 40, workers: 1 },
    ]));

  it('is fenced if it wakes after another copy has run', () =>
    pauseAndWake(newFolder(), { idColumn: 'id' }, BY_ROW));
});
