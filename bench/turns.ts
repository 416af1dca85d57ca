import { spread } from './report.js';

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

export function median(figures: number[]): number {
  return figures.toSorted((a, b) => a - b)[figures.length >> 1];
}

export function runsOf(figures: number[]): Runs {
  return { median: median(figures), least: Math.min(...figures), most: Math.max(...figures) };
}

/** A median, with the least and the most. */
export function spreadOf(runs: Runs | number[]): string {
  const { least, median, most } = Array.isArray(runs) ? runsOf(runs) : runs;
  return spread([least, median, most]);
}
