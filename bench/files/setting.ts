import { spread } from '../report.js';
import type { Recipe, Sample } from './samples.js';

/** What each part of the benchmark is given. */
export interface Setting {
  /** By default, JSONL documents of the full size. */
  sample(recipe?: Partial<Recipe>): Sample;
  bytes: number;
  folder: string;
  rounds: number;
  /** Whether DuckDB and nodejs-polars take part. */
  engines: boolean;
}

/** Runs the entrants in turn, so that all meet the same load, and gives each one's figures. */
export async function inTurns(
  rounds: number,
  entrants: (() => Promise<number>)[],
): Promise<number[][]> {
  const figures = entrants.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, run] of entrants.entries()) {
      globalThis.gc?.();
      figures[i].push(await run());
    }
  }
  return figures;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A median, with the least and the greatest value. */
export function spreadOf(values: number[]): string {
  return spread([Math.min(...values), median(values), Math.max(...values)]);
}

/** Times a whole pass in milliseconds. It returns how many rows it saw. */
export async function millisOf(expected: number, pass: () => Promise<number>): Promise<number> {
  const start = performance.now();
  const rows = await pass();
  if (rows !== expected) throw new Error(`Read ${rows} rows of ${expected}.`);
  return performance.now() - start;
}
