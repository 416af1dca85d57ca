import { defineDataset } from '../../lib/data/dataset.js';
import { csv } from '../../lib/data/files/formats/csv/csv.js';
import { jsonl } from '../../lib/data/files/formats/json/jsonl.js';
import { parquet } from '../../lib/data/files/formats/parquet/parquet.js';
import { DataLoader } from '../../lib/loader/index.js';
import type { Row, Sample } from './samples.js';

export interface Args extends Sample {
  /** The rows of a shuffle buffer. */
  buffer?: number;
  /** Whether each row costs about 100 µs of arithmetic. */
  heavy?: boolean;
}

function churn(row: Row): Row {
  let hash = row.id;
  for (let i = 0; i < 50_000; i++) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + i;
  return { ...row, score: hash };
}

export const dataset = defineDataset<Row, Args>(import.meta.url, ({ args }) => {
  const rows = { jsonl, csv, parquet }[args.format]<Row>(args.path);
  if (args.heavy) return rows.map(churn);
  return args.buffer ? rows.shuffle(args.buffer) : rows;
});

/** A loader with the default batch size. It always keeps the state of the last batch. */
export function loaderOf(args: Args, workers = 0): DataLoader<Row, Args> {
  return new DataLoader({ dataset, args, workers });
}
