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

/** Times a whole pass in milliseconds. It returns how many rows it saw. */
export async function millisOf(expected: number, pass: () => Promise<number>): Promise<number> {
  const start = performance.now();
  const rows = await pass();
  if (rows !== expected) throw new Error(`Read ${rows} rows of ${expected}.`);
  return performance.now() - start;
}
