import { expect, it } from 'vitest';
import { csv, from, jsonl, mix } from '../lib/data/index.js';
import { runJob } from '../lib/jobs/index.js';

const withSchema = (schema) =>
  runJob({
    dataset: () => from([1]),
    process: (rows) => rows,
    ...{ checkpoint: 'memory://run', output: 'memory://output', format: 'parquet', schema },
  });

it.each([
  ['an empty list', () => jsonl([])],
  ['undefined at index 1', () => jsonl(['a.jsonl', undefined])],
  ['7', () => jsonl(7)],
  ['"a" at index 2', () => csv('a.csv', { header: true, names: ['a', 'b', 'a'] })],
  ['a function at index 1', () => mix([from([1]), () => from([2])], { until: 'all' })],
  ['"code.jsonl" for "code"', () => mix({ web: from([1]), code: 'code.jsonl' }, { until: 'all' })],
  ['a URL at index 0', () => mix(['https://me:secret@host/a.jsonl'], { until: 'all' })],
  ['a URL for "web"', () => mix({ web: 'https://host/a.jsonl?sig=secret' }, { until: 'all' })],
  ['"s3://bucket/a.jsonl" at index 0', () => mix(['s3://bucket/a.jsonl'], { until: 'all' })],
  ['"int" at schema.meta.ids[0]', () => withSchema({ text: 'string', meta: { ids: ['int'] } })],
  ['a list of 2 at schema.pair', () => withSchema({ pair: ['int32', 'int32'] })],
])('a refused list or object names its wrong part: %s', async (found, call) => {
  await expect((async () => call())()).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: expect.stringContaining(`found ${found}.`),
  });
});
