import { crc32 } from 'node:zlib';
import { defineDataset, text, type DatasetContext } from 'dogear/data';

/** Each row also says which process made it, so that the demonstration can kill that one. */
const dataset = defineDataset(import.meta.url, ({ args }: DatasetContext<{ files: string[] }>) =>
  text(args.files)
    .shuffle(40_000)
    .map((line) => ({ line, pid: process.pid })),
);
export default dataset;

export const OPTIONS = { dataset, shuffle: true, partitions: 4, batchSize: 128 };

/** Stands in for a model: its result depends on every batch so far, and on their order. */
export function train(digest: number, batch: { line: string }[]): number {
  return crc32(JSON.stringify(batch.map(({ line }) => line)), digest);
}

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');
