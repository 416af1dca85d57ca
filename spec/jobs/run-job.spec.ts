import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { from, jsonl } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { catchWarnings, contents, copyOf, intercept } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { gate, idsOf, newJob, PATIENTLY, range, readRows, refused, sorted } from './jobs.js';
import { rowsOf, stopAfter } from './jobs.js';

describe('a job', () => {
  it('publishes the results in the order of the input, however the calls finish', async () => {
    const job = await newJob(103);
    let [running, most] = [0, 0];
    const process = async (rows) => {
      most = Math.max(most, ++running);
      await setTimeout(rows[0].id % 3 ? 1 : 20);
      running--;
      return rows.flatMap((row) => Array(row.id % 3).fill(row));
    };
    const result = await job.run({ process, concurrency: 3, commitEveryMs: 10 });
    expect(result).toEqual({ rows: 103, failed: 0, skipped: 0, finished: true });
    expect(await job.ids()).toEqual(range(103).flatMap((id) => Array(id % 3).fill(id)));
    expect(most).toBe(3);
    expect(await job.checkpoint.list('staging/')).toEqual([]);
  });

  it('does nothing once it has finished, and does not even open the input', async () => {
    const job = await newJob(10);
    const first = await job.run();
    const output = await contents(job.output);
    expect(await job.run({ dataset: () => expect.unreachable() })).toEqual(first);
    expect([job.calls.length, await contents(job.output)]).toEqual([3, output]);
  });

  it('warns once that it is not reading the input, and only when all ranks had finished', async () => {
    const warnings = catchWarnings();
    const job = await newJob(12);
    await job.run({ partitions: 2, ...stopAfter(8) });
    await Promise.all(job.runRanks(2));
    expect(warnings).toEqual([]);
    await Promise.all(job.runRanks(2, () => ({ dataset: rowsOf(range(20)) })));
    expect(JSON.stringify(warnings).match(/ALREADY_FINISHED/g)).toHaveLength(1);
  });

  it('lets its output be moved away once it has returned, and then warns', async () => {
    const warnings = catchWarnings();
    const job = await newJob(12);
    await job.run(stopAfter(8));
    await job.output.deletePrefix('');
    await job.run();
    expect(await job.ids()).toEqual(range(4, 8));
    expect(JSON.stringify(warnings)).toContain("0 of the job's 1 files");
  });

  it('finishes an empty input without a file', async () => {
    const job = await newJob(0);
    expect(await job.run()).toEqual({ rows: 0, failed: 0, skipped: 0, finished: true });
    expect(await job.output.list('')).toEqual([]);
  });

  it('leaves the writing to process if it has no output', async () => {
    const job = await newJob(20, { output: undefined, maxFailedRows: 1 });
    const process = (rows) => {
      if (idsOf(rows).includes(17)) throw new Error('No');
    };
    await job.run({ process, ...stopAfter(8) });
    expect(await job.run({ process })).toMatchObject({ rows: 19, failed: 1, finished: true });
    expect(job.calls.slice(0, 5).flat()).toEqual(range(20));
    expect(await readRows(job.checkpoint, 'failed/')).toMatchObject([{ row: { id: 17 } }]);
  });

  it.each([
    [(rows) => rows.map(async () => {}), 'Promise.all'],
    [(rows) => rows.map(() => ({ then() {} })), 'Promise.all'],
    [(rows) => new Set(rows.map(async () => {})), 'Promise.all'],
    [(rows) => new Map(rows.map(({ id }) => [id, Promise.resolve()])), 'Promise.all'],
    [async function* () {}, 'an iterator'],
    [(rows) => rows.values(), 'an iterator'],
  ])('counts no row whose writing %s has left for later', async (process, phrase) => {
    const job = await newJob(8, { output: undefined });
    await refused(job.run({ process }), 'INVALID_RESULT', phrase);
    await job.run();
    expect(job.calls.slice(1).flat()).toEqual(range(8));
  });

  it('keeps a checkpoint and a ledger inside its output folder apart from the output', async () => {
    const output = newFolder();
    const places = { output, checkpoint: join(output, 'my state'), ledger: join(output, 'ids') };
    const job = await newJob(8, { ...places, idColumn: 'id' });
    await refused(job.run({ process: () => 1 }), 'INVALID_RESULT');
    expect(await job.run()).toMatchObject({ rows: 8, finished: true });
  });

  it('counts the rows that its sources skip, once over all runs', async () => {
    catchWarnings();
    const file = join(newFolder(), 'rows.jsonl');
    writeFileSync(
      file,
      range(40)
        .map((id) => (id % 10 === 3 ? '{\n' : `{"id":${id}}\n`))
        .join(''),
    );
    const job = await newJob(0, { dataset: () => jsonl(file, { onError: 'skip' }) });
    expect(await job.run(stopAfter(16))).toMatchObject({ rows: 16, skipped: 2 });
    expect(await job.run()).toMatchObject({ rows: 36, skipped: 4 });
  });

  it('commits what came before an error of the dataset', async () => {
    const get = (id) => (id === 9 ? Promise.reject(new Error('Unreadable')) : { id });
    const job = await newJob(0);
    await expect(job.run({ dataset: () => ({ length: 12, get }) })).rejects.toThrow('Unreadable');
    expect(await job.ids()).toEqual(range(8));
    await job.run({ dataset: () => ({ length: 12, get: (id) => ({ id }) }) });
    expect([await job.ids(), job.calls.flat()]).toEqual([range(12), range(12)]);
  });
});

