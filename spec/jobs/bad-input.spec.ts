import { describe, expect, it, vi } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { contents, copyOf, memory, saveSteps } from '../checkpoint/stores.js';
import { failingOn, gate, newJob, PATIENTLY, range, refused } from './jobs.js';
import { rowsOf, sorted, stopAfter } from './jobs.js';

describe('runJob refuses', () => {
  it.each([
    [{ dropLast: true }, 'no option "dropLast"'],
    [{ concurency: 2 }, 'no option "concurency"'],
    [{ concurrency: 0 }, 'concurrency'],
    [{ format: 'csv' }, '"jsonl" or "parquet"'],
    [{ checkpoint: undefined }, 'as checkpoint'],
    [{ dataset: undefined }, 'as dataset'],
    [{ output: undefined, format: 'jsonl' }, 'only with output'],
    [{ ledger: 'memory:' }, 'only with idColumn'],
    [{ schema: { a: 'string' } }, "only with format: 'parquet'"],
    [{ format: 'parquet', schema: { a: 'text' } }, 'column types'],
    [{ checkpoint: 'memory:same', output: 'memory:same' }, 'a folder of its own'],
  ])('the options %o before it writes', async (options, phrase) => {
    const job = await newJob(4);
    await refused(job.run(options), 'INVALID_ARGUMENT', phrase);
    expect(await job.checkpoint.list('')).toEqual([]);
  });

  it('a process that is missing, or returns no array', async () => {
    await refused(
      runJob({ dataset: rowsOf([]), checkpoint: 'memory:' }),
      'INVALID_ARGUMENT',
      'process',
    );
    await refused(
      (await newJob(4)).run({ process: () => {} }),
      'INVALID_RESULT',
      'found undefined',
    );
  });

  it.each(['part-0000000000.jsonl', 'failed/part-0000000000.jsonl', 'mine.csv'])(
    'an output that has %s without a checkpoint, each time',
    async (key) => {
      const job = await newJob(4);
      await job.output.put(key, Buffer.from('mine'));
      const before = await contents(job.output);
      for (let run = 0; run < 2; run++) await refused(job.run(), 'OUTPUT_EXISTS', key);
      expect([job.calls, await contents(job.output)]).toEqual([[], before]);
    },
  );

  it.each([{}, { format: 'parquet' }, { output: undefined, sink: { write: async () => {} } }])(
    'a small result that would be huge once written, with %o',
    async (options) => {
      const holes = Object.assign([], { 1e8: 1 });
      const doubled = range(30).reduce((inner) => [inner, inner], 1);
      const run = async (value) => (await newJob(1, options)).run({ process: () => [{ value }] });
      await refused(run(holes), 'INVALID_RESULT', 'results[0]', 'holes');
      await refused(run(doubled), 'INVALID_RESULT', 'several places');
    },
  );

  it('a checkpoint that is older than the output', async () => {
    const job = await newJob(12);
    await job.run(stopAfter(4));
    const checkpoint = await copyOf(job.checkpoint);
    await job.run();
    await refused(job.run({ checkpoint }), 'OUTPUT_EXISTS', 'part-0000000001.jsonl');
    expect(await job.ids()).toEqual(range(12));
  });

  it('an output that another job has begun to use meanwhile', async () => {
    const job = await newJob(4);
    const process = async () => (await job.run({ checkpoint: await memory() }), [{ id: -1 }]);
    await refused(job.run({ process }), 'OUTPUT_EXISTS', 'holds something else');
    expect(await job.ids()).toEqual(range(4));
  });

  it('to go on beside a second copy, which takes over', async () => {
    const job = await newJob(20, { commitEveryMs: 5 });
    const pause = gate();
    const first = job.run({ process: async (rows) => (rows[0].id === 8 && (await pause), rows) });
    await vi.waitFor(async () => expect(await job.ids()).toEqual(range(8)), PATIENTLY);
    await vi.waitFor(() => expect(job.calls).toHaveLength(3), PATIENTLY);
    expect(await job.run()).toMatchObject({ rows: 20, finished: true });
    const output = await contents(job.output);
    pause.open();
    await refused(first, 'FENCED', 'Another copy of the job');
    expect([await job.ids(), await contents(job.output)]).toEqual([range(20), output]);
  });

  it.each([
    [{ format: 'parquet' }, 'WRONG_JOB', 'format "jsonl", and now has format "parquet"'],
    [{ output: undefined }, 'WRONG_JOB', 'no output'],
    [{ idColumn: 'id' }, 'WRONG_JOB', 'no idColumn'],
    [{ seed: 1 }, 'WRONG_STATE', 'seed'],
    [{ dataset: rowsOf(range(13)) }, 'WRONG_DATA', '13'],
  ])('to go on with %o, and can still go on as it began', async (options, code, phrase) => {
    const job = await newJob(12);
    await job.run(stopAfter(4));
    await refused(job.run(options), code, phrase);
    await job.run();
    expect([await job.ids(), job.calls.flat()]).toEqual([range(12), range(12)]);
  });

  it('to go on with other data, though the job failed before its first commit was due', async () => {
    const job = await newJob(12, { commitEveryMs: 3_600_000, retries: 0 });
    await refused(job.run({ process: failingOn(9) }), 'TOO_MANY_FAILURES');
    await refused(job.run({ dataset: rowsOf(range(14, -2)) }), 'WRONG_DATA', '12', '14');
    await job.run();
    expect(await job.ids()).toEqual(range(12));
  });

  it('to go on with other data on a rank that has finished no batch yet', async () => {
    const job = await newJob(12, { commitEveryMs: 3_600_000, retries: 0 });
    const hasFinished = gate();
    const changes = [
      { onProgress: ({ rows }) => rows === 6 && hasFinished.open() },
      { process: (rows) => hasFinished.then(() => failingOn(1)(rows)) },
    ];
    const allRefuse = (code, changesOf) =>
      Promise.all(job.runRanks(2, changesOf).map((running) => refused(running, code)));
    await allRefuse('TOO_MANY_FAILURES', (rank) => changes[rank]);
    await allRefuse('WRONG_DATA', () => ({ dataset: rowsOf(range(13, -1)) }));
    await Promise.all(job.runRanks(2));
    expect(sorted(await job.ids())).toEqual(range(12));
  });

  it("another program's checkpoints, and a later release's", async () => {
    const job = await newJob(4);
    await saveSteps(job.checkpoint, [1]);
    await refused(job.run(), 'WRONG_JOB', "another program's");
    await (await CheckpointStore.open(job.checkpoint)).save(2, { jobVersion: 3 });
    await refused(job.run(), 'UNSUPPORTED_VERSION', 'version 3');
  });
});
