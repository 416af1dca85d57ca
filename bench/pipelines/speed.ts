/** Stages that do next to nothing, so that all the time is Dogear's own. */
import { from, type Pipeline } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import { pMapIterable } from 'p-map';
import { atLeast, figure, printTable } from '../report.js';

const ROWS = 25_000;
const WARM_UP_ROUNDS = 4;
const CONCURRENCY = 8;

interface Row {
  id: number;
  text: string;
}

const rowAt = (id: number): Row => ({ id, text: 'a short line of text' });
const source = from({ length: ROWS, get: rowAt });

interface Entrant {
  name: string;
  /** Reads all rows, and gives their number. */
  run(): Promise<number>;
  /** The least ratio to the first entrant. */
  target?: number;
}

function loading(name: string, pipeline: Pipeline<unknown>, target?: number): Entrant {
  async function run(): Promise<number> {
    await using loader = new DataLoader({ dataset: () => pipeline });
    let rows = 0;
    for await (const batch of loader) rows += batch.length;
    return rows;
  }
  return { name, run, target };
}

export async function measureThrough(rounds: number): Promise<void> {
  const passing = source.through({
    name: 'pass',
    init: () => ({}),
    *step(row) {
      yield row;
    },
  });
  const counting = source.through({
    name: 'count',
    init: () => ({ count: 0 }),
    *step(row, state) {
      state.count++;
      yield row;
    },
  });
  await compare('A trivial stage in an inline loader', rounds, [
    loading(
      'map',
      source.map((row) => row),
    ),
    loading('through, which hands each row on', passing, 0.7),
    loading('through, which also counts in its state', counting, 0.7),
    loading(
      "map with onError: 'skip'",
      source.map((row) => row, { onError: 'skip' }),
    ),
    loading(
      'batch(32), and flatMap to undo it',
      source.batch(32).flatMap((rows) => rows),
    ),
  ]);
}

export async function measureConcurrentMap(rounds: number): Promise<void> {
  const work = async (row: Row): Promise<Row> => row;
  async function withPMap(): Promise<number> {
    const rows = Array.from({ length: ROWS }, (_, id) => rowAt(id));
    let count = 0;
    for await (const row of pMapIterable(rows, work, { concurrency: CONCURRENCY }))
      count += Number(row.id >= 0);
    return count;
  }
  await compare('An async map in an inline loader', rounds, [
    loading('concurrency 1', source.map(work)),
    loading(`concurrency ${CONCURRENCY}`, source.map(work, { concurrency: CONCURRENCY })),
    { name: `p-map at ${CONCURRENCY}, which keeps no state`, run: withPMap },
  ]);
}

/**
 * The entrants take short turns, after some to warm up. A shared machine's speed drifts, so each
 * ratio is taken within a round.
 */
async function compare(title: string, rounds: number, entrants: Entrant[]): Promise<void> {
  const rates = entrants.map((): number[] => []);
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const [index, { name, run }] of entrants.entries()) {
      const started = performance.now();
      const rows = await run();
      if (rows !== ROWS) throw new Error(`${name} gave ${rows} of ${ROWS} rows.`);
      if (round >= 0) rates[index].push((1000 * rows) / (performance.now() - started));
    }
  }
  const table = entrants.map(({ name, target }, index) => {
    const [low, ratio, high] = quartiles(rates[index].map((rate, round) => rate / rates[0][round]));
    return {
      Stage: name,
      'Rows a second': figure(quartiles(rates[index])[1]),
      'Against the first': atLeast(ratio, target),
      Quartiles: `${figure(low)} to ${figure(high)}`,
    };
  });
  printTable(title, table);
}

function quartiles(values: number[]): number[] {
  const sorted = values.toSorted((a, b) => a - b);
  return [1, 2, 3].map((quarter) => sorted[Math.floor((quarter * sorted.length) / 4)]);
}
