/** The mean cost of one step. */
export interface Cost {
  micros: number;
  bytes: number;
}

/** The cost of an entrant's median turn, and how its turns were spread. */
export interface Standing extends Cost {
  /** The lower quartile, the median and the upper quartile. */
  quartiles: number[];
}

/** Runs steps for about the given time. */
export type Entrant = (millis: number) => Cost | Promise<Cost>;

/** Turns are short, since the speed of a shared machine drifts within a second. */
const TURN_MILLIS = 30;
/** A turn starts off the clock, while the collector clears what the last entrant left behind. */
const SETTLE_MILLIS = 20;
const WARM_UP_MILLIS = 400;

/** Gives the entrants turns, so that all meet the same load, and returns what each one costs. */
export async function race(
  entrants: Record<string, Entrant>,
  rounds: number,
): Promise<Record<string, Standing>> {
  const lanes = Object.entries(entrants).map(([name, run]) => ({ name, run, costs: [] as Cost[] }));
  for (const { run } of lanes) await run(WARM_UP_MILLIS);
  for (let round = 0; round < rounds; round++) {
    for (const { run, costs } of lanes) {
      // An entrant whose single step outlasts a turn sits out in proportion.
      const turns = Math.ceil((costs[0]?.micros ?? 1) / 1000 / TURN_MILLIS);
      if (round % turns > 0) continue;
      await run(SETTLE_MILLIS);
      costs.push(await run(TURN_MILLIS));
    }
  }
  return Object.fromEntries(
    lanes.map(({ name, costs }) => [
      name,
      {
        ...percentile(costs, 0.5),
        quartiles: [0.25, 0.5, 0.75].map((share) => percentile(costs, share).micros),
      },
    ]),
  );
}

/** Times `work`, which returns the bytes it sent. `prepare` runs before each step, off the clock. */
export function timed(prepare: () => void, work: () => number): Entrant {
  return (millis) => {
    const deadline = performance.now() + millis;
    const total = { steps: 0, millis: 0, bytes: 0 };
    for (let end = 0; end < deadline; total.steps++) {
      prepare();
      const start = performance.now();
      total.bytes += work();
      end = performance.now();
      total.millis += end - start;
    }
    return { micros: (1000 * total.millis) / total.steps, bytes: total.bytes / total.steps };
  };
}

function percentile(costs: Cost[], share: number): Cost {
  return costs.toSorted((a, b) => a.micros - b.micros)[Math.floor(costs.length * share)];
}
