import { afterEach, describe, expect, it, vi } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { Committer } from '../../lib/jobs/commit/committer.js';
import { Journal } from '../../lib/jobs/commit/journal.js';
import { Prefix } from '../../lib/jobs/work/prefix.js';
import { Schedule } from './schedule.js';

// To hunt for faults: DOGEAR_SCHEDULES=10000. To run one again: DOGEAR_SEED=n DOGEAR_SCHEDULES=1
const FIRST = Number(process.env.DOGEAR_SEED ?? 1);
const COUNT = Number(process.env.DOGEAR_SCHEDULES ?? 60);

/** The loader and the job fit themselves to the machine's speed, which a seed does not decide. */
async function run(seed) {
  const schedule = new Schedule(seed);
  const { random } = Math;
  const still = { now: () => 0, eventLoopUtilization: () => ({ active: 0, idle: 0 }) };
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
  const { recover } = Committer.prototype;

  it.each([
    ['names its files only once', Journal, 'saveTwice', Journal.prototype.save],
    ['names them twice in one chain', CheckpointStore, 'endChain', () => {}],
    [
      'does not publish the last commit again',
      Committer,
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
      function (ticket, done) {
        if (!ticket.done && this.beyond > 1)
          for (const piece of done.pieces.splice(0)) this.staging.add(...piece);
        return finish.call(this, ticket, done);
      },
    ],
  ])('%s', async (_, owner, method, faulty) => {
    vi.spyOn(owner.prototype, method).mockImplementation(faulty);
    const search = async () => {
      for (let seed = 1; seed <= 300; seed++) await run(seed);
    };
    await expect(search()).rejects.toThrow(/^The schedule with seed \d+ failed/);
  });
});