describe('a signal', () => {
  it('finishes the batches in flight and commits, and the job goes on in other batches', async () => {
    const job = await newJob(50);
    const stop = new AbortController();
    const process = async (rows) => {
      if (rows[0].id === 8) stop.abort();
      await setTimeout(stop.signal.aborted ? 5 : 0);
      return rows;
    };
    const result = await job.run({ process, concurrency: 3, signal: stop.signal });
    expect(result).toEqual({ rows: 12, failed: 0, skipped: 0, finished: false });
    expect(await job.ids()).toEqual(range(12));
    expect(await job.run({ batchSize: 7 })).toMatchObject({ rows: 50, finished: true });
    expect([await job.ids(), job.calls.flat()]).toEqual([range(50), range(50)]);
  });

  it('cuts a back-off short', async () => {
    const job = await newJob(20);
    const stop = new AbortController();
    const process = (rows) => {
      if (rows[0].id < 8) return rows;
      void setTimeout(5).then(() => stop.abort());
      throw new Error('Busy');
    };
    const result = await job.run({ process, retryDelayMs: 3_600_000, signal: stop.signal });
    expect(result).toMatchObject({ rows: 8, failed: 0, finished: false });
    expect(job.calls).toHaveLength(3);
  });

  it('that also ends the calls in flight is not taken for their failure', async () => {
    const job = await newJob(20, { retries: 0 });
    const stop = new AbortController();
    const process = (rows) => (
      rows[0].id === 8 && stop.abort(),
      stop.signal.throwIfAborted(),
      rows
    );
    const result = await job.run({ process, signal: stop.signal });
    expect(result).toMatchObject({ rows: 8, failed: 0, finished: false });
  });

  it('that came before the start gives the counts, and writes nothing', async () => {
    const job = await newJob(20);
    await job.run(stopAfter(8));
    const before = await contents(job.checkpoint);
    expect(await job.run({ signal: AbortSignal.abort() })).toMatchObject({
      rows: 8,
      finished: false,
    });
    expect(await contents(job.checkpoint)).toEqual(before);
  });
});

