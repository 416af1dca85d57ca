/** A whole pass, inline and resumable after every batch, beside the fastest other readers. */
import { atLeast, printTable } from '../report.js';
import { median, spreadOf } from '../turns.js';
import { BATCH_SIZE, timeLoader } from './dataset.js';
import {
  carefulLoop,
  duckdb,
  hasPolars,
  hyparquet,
  polars,
  shuffling,
  udsv,
  type Reader,
} from './peers.js';
import type { Recipe, Sample } from './samples.js';
import { inTurns, millisOf, type Setting } from './setting.js';

interface Contest {
  title: string;
  peer: Reader;
  target: number;
  /** Each is read as documents and as short rows. */
  recipes: Partial<Recipe>[];
  /** These have no target. */
  more?: Partial<Recipe>[];
  buffer?: number;
}

/** A peer makes batches too, so that its rows live as long as ours. */
function timePeer(read: Reader, sample: Sample): Promise<number> {
  return millisOf(sample.rows, async () => {
    let rows = 0;
    let batch: unknown[] = [];
    await read(sample, (row) => {
      rows++;
      if (batch.push(row) === BATCH_SIZE) batch = [];
    });
    return rows;
  });
}

function contest({ title, peer, target, recipes, more = [], buffer }: Contest) {
  return async ({ sample, rounds, engines }: Setting): Promise<void> => {
    const targeted = recipes.flatMap((recipe) => [
      recipe,
      { ...recipe, text: 'short rows' as const },
    ]);
    const table: Record<string, string>[] = [];
    for (const recipe of [...targeted, ...more]) {
      const file = sample(recipe);
      const hasEngines =
        engines && !more.includes(recipe) && !buffer && (!file.codec || file.format === 'parquet');
      const others = hasEngines ? [duckdb, ...(hasPolars() ? [polars] : [])] : [];
      const [ours, theirs] = await inTurns(rounds, [
        () => timeLoader({ ...file, buffer }),
        () => timePeer(peer, file),
      ]);
      // Their threads and heaps would disturb the contest itself.
      const [duck, polar] = await inTurns(
        Math.min(rounds, 3),
        others.map((read) => () => timePeer(read, file)),
      );
      // The machine drifts less within a round than between rounds.
      const ratios = ours.map((millis, round) => theirs[round] / millis);
      table.push({
        Rows: [file.text, file.codec].filter(Boolean).join(', '),
        'Dogear, ms': spreadOf(ours),
        'Peer, ms': spreadOf(theirs),
        Ratio: spreadOf(ratios),
        Verdict: atLeast(median(ratios), more.includes(recipe) ? undefined : target),
        ...(duck && {
          'DuckDB, ms': spreadOf(duck),
          'Polars, ms': polar ? spreadOf(polar) : 'not installed',
        }),
      });
    }
    printTable(title, table);
  };
}

export const SPEED = {
  jsonl: contest({
    title: 'JSONL, against the careful loop',
    peer: carefulLoop,
    target: 0.8,
    recipes: [{}],
    more: [{ text: 'Cyrillic' }],
  }),
  shuffle: contest({
    title: 'JSONL with .shuffle(10_000), against that loop with the same buffer',
    peer: shuffling(carefulLoop, 10_000),
    target: 0.6,
    recipes: [{}],
    buffer: 10_000,
  }),
  compressed: contest({
    title: 'Compressed JSONL, against the same decoder and the careful loop',
    peer: carefulLoop,
    target: 0.8,
    recipes: [{ codec: 'zstd' }, { codec: 'gzip' }],
  }),
  csv: contest({
    title: 'CSV, against udsv',
    peer: udsv,
    target: 0.7,
    recipes: [{ format: 'csv' }],
  }),
  parquet: contest({
    title: 'Parquet with Snappy or zstd, against hyparquet',
    peer: hyparquet,
    target: 0.9,
    recipes: [{ format: 'parquet' }, { format: 'parquet', codec: 'zstd' }],
  }),
};
