import { csv, defineDataset, jsonl, parquet } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import type { Row, Sample } from './samples.js';
import { millisOf } from './setting.js';

export const BATCH_SIZE = 32;

export interface Args extends Pick<Sample, 'format' | 'path' | 'rows'> {
  /** The rows of a shuffle buffer. */
  buffer?: number;
  interleave?: number;
  /** Whether each row costs about 100 µs of arithmetic. */
  heavy?: boolean;
}

export interface Options {
  workers?: number;
  partitions?: number;
  shuffle?: boolean;
  batchSize?: number;
}

function churn(row: Row): Row {
  let hash = row.id;
  for (let i = 0; i < 50_000; i++) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + i;
  return { ...row, score: hash };
}

export const dataset = defineDataset<Row, Args>(import.meta.url, ({ args }) => {
  const { format, path, interleave } = args;
  const rows = { jsonl, csv, parquet }[format]<Row>(path, interleave ? { interleave } : {});
  if (args.heavy) return rows.map(churn);
  return args.buffer ? rows.shuffle(args.buffer) : rows;
});

/** A loader always keeps the state of its last batch. */
export function loaderOf(args: Args, options: Options = {}): DataLoader<Row, Args> {
  return new DataLoader({ dataset, args, batchSize: BATCH_SIZE, ...options });
}

/** The milliseconds of a whole pass, from making the loader to closing it. */
export function timeLoader(args: Args, options?: Options): Promise<number> {
  return millisOf(args.rows, async () => {
    await using loader = loaderOf(args, options);
    let rows = 0;
    for await (const batch of loader) rows += batch.length;
    return rows;
  });
}