describe('a commit', () => {
  const shuffled = () => from(range(2000).map((id) => ({ id }))).shuffle(300);

  it('records exactly the batches before one that hangs, while few run ahead of it', async () => {
    const job = await newJob(0, { dataset: shuffled, partitions: 3 });
    const hang = gate();
    const process = async (rows) => (job.calls.length === 38 && (await hang), rows);
    const running = job.run({ process, concurrency: 2, commitEveryMs: 5 });
    await vi.waitFor(async () => expect(await job.ids()).toHaveLength(37 * 4), PATIENTLY);
    await vi.waitFor(() => expect(job.calls).toHaveLength(37 + 2 * 16), PATIENTLY);
    await setTimeout(30);
    expect(job.calls).toHaveLength(37 + 2 * 16);

    const copy = { checkpoint: await copyOf(job.checkpoint), output: await copyOf(job.output) };
    const resumed = await newJob(0, { dataset: shuffled, ...copy });
    await resumed.run({ batchSize: 9 });
    hang.open();
    await running;
    expect(resumed.calls.flat()).toEqual(job.calls.slice(37).flat());
    expect(await readRows(copy.output)).toEqual(await job.results());
    expect(sorted(await job.ids())).toEqual(range(2000));
  });

  it("asks for the loader's state once, and not at every batch", async () => {
    const stateDict = vi.spyOn(DataLoader.prototype, 'stateDict');
    onTestFinished(() => stateDict.mockRestore());
    const job = await newJob(0, { dataset: shuffled, commitEveryMs: 3_600_000 });
    await job.run();
    expect(job.calls).toHaveLength(500);
    expect(stateDict.mock.calls.length).toBeLessThan(5);
  });

  it('lets process go on while it waits for the storage', async () => {
    const job = await newJob(400);
    const [publishing, slow] = [gate(), gate()];
    const output = intercept(job.output, async (method, _key, proceed) => {
      if (method !== 'putIfAbsent') return proceed();
      publishing.open();
      return slow.then(proceed);
    });
    const process = async (rows) => (rows[0].id === 4 && (await publishing), rows);
    const running = job.run({ output, process, commitEveryMs: 1 });
    await vi.waitFor(() => expect(job.calls).toHaveLength(100), PATIENTLY);
    slow.open();
    await running;
    expect(await job.ids()).toEqual(range(400));
  });

  it('gets its turns of the event loop while process only computes', async () => {
    const job = await newJob(10_000, { batchSize: 1, commitEveryMs: 1 });
    // A batch gives the loop two turns by itself, so 500 would take 250 batches.
    const output = intercept(job.output, async (method, _key, proceed) => {
      for (let turn = 0; method === 'putIfAbsent' && turn < 500; turn++) await setImmediate();
      return proceed();
    });
    const cell = new Int32Array(new SharedArrayBuffer(4));
    const process = (rows) => (Atomics.wait(cell, 0, 0, 20), rows);
    const stop = new AbortController();
    const onProgress = ({ committed }) => committed > 0 && stop.abort();
    await job.run({ output, process, onProgress, signal: stop.signal });
    expect(job.calls.length).toBeLessThan(100);
  });

  it('holds process up when the storage falls behind, and cuts large output into files', async () => {
    const job = await newJob(60, { batchSize: 1, commitEveryMs: 3_600_000 });
    const slow = gate();
    const checkpoint = intercept(job.checkpoint, (method, key, proceed) =>
      method === 'put' && key.startsWith('staging/') ? slow.then(proceed) : proceed(),
    );
    const text = 'x'.repeat(2 ** 20);
    const stop = new AbortController();
    const running = job.run({ checkpoint, process: () => [text], signal: stop.signal });
    await vi.waitFor(() => expect(job.calls).toHaveLength(32), PATIENTLY);
    await setTimeout(30);
    expect(job.calls).toHaveLength(32);
    stop.abort();
    slow.open();
    expect(await running).toMatchObject({ rows: 32 });
    expect(await job.output.list('')).toEqual(['part-0000000000.jsonl', 'part-0000000001.jsonl']);
  });
});
