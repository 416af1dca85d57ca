import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { csv, from, jsonl, mix, parquet } from '../../lib/data/index.js';
import { Display } from '../../lib/jobs/progress.js';
import { newFolder } from '../folders.js';
import { failingOn, gate, newJob, PATIENTLY, range, stopAfter } from './jobs.js';

const indexed = () => ({ length: 12, get: (id) => ({ id }) });

describe('onProgress', () => {
  it('hears of each batch and commit, with the counts of all runs', async () => {
    const job = await newJob(0, { dataset: indexed, maxFailedRows: 1, process: failingOn(5) });
    await job.run(stopAfter(4));
    const heard = [];
    const onProgress = (progress) => heard.push(progress);
    await job.run({ commitEveryMs: 3_600_000, onProgress, isRowError: () => true });
    expect(heard).toMatchObject([
      { rows: 7, failed: 1, committed: 4, remaining: 4 },
      { rows: 11, failed: 1, committed: 4, remaining: 0, secondsLeft: 0 },
      { rows: 11, failed: 1, committed: 12 },
    ]);
    expect(heard[0].secondsLeft * heard[0].rowsPerSecond).toBeCloseTo(4);
  });

  it('counts the rows that the ledger has towards the total', async () => {
    const job = await newJob(12, { idColumn: 'id', total: 12, commitEveryMs: 3_600_000 });
    await job.run(stopAfter(4));
    const heard = [];
    await job.run({ onProgress: ({ remaining }) => heard.push(remaining) });
    expect(heard).toEqual([4, 0, 0]);
  });

  it('stops the job by throwing, and loses nothing', async () => {
    const job = await newJob(12);
    await expect(job.run({ onProgress: () => expect.unreachable('Mine') })).rejects.toThrow('Mine');
    expect(await job.ids()).toEqual(range(4));
  });
});

describe('the rows that remain', () => {
  const COUNT = 6000;
  const ids = range(COUNT, 10_000);
  const lines = (toLine) => ids.map((id) => `${toLine(id, String(id ** 3).repeat(16))}\n`).join('');
  const table = `id,text\n${lines((id, text) => `${id},${text}`)}`;
  const objects = lines((id, text) => JSON.stringify({ id, text }));
  const columnData = [{ name: 'id', type: 'INT32' as const, data: ids }];

  function fileWith(name, content) {
    const path = join(newFolder(), name);
    writeFileSync(path, content);
    return path;
  }
  const sources = {
    CSV: () => csv(fileWith('a.csv', table)),
    'two files': () => jsonl([fileWith('a.jsonl', objects), fileWith('b.jsonl', objects)]),
    gzip: () => jsonl(fileWith('a.jsonl.gz', gzipSync(objects))),
    Parquet: () => parquet(fileWith('a.parquet', Buffer.from(parquetWriteBuffer({ columnData })))),
    'an array': () => from(ids.map((id) => ({ id }))),
  };

  it.each([
    ['CSV', {}],
    ['two files', { partitions: 3, shuffle: true }],
    ['gzip', {}],
    ['Parquet', { partitions: 2 }],
    ['an array', {}],
  ])('are estimated for %s through a filter, and after a resume', async (name, options) => {
    const source = sources[name]().filter(({ id }) => id % 2 === 0);
    const job = await newJob(0, { dataset: () => source, batchSize: 250, ...options });
    await job.run(stopAfter(500));
    const heard = [];
    const result = await job.run({ onProgress: (progress) => heard.push(progress) });
    for (const { rows, remaining } of heard) {
      expect((rows + remaining) / result.rows).toBeCloseTo(1, 1);
    }
    expect(heard[0].secondsLeft).toBeGreaterThan(0);
    expect(heard.at(-1)).toMatchObject({ remaining: 0, secondsLeft: 0 });
  });

  it('include those of the other ranks, once a commit has told of them', async () => {
    const [heard, stop, bothRun] = [[[], []], new AbortController(), gate()];
    const job = await newJob(400, { commitEveryMs: 3_600_000, signal: stop.signal });
    const ranks = job.runRanks(2, (rank) => ({
      process: (rows) => (heard[rank].length > 0 ? bothRun.then(() => rows) : rows),
      onProgress: ({ remaining }) => heard[rank].push(remaining),
    }));
    await vi.waitFor(() => expect(job.calls).toHaveLength(4), PATIENTLY);
    stop.abort();
    bothRun.open();
    await Promise.all(ranks);
    for (const own of heard) expect([own[0], own.at(-1)]).toEqual([undefined, 400 - 16]);
  });

  it.each([
    ['take', (rows) => rows.take(2000)],
    ['a mix', (rows) => mix([rows, rows], { until: 'all' })],
    ['an iterable', () => ids.map((id) => ({ id })).values()],
  ])('are not guessed for %s', async (_, change) => {
    const heard = [];
    const job = await newJob(0, { dataset: () => change(sources['an array']()), batchSize: 250 });
    await job.run({ onProgress: ({ remaining }) => heard.push(remaining) });
    expect([heard[0], heard.at(-1)]).toEqual([undefined, 0]);
  });
});

describe('the display', () => {
  const progress = { rows: 2999, failed: 1, skipped: 0, remaining: 9000, rowsPerSecond: 2.25 };
  const line = '2,999 rows, 1 failed, 2.3 rows/s';

  function show(isTTY, seconds) {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const stream = Object.assign(new PassThrough({ highWaterMark: 2 ** 20 }), {
      isTTY,
      columns: 100,
    });
    const display = new Display(stream);
    for (let second = 0; second < seconds; second++) {
      display.update({ ...progress, secondsLeft: 4000 });
      vi.advanceTimersByTime(1000);
    }
    display.close(progress, 'Stopped');
    expect(vi.getTimerCount()).toBe(0);
    return String(stream.read());
  }

  it('is a bar on a terminal', () => {
    const text = stripVTControlCharacters(show(true, 2));
    expect(text).toContain(`█████░░░░░░░░░░░░░░░ 25%, ${line}, 1:06:40 left`);
    expect(text.endsWith(`Stopped: ${line}\n`)).toBe(true);
  });

  it('is a plain line every half minute elsewhere', () => {
    expect(show(false, 70)).toBe(`${`${line}, 1:06:40 left\n`.repeat(2)}Stopped: ${line}\n`);
  });
});
