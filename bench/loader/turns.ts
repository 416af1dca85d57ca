import { figure } from '../report.js';

export interface Runs {
  median: number;
  least: number;
  most: number;
}

/** Has the entrants measure themselves in turn, so that all meet the same load. */
export async function inTurns<Name extends string>(
  rounds: number,
  entrants: Record<Name, () => Promise<number>>,
): Promise<Record<Name, Runs>> {
  const lanes = Object.entries<() => Promise<number>>(entrants).map(([name, run]) => ({
    name,
    run,
    figures: [] as number[],
  }));
  for (let round = 0; round < rounds; round++) {
    for (const { run, figures } of lanes) figures.push(await run());
  }
  const results = lanes.map(({ name, figures }) => {
    figures.sort((a, b) => a - b);
    const median = figures[Math.floor(rounds / 2)];
    return [name, { median, least: figures[0], most: figures[rounds - 1] }];
  });
  return Object.fromEntries(results);
}

export function spreadOf({ median, least, most }: Runs): string {
  return `${figure(median)} (${figure(least)} to ${figure(most)})`;
}
