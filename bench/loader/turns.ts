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
  const results = lanes.map(({ name, figures }) => [name, runsOf(figures)]);
  return Object.fromEntries(results);
}

export function runsOf(figures: number[]): Runs {
  const sorted = figures.toSorted((a, b) => a - b);
  return { median: sorted[sorted.length >> 1], least: sorted[0], most: sorted[sorted.length - 1] };
}

export function spreadOf({ median, least, most }: Runs): string {
  return `${figure(median)} (${figure(least)} to ${figure(most)})`;
}
