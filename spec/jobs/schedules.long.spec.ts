import { afterEach, describe, expect, it, vi } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { JobCommitter } from '../../lib/jobs/commit/committer.js';
import { Checkpoints } from '../../lib/jobs/commit/checkpoints.js';
import { Log } from '../../lib/jobs/commit/log.js';
import { Publisher } from '../../lib/jobs/commit/publisher.js';
import { Prefix } from '../../lib/jobs/calls/prefix.js';
import { Schedule } from './schedule.js';

// To hunt for faults: DOGEAR_SCHEDULES=10000. To run one again: DOGEAR_SEED=n DOGEAR_SCHEDULES=1
const FIRST = Number(process.env.DOGEAR_SEED ?? 1);
const COUNT = Number(process.env.DOGEAR_SCHEDULES ?? 60);

/** The loader and the job fit themselves to the machine's speed, which a seed does not decide. */
async function run(seed) {
  const schedule = new Schedule(seed);
  const { random } = Math;
  const still = { now: () => 0 };
  Object.assign(performance, still);
  Math.random = () => schedule.world.random();
  try {
    await schedule.run();
  } catch (cause) {
    throw new Error(`The schedule with seed ${seed} failed: ${cause.message}`, { cause });
  } finally {
    for (const name of Object.keys(still)) delete performance[name];
    Math.random = random;
  }
  return { ...schedule.counts, ...schedule.world.counts };
}

afterEach(() => vi.restoreAllMocks());

it(
  `publishes each row once and never starts over in ${COUNT} schedules`,
  { timeout: 0 },
  async () => {
    const totals = {};
    for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
      for (const [name, count] of Object.entries(await run(seed))) {
        totals[name] = (totals[name] ?? 0) + count;
      }
    }
    if (process.env.DOGEAR_SCHEDULES) console.log(totals);
    // The schedules prove nothing unless all of these happen often.
    for (const [name, count] of Object.entries(totals)) {
      expect(count, name).toBeGreaterThanOrEqual(Math.floor(COUNT / 20));
    }
  },
);

describe('the schedules find the fault in a job that', () => {
  const { finish } = Prefix.prototype;
  const { recover } = JobCommitter.prototype;
  const { bookmark } = Log.prototype;

  it.each([
    ['names its files only once', Checkpoints, 'saveTwice', Checkpoints.prototype.save],
    ['names them twice in one chain', CheckpointStore, 'endChain', () => {}],
    [
      'does not publish the last commit again',
      JobCommitter,
      'recover',
      function (bookmark) {
        this.job = { ...this.job, pending: [] };
        return recover.call(this, bookmark);
      },
    ],
    [
      'counts a batch that overtook another',
      Prefix,
      'finish',
      function (ticket, outcome) {
        if (this.beyond > 1)
          this.staging.add({ passed: 0, failed: 0, results: outcome.results.splice(0) });
        return finish.call(this, ticket, outcome);
      },
    ],
    [
      'forgets the rows in flight',
      Log,
      'bookmark',
      function () {
        return { ...bookmark.call(this), open: new Map() };
      },
    ],
    ['keeps the records of rows that have passed since', Publisher, 'discardReplaced', () => {}],
  ])('%s', async (_, owner, method, faulty) => {
    vi.spyOn(owner.prototype, method).mockImplementation(faulty);
    const search = async () => {
      for (let seed = 1; seed <= 300; seed++) await run(seed);
    };
    await expect(search()).rejects.toThrow(/^The schedule with seed \d+ failed/);
  });
});
