import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { atLeast, atMost, figure, printTable } from '../report.js';
import { loaderOf, type Args } from './dataset.js';
import { bareLoop, hyparquetAlone, rateOf, tfData } from './peers.js';
import { SCRIPTS, type Format, type Sample, type Script } from './samples.js';

export interface Setting {
  /** A file of the full size, or of a share of it. */
  sample(format: Format, share?: number, script?: Script): Sample;
  rounds: number;
}

const FORMATS: Format[] = ['jsonl', 'csv', 'parquet'];
const HEAVY_ROWS = 30_000;
/** What "about as long" and "the same" allow. */
const RESUME_RATIO = 1.5;
const MEMORY_RATIO = 1.25;

/** Runs the entrants in turn, and keeps each one's best, since other work only ever slows one. */
async function best(rounds: number, ...entrants: (() => Promise<number>)[]): Promise<number[]> {
  const rates = entrants.map(() => 0);
  for (let round = 0; round < rounds; round++) {
    for (const [i, run] of entrants.entries()) rates[i] = Math.max(rates[i], await run());
  }
  return rates;
}

function dogear(args: Args): Promise<number> {
  return rateOf(args, async () => {
    await using loader = loaderOf(args);
    let rows = 0;
    for await (const batch of loader) rows += batch.length;
    return rows;
  });
}

function versus(
  name: string,
  ours: number,
  theirs: number,
  target?: number,
): Record<string, string> {
  return {
    Against: name,
    'Its rows/s': figure(theirs),
    'Our rows/s': figure(ours),
    Ratio: atLeast(ours / theirs, target),
  };
}

async function jsonl({ sample, rounds }: Setting): Promise<void> {
  const table: Record<string, string>[] = [];
  for (const script of Object.keys(SCRIPTS) as Script[]) {
    const file = sample('jsonl', 1, script);
    const [ours, bare, tf] = await best(
      rounds,
      () => dogear(file),
      () => bareLoop(file),
      () => tfData(file),
    );
    table.push({ Text: script, ...versus('a bare loop', ours, bare, 0.7) });
    table.push({ Text: script, ...versus('tf.data', ours, tf, 2) });
  }
  printTable('JSONL, inline', table);
}

async function csv({ sample, rounds }: Setting): Promise<void> {
  const file = sample('csv');
  const [ours, tf] = await best(
    rounds,
    () => dogear(file),
    () => tfData(file),
  );
  printTable('CSV, inline', [versus('tf.data.csv', ours, tf, 2)]);
}

async function parquet({ sample, rounds }: Setting): Promise<void> {
  const file = sample('parquet');
  const [ours, alone] = await best(
    rounds,
    () => dogear(file),
    () => hyparquetAlone(file),
  );
  printTable('Parquet, inline', [versus('hyparquet alone', ours, alone, 0.7)]);
}

async function shuffle({ sample, rounds }: Setting): Promise<void> {
  const entrants = [0, 10_000, 100_000].map(
    (buffer) => () => dogear({ ...sample('jsonl'), buffer }),
  );
  const [none, small, large] = await best(rounds, ...entrants);
  printTable('A shuffle buffer on JSONL', [
    { Buffer: '10,000', ...versus('no buffer', small, none, 0.334) },
    { Buffer: '100,000', ...versus('10,000', large, small, 0.5) },
  ]);
}

async function map({ sample, rounds }: Setting): Promise<void> {
  const file = sample('jsonl');
  // The clock includes the start of the workers, so that they cannot work ahead off it.
  const entrant = (workers: number) => async () => {
    const start = performance.now();
    await using loader = loaderOf({ ...file, heavy: true }, workers);
    let rows = 0;
    for await (const batch of loader) if ((rows += batch.length) >= HEAVY_ROWS) break;
    return (1000 * rows) / (performance.now() - start);
  };
  const [inline, two] = await best(rounds, entrant(0), entrant(2));
  printTable('A CPU-heavy map on 2 workers', [versus('inline', two, inline, 1.6)]);
}

async function resume({ sample, rounds }: Setting): Promise<void> {
  const table: Record<string, string>[] = [];
  for (const file of FORMATS.map((format) => sample(format))) {
    await using reader = loaderOf(file);
    const entrants = [];
    let rows = 0;
    for (const share of [0.01, 0.99]) {
      for await (const batch of reader) if ((rows += batch.length) >= share * file.rows) break;
      const [state, nextId] = [reader.stateDict(), rows];
      entrants.push(async () => {
        await using loader = loaderOf(file);
        const start = performance.now();
        loader.loadStateDict(state);
        const { value: batch } = await loader[Symbol.asyncIterator]().next();
        if (Number(batch?.[0].id) !== nextId) throw new Error('It resumed at the wrong row.');
        return 1 / (performance.now() - start);
      });
    }
    const [early, late] = await best(5 * rounds, ...entrants);
    const times = { 'At 1%, ms': figure(1 / early), 'At 99%, ms': figure(1 / late) };
    table.push({ Format: file.format, ...times, Ratio: atMost(early / late, RESUME_RATIO) });
  }
  printTable('From a state to the first batch', table);
}

async function memory({ sample }: Setting): Promise<void> {
  const program = fileURLToPath(new URL('peak.js', import.meta.url));
  const peakOf = (file: Sample): number =>
    Number(execFileSync(process.execPath, [program, JSON.stringify(file)])) / 1e6;
  const table = FORMATS.map((format) => {
    const [tenth, whole] = [peakOf(sample(format, 0.1)), peakOf(sample(format))];
    const peaks = { 'A tenth, MB': figure(tenth), 'The whole, MB': figure(whole) };
    return { Format: format, ...peaks, Ratio: atMost(whole / tenth, MEMORY_RATIO) };
  });
  printTable('Peak memory of a process', table);
}

export const PARTS = { jsonl, csv, parquet, shuffle, map, resume, memory };
