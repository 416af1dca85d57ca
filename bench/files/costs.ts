/** What workers, a resume, a large file and many partitions cost. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { atLeast, atMost, figure, printTable } from '../report.js';
import { median, spreadOf } from '../turns.js';
import { BATCH_SIZE, loaderOf, timeLoader, type Args, type Options } from './dataset.js';
import type { Format } from './samples.js';
import { inTurns, type Setting } from './setting.js';

const FORMATS: Format[] = ['jsonl', 'csv', 'parquet'];
const MANY_FILES = 20_000;
/** What "about as long" and "the same" allow. */
const RESUME_RATIO = 1.5;
const MEMORY_RATIO = 1.25;

async function workers({ sample, bytes, rounds }: Setting): Promise<void> {
  const works = {
    'Reading alone': sample(),
    'A map of 100 µs a row': { ...sample({ bytes: bytes / 2 }), heavy: true },
  };
  const table: Record<string, string>[] = [];
  for (const [work, args] of Object.entries(works)) {
    const entrants = [0, 2].map((workers) => () => timeLoader(args, { workers }));
    const [inline, two] = await inTurns(rounds, entrants);
    const Ratio = atLeast(median(inline) / median(two), 'heavy' in args ? 1.6 : undefined);
    table.push({
      Work: work,
      'Inline, ms': spreadOf(inline),
      '2 workers, ms': spreadOf(two),
      Ratio,
    });
  }
  printTable('JSONL on workers, their start included', table);
}

async function resume({ sample, rounds }: Setting): Promise<void> {
  const table: Record<string, string>[] = [];
  for (const file of FORMATS.map((format) => sample({ format }))) {
    await using reader = loaderOf(file);
    const entrants = [];
    let rows = 0;
    for (const share of [0.01, 0.99]) {
      // In a small file, a batch must be left to resume at.
      const stop = Math.min(share * file.rows, file.rows - 2 * BATCH_SIZE);
      for await (const batch of reader) if ((rows += batch.length) >= stop) break;
      const [state, nextId] = [reader.stateDict(), rows];
      entrants.push(async () => {
        await using loader = loaderOf(file);
        const start = performance.now();
        loader.loadStateDict(state);
        const { value: batch } = await loader[Symbol.asyncIterator]().next();
        if (Number(batch?.[0].id) !== nextId) throw new Error('It resumed at the wrong row.');
        return performance.now() - start;
      });
    }
    const [early, late] = await inTurns(2 * rounds, entrants);
    const times = { 'At 1%, ms': spreadOf(early), 'At 99%, ms': spreadOf(late) };
    const Ratio = atMost(median(late) / median(early), RESUME_RATIO);
    table.push({ Format: file.format, ...times, Ratio });
  }
  printTable('From a state to the first batch', table);
}

/** Reads in a new process. See `peak.ts`. */
export function peakOf(
  args: Args,
  options: Options = {},
  batches = 0,
): { millis: number; mb: number } {
  const program = fileURLToPath(new URL('peak.js', import.meta.url));
  const task = JSON.stringify({ args, options, batches });
  return JSON.parse(execFileSync(process.execPath, [program, task], { encoding: 'utf8' }));
}

async function memory({ sample, bytes, rounds }: Setting): Promise<void> {
  const table: Record<string, string>[] = [];
  for (const format of FORMATS) {
    const files = [bytes, 5 * bytes].map((bytes) => sample({ format, bytes }));
    const entrants = files.map((file) => async () => peakOf(file).mb);
    const [small, large] = await inTurns(Math.min(rounds, 3), entrants);
    const peaks = { 'The file, MB': spreadOf(small), 'Five times that, MB': spreadOf(large) };
    const Ratio = atMost(median(large) / median(small), MEMORY_RATIO);
    table.push({ Format: format, ...peaks, Ratio });
  }
  printTable('Peak memory of a process', table);
}

async function partitions({ folder, rounds }: Setting): Promise<void> {
  const many = join(folder, 'many');
  if (!existsSync(many)) {
    mkdirSync(many);
    for (let id = 0; id < MANY_FILES; id++)
      writeFileSync(join(many, `${id}.jsonl`), `{"id":${id}}`);
  }
  const args = { format: 'jsonl' as const, path: join(many, '*.jsonl'), rows: MANY_FILES };
  const runs = Array.from({ length: Math.min(rounds, 3) }, () =>
    [1, 48].map((partitions) => peakOf(args, { partitions }, 1)),
  );
  const rowOf = (Cost: string, key: 'millis' | 'mb'): Record<string, string> => {
    const [one, all] = [0, 1].map((i) => runs.map((run) => run[i][key]));
    const Ratio = atMost(median(all) / median(one), 2);
    return { Cost, '1 partition': spreadOf(one), '48 partitions': spreadOf(all), Ratio };
  };
  printTable(`To the first batch of ${figure(MANY_FILES)} files`, [
    rowOf('Time, ms', 'millis'),
    rowOf('Peak memory, MB', 'mb'),
  ]);
}

export const COSTS = { workers, resume, memory, partitions };
