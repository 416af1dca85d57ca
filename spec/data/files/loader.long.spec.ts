import { renameSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it, vi } from 'vitest';
import { jsonl } from '../../../dist/lib/data/index.js';
import { DataLoader } from '../../../dist/lib/loader/index.js';
import { bottomOf, fileOf } from './reading.js';

const ids = Array.from({ length: 2000 }, (_, id) => String(id));
const padding = 'x'.repeat(700);
const CONTENTS = {
  jsonl: gzipSync(ids.map((id) => JSON.stringify({ id })).join('\n')),
  csv: `id,note\n${ids.map((id) => `${id},"${padding}\n0,0"\n`).join('')}`,
  parquet: new Uint8Array(
    parquetWriteBuffer({ columnData: [{ name: 'id', data: ids }], rowGroupSize: 300 }),
  ),
};
const data = new URL('../../../dist/lib/data/index.js', import.meta.url);
const dataset = fileOf(
  `import * as data from '${data}'; export default ({ args }) => data[args.format](args.file);`,
  'dataset.mjs',
);

const boxed = fileOf(
  `import { jsonl } from '${data}'; export default ({ args }) => jsonl(args.file).map((id) => ({ id }));`,
  'dataset.mjs',
);

async function take(loader: DataLoader<{ id: string }, unknown>, batches = Infinity) {
  const rows: string[] = [];
  for await (const batch of loader) {
    rows.push(...batch.map(({ id }) => id));
    if (--batches === 0) break;
  }
  const state = JSON.parse(JSON.stringify(loader.stateDict()));
  await loader.close();
  return { rows, state };
}

describe('a loader of files', () => {
  it.each([{}, { workers: 1 }, { workers: 1, mode: 'process' as const }])(
    'hands out deeply nested rows with %j',
    async (options) => {
      const depths = [10_000, 2, 300, 10_000];
      const nested = (depth) => `${'{"__proto__":['.repeat(depth / 2)}7${']}'.repeat(depth / 2)}`;
      const file = fileOf(depths.map(nested).join('\n'));
      const { rows } = await take(new DataLoader({ dataset: boxed, args: { file }, ...options }));
      expect(rows.map(bottomOf)).toEqual(depths.map((depth) => [depth, 7]));
    },
  );

  it.each(Object.entries(CONTENTS))(
    'goes on inline from where workers left %s, though it has moved',
    async (format, content) => {
      const file = fileOf(content);
      const options = { dataset, args: { format, file }, partitions: 3, shuffle: true };
      const { rows: whole } = await take(new DataLoader(options));
      const first = await take(new DataLoader({ ...options, workers: 2 }), 41);
      renameSync(file, `${file}-moved`);
      const resumed = new DataLoader({ ...options, args: { format, file: `${file}-moved` } });
      resumed.loadStateDict(first.state);
      expect([...first.rows, ...(await take(resumed)).rows]).toEqual(whole);
      expect(whole.toSorted()).toEqual(ids.toSorted());
    },
  );

  it('refuses a file that has changed since the state was taken', async () => {
    const file = fileOf('{"id":"1"}\n{"id":"2"}\n');
    const options = { dataset: () => jsonl(file), batchSize: 1 };
    const { state } = await take(new DataLoader(options), 1);
    writeFileSync(file, '{"id":"1"}\n{"id":"3"}\n');
    await using resumed = new DataLoader(options);
    resumed.loadStateDict(state);
    await expect(resumed.open()).rejects.toMatchObject({ code: 'WRONG_DATA' });
  });

  it('goes past the row that stopped it, once it is told to skip', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const file = fileOf('{"id":"1"}\nbroken\n{"id":"2"}\n');
    await using strict = new DataLoader({ dataset: () => jsonl(file), batchSize: 1 });
    await expect(take(strict)).rejects.toMatchObject({ code: 'BROKEN_ROW' });
    const lenient = new DataLoader({ dataset: () => jsonl(file, { onError: 'skip' }) });
    lenient.loadStateDict(strict.stateDict());
    expect((await take(lenient)).rows).toEqual(['2']);
    expect(lenient.skipped).toBe(1);
    expect(JSON.stringify(warn.mock.calls)).toContain('line 2');
    warn.mockRestore();
  });
});
