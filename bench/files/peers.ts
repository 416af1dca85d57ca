/** Each of these reads a sample, and returns its rows per second. */
import { createReadStream } from 'node:fs';
import { createRequire } from 'node:module';
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import type { Sample } from './samples.js';

/** `tf.data` would take minutes over a whole file. */
const TF_MILLIS = 3000;

/** Times a whole pass, which returns how many rows it saw. */
export async function rateOf(sample: Sample, pass: () => Promise<number>): Promise<number> {
  globalThis.gc?.();
  const start = performance.now();
  const rows = await pass();
  if (rows !== sample.rows) throw new Error(`Read ${rows} rows of ${sample.rows}.`);
  return (1000 * rows) / (performance.now() - start);
}

export function bareLoop(sample: Sample): Promise<number> {
  return rateOf(sample, async () => {
    let rows = 0;
    let rest = '';
    for await (const chunk of createReadStream(sample.path, 'utf8')) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) if (JSON.parse(line)) rows++;
    }
    return rows;
  });
}

export function hyparquetAlone(sample: Sample): Promise<number> {
  return rateOf(sample, async () => {
    const file = await asyncBufferFromFile(sample.path);
    const metadata = await parquetMetadataAsync(file);
    let rows = 0;
    for (const group of metadata.row_groups) {
      const range = { rowStart: rows, rowEnd: rows + Number(group.num_rows) };
      rows += (await parquetReadObjects({ file, metadata, compressors, ...range })).length;
    }
    return rows;
  });
}

/** It loads the whole file before its first row, which is left off the clock. */
export async function tfData({ format, path }: Sample): Promise<number> {
  const tf = createRequire(import.meta.url)(
    '@tensorflow/tfjs',
  ) as typeof import('@tensorflow/tfjs');
  const url = `file://${path}`;
  const dataset =
    format === 'csv'
      ? tf.data.csv(url)
      : new tf.data.TextLineDataset(new tf.data.FileDataSource(url)).map(
          (line) => line && JSON.parse(line),
        );
  const iterator = await dataset.iterator();
  await iterator.next();
  const start = performance.now();
  let rows = 0;
  while (!(await iterator.next()).done) {
    if (++rows % 256 === 0 && performance.now() - start > TF_MILLIS) break;
  }
  return (1000 * rows) / (performance.now() - start);
}
