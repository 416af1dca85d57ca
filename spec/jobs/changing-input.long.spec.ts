import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { jsonl, paged } from '../../lib/data/index.js';
import { catchWarnings, copyOf } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { gate, HOUR, idsOf, newJob, PATIENTLY, range, readRows, refused } from './jobs.js';
import { sorted, stopAfter } from './jobs.js';
import { Table } from './sinks.js';

/** SELECT id FROM rows WHERE NOT done AND id > cursor ORDER BY id LIMIT 100 */
function table(count) {
  const done = new Set();
  const query = async (cursor = -1) => {
    const ids = range(count)
      .filter((id) => !done.has(id) && id > cursor)
      .slice(0, 100);
    return { rows: ids.map((id) => ({ id })), next: ids.at(-1) ?? null };
  };
  return { done, pages: () => paged(query) };
}

describe('a job over a query for the rows that are not done', () => {
  it.each([
    ['in order', {}, (rows) => rows],
    ['behind a shuffle buffer', {}, (rows) => rows.shuffle(50)],
    ['in no order', { ordered: false }, (rows) => rows.shuffle(50)],
  ])('loses none over clean stops, %s', async (_, options, stage) => {
    const { done, pages } = table(3000);
    const process = async (rows) => (rows.forEach(({ id }) => done.add(id)), rows);
    const job = await newJob(0, {
      dataset: () => stage(pages()),
      process,
      concurrency: 3,
      ...options,
    });
    for (const rows of [130, 777, 2222]) await job.run({ batchSize: 32, ...stopAfter(rows) });
    expect(await job.run()).toMatchObject({ rows: 3000, finished: true });
    expect([sorted(await job.ids()), sorted(job.calls.flat())]).toEqual([range(3000), range(3000)]);
  });

  it('loses none that only its log had at a kill', async () => {
    const { done, pages } = table(600);
    const dataset = () => pages().shuffle(20);
    const job = await newJob(0, { dataset, concurrency: 4, commitEveryMs: HOUR });
    const end = gate();
    const processRow = async (row) => {
      if (job.calls.length > 350) return end;
      done.add(row.id);
      return setTimeout(4, row);
    };
    const stop = new AbortController();
    const running = job.run({ processRow, signal: stop.signal });
    await vi.waitFor(() => expect(job.calls).toHaveLength(354), PATIENTLY);
    await setTimeout(500);
    const ruin = { checkpoint: await copyOf(job.checkpoint), output: await copyOf(job.output) };
    stop.abort();
    end.open();
    await running;
    const next = await newJob(0, { dataset, ...ruin });
    await next.run({ processRow: (row) => row });
    expect(sorted(idsOf(await readRows(ruin.output)))).toEqual(range(600));
    expect(next.calls).toHaveLength(250);
  });
});

describe('a job that meets a damaged gzip file', () => {
  const COUNT = 20_000;

  /** One character is wrong, which only the checksum at the file's end can tell. */
  async function damagedJob(options) {
    const path = join(newFolder(), 'rows.jsonl.gz');
    const lines = range(COUNT).map((id) => `{"id":${id},"text":"${'sound '.repeat(20)}"}\n`);
    const sound = gzipSync(lines.join(''), { level: 0 });
    const damaged = Buffer.from(sound);
    damaged.write('wrong', damaged.indexOf('sound', 200));
    writeFileSync(path, damaged);
    const job = await newJob(0, { dataset: () => jsonl(path), batchSize: 500, ...options });
    return { ...job, path, restore: () => writeFileSync(path, sound) };
  }

  it('names the suspect output, and goes on only once the user accepts it', async () => {
    const job = await damagedJob({ idColumn: 'id' });
    await job.run(stopAfter(500));
    const error = await refused(job.run(), 'SUSPECT_OUTPUT', job.path, 'part-0000000000.jsonl');
    expect(error.cause.code).toBe('UNREADABLE_FILE');
    job.restore();
    const { length } = job.calls;
    const { message } = await refused(job.run(), 'SUSPECT_OUTPUT', job.path);
    expect(job.calls).toHaveLength(length);
    await job.checkpoint.put(/suspect-\d+\.accepted/.exec(message)[0], new Uint8Array());
    expect(await job.run()).toMatchObject({ rows: COUNT, finished: true });
  });

  it('gives a sink none of it before its first commit', async () => {
    const sink = new Table();
    // Large results would call for a commit before its time.
    const process = (rows) => [{ id: rows[0].id }];
    const job = await damagedJob({ output: undefined, sink, process, commitEveryMs: HOUR });
    await refused(job.run(), 'UNREADABLE_FILE', job.path);
    expect([job.calls.length > 0, sink.writes]).toEqual([true, 0]);
  });

  it.each([{}, { ordered: false }])(
    'publishes none of it before its first commit, with %o',
    async (options) => {
      const job = await damagedJob({ commitEveryMs: HOUR, ...options });
      await refused(job.run(), 'UNREADABLE_FILE', job.path);
      expect([job.calls.length > 0, await job.output.list('')]).toEqual([true, []]);
      job.restore();
      await job.run();
      const texts = (await job.results()).map(({ text }) => text);
      expect([texts.length, new Set(texts).size]).toEqual([COUNT, 1]);
    },
  );
});

it('goes on past a late Parquet column once that is declared', async () => {
  const warnings = catchWarnings();
  const process = (rows) => rows.map(({ id }) => (id < 8 ? { id } : { id, note: 'late' }));
  const job = await newJob(12, { format: 'parquet', process });
  await job.run(stopAfter(4));
  await refused(job.run(), 'INVALID_RESULT', 'note', 'schema');
  await job.run({ schema: { note: 'string' } });
  expect((await job.results()).map(({ note }) => note).slice(7)).toEqual([
    undefined,
    ...Array(4).fill('late'),
  ]);
  expect(JSON.stringify(warnings)).toContain('COLUMNS_ADDED');
});

it('gives its function a JSON row that is nested 300 deep', async () => {
  const path = join(newFolder(), 'deep.jsonl');
  const line = `{"tree":${'['.repeat(300)}${']'.repeat(300)}}`;
  writeFileSync(path, line);
  const process = (rows) => rows.map((row) => ({ text: JSON.stringify(row) }));
  const job = await newJob(0, { dataset: () => jsonl(path), process });
  await job.run();
  expect(await job.results()).toEqual([{ text: line }]);
});
