import { expect, it } from 'vitest';
import { Schedule } from './schedule.js';

// To hunt for faults: DOGEAR_SCHEDULES=100000. To run one again: DOGEAR_SEED=n DOGEAR_SCHEDULES=1
const FIRST = Number(process.env.DOGEAR_SEED ?? 1);
const COUNT = Number(process.env.DOGEAR_SCHEDULES ?? 300);

function report({ pause, kill, failure, lostReply, damaged, confirmed, fenced, loaded }) {
  console.log(
    `${COUNT} schedules from seed ${FIRST}, with ${pause + kill + failure + damaged} faults: ` +
      `${pause} pauses, ${kill} kills, ${failure} failed calls and ${damaged} damaged files. ` +
      `${lostReply} writes landed without a reply. Over all ranks, ${confirmed} saves were ` +
      `confirmed, ${fenced} calls fenced and ${loaded} loads checked.`,
  );
}

it(
  `loses no confirmed save and loads no mixed state in ${COUNT} schedules`,
  { timeout: 0 },
  async () => {
    const totals = {};
    for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
      const schedule = new Schedule(seed);
      await schedule.run().catch((cause) => {
        throw new Error(`The schedule with seed ${seed} failed.`, { cause });
      });
      for (const [name, count] of Object.entries({
        ...schedule.counts,
        ...schedule.world.counts,
      })) {
        totals[name] = (totals[name] ?? 0) + count;
      }
    }
    if (process.env.DOGEAR_SCHEDULES) report(totals);
    // The schedules prove nothing unless all of these happen often.
    for (const [name, count] of Object.entries(totals)) {
      expect(count, name).toBeGreaterThanOrEqual(Math.floor(COUNT / 20));
    }
  },
);
