import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { from, jsonl } from '../../lib/data/index.js';
import { RowLedger } from '../../lib/jobs/index.js';
import { verifyLedger } from '../../lib/jobs/ledger/verify.js';
import { readStatus } from '../../lib/jobs/status.js';
import { catchWarnings, contents, flipBit } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { simulate } from './clock.js';
import { httpError, idsOf, isRowError, newJob, range, readRows, refused } from './jobs.js';
import { gate, PATIENTLY, rowsOf, sorted, stopAfter } from './jobs.js';
import { Table } from './sinks.js';

const errorWith = (code) => Object.assign(new Error('postgres://me:secret@db'), { code });
const down = () => Promise.reject(errorWith('23514'));

describe('a sink', () => {
  async function sinkJob(count, options = {}) {
    const sink = new Table();
    return { sink, ...(await newJob(count, { output: undefined, sink, ...options })) };
  }

  it('gets the results in order, with their types', async () => {
    const result = {
      at: new Date(1),
      big: 2n ** 70n,
      vector: new Float32Array([0.1]),
      none: undefined,
    };
    const full = (id) => ({ id, ...result, bytes: Buffer.from('a'), tags: new Set([NaN]) });
    const job = await sinkJob(10, { process: (rows) => idsOf(rows).map(full) });
    expect(await job.run()).toEqual({ rows: 10, failed: 0, skipped: 0, finished: true });
    expect(job.sink.rows).toStrictEqual(range(10).map(full));
  });

  it.each([true, false])(
    'gets large results while calls go on, with ordered: %s',
    async (ordered) => {
      const written = gate();
      const process = async ([{ id }]) => (
        id > 0 && (await written),
        [{ id, bytes: Buffer.alloc(3e6) }]
      );
      const job = await sinkJob(2, { process, ordered, batchSize: 1, commitEveryMs: 3_600_000 });
      const ids = [];
      const write = async ({ results }) => (ids.push(idsOf(results)), written.open());
      await job.run({ sink: { write } });
      expect(ids).toEqual([[0], [1]]);
    },
  );

  it('is not said to have finished before while its last commit is still to be written', async () => {
    const warnings = catchWarnings();
    const job = await sinkJob(3, { retries: 0 });
    job.sink.before = down;
    await refused(job.run(), 'SINK_FAILED');
    job.sink.before = () => {};
    await job.run();
    expect([idsOf(job.sink.rows), warnings]).toEqual([range(3), []]);
  });

  it('gets no result that would lose its type', async () => {
    const job = await sinkJob(1, { processRow: () => ({ url: new URL('file:///a') }) });
    await refused(job.run(), 'INVALID_RESULT', 'results[0].url');
  });

  it('is tried again after a lost reply, with the same key and content', async () => {
    const job = await sinkJob(10);
    job.sink.after = ({ results }) => (job.sink.writes < 3 ? (results.pop(), down()) : undefined);
    await job.run();
    expect([idsOf(job.sink.rows), job.sink.writes, job.sink.offered.size]).toEqual([
      range(10),
      3,
      1,
    ]);
  });

  it.each([
    errorWith('57P03'),
    errorWith('ECONNREFUSED'),
    new TypeError('fetch failed', { cause: errorWith('ECONNRESET') }),
    new TypeError('fetch failed', { cause: errorWith('UND_ERR_SOCKET') }),
    Object.assign(errorWith('ENOENT'), { syscall: 'connect' }),
  ])('may be away for most of a minute, and spends no retry: %o', async (error) => {
    onTestFinished(() => void vi.useRealTimers());
    const warnings = catchWarnings();
    const job = await sinkJob(10, { retries: 0 });
    let back;
    job.sink.before = async () => {
      if (Date.now() < (back ??= Date.now() + 45_000)) throw error;
    };
    await simulate(() => job.run());
    expect(idsOf(job.sink.rows)).toEqual(range(10));
    expect(inspect(warnings)).toMatch(/^(?!.*secret).*cannot be reached/s);
  });

  it('that misses a file is not taken for one that is away', async () => {
    const job = await sinkJob(10, { retries: 0 });
    job.sink.before = () => Promise.reject(Object.assign(errorWith('ENOENT'), { syscall: 'open' }));
    await refused(job.run(), 'SINK_FAILED', 'ENOENT');
    expect(job.sink.writes).toBe(1);
  });

  it('that hangs stops the job, and changes nothing when it wakes after the next run', async () => {
    const job = await sinkJob(10);
    let wake;
    job.sink.before = () => new Promise((resolve) => (wake = resolve));
    const error = await refused(job.run({ stallTimeoutMs: 50 }), 'SINK_FAILED', 'stallTimeoutMs');
    expect(error.message).toContain([...job.sink.offered.keys()][0]);
    expect(job.sink.writes).toBe(1);
    job.sink.before = () => {};
    expect(await job.run()).toMatchObject({ rows: 10, finished: true });
    await new Promise((resolve) => {
      job.sink.after = resolve;
      wake();
    });
    expect(idsOf(job.sink.rows)).toEqual(range(10));
  });

  it('that stays away stops the job after a minute', async () => {
    onTestFinished(() => void vi.useRealTimers());
    catchWarnings();
    const job = await sinkJob(10);
    const times = [];
    job.sink.before = () => (times.push(Date.now()), Promise.reject(errorWith('57P03')));
    await refused(simulate(job.run), 'SINK_FAILED', '57P03');
    expect(times.at(-1) - times[0]).toBeGreaterThan(60_000);
    expect(times.at(-1) - times[0]).toBeLessThan(120_000);
  });

  it.each(['no', '', '.spare'])(
    'that fails is offered the commit first, with %j copy damaged',
    async (ending) => {
      const job = await sinkJob(12, { maxFailedRows: 12, processRow: (row) => row });
      job.sink.before = down;
      const error = await refused(
        job.run({ dataset: rowsOf(range(8)), idColumn: 'id' }),
        'SINK_FAILED',
        '23514',
      );
      const [key] = job.sink.offered.keys();
      expect([error.message.includes(key), error.message.includes('secret')]).toEqual([
        true,
        false,
      ]);
      const spare = (await job.checkpoint.list('staging/')).find((key) => key.endsWith('.spare'));
      if (ending !== 'no') await flipBit(job.checkpoint, spare.replace('.spare', ending));
      job.sink.before = () => {};
      expect(await job.run({ idColumn: 'id' })).toMatchObject({ rows: 12, failed: 0 });
      expect([...job.sink.applied][0]).toBe(key);
      expect([idsOf(job.sink.rows), job.calls.flat()]).toEqual([range(12), range(12)]);
    },
  );

  it.each([
    [{ output: 'memory:' }, 'either output or sink'],
    [{ sink: () => {} }, 'a method write'],
    [{ versionOf: () => 1 }, 'idColumn and sink'],
    [{ allowEmptyInput: true }, 'only with versionOf'],
    [{ idColumn: 'id', versionOf: async () => 1 }, 'from versionOf'],
    [{ idColumn: 'id', versionOf: (row) => row.missing }, 'found undefined'],
  ])('is refused with %o', async (options, phrase) => {
    const job = await sinkJob(4);
    await refused(job.run(options), 'INVALID_ARGUMENT', phrase);
    expect(job.calls).toEqual([]);
  });
});

describe('versionOf', () => {
  /** A job that gives a result for each word of a text, and fails on the text "bad". */
  async function indexJob(options = {}) {
    const sink = new Table();
    const processRow = ({ id, text }) =>
      text === 'bad'
        ? Promise.reject(httpError(400))
        : (text.match(/\S+/g) ?? []).map((text) => ({ id, text }));
    const job = await newJob(0, {
      ...{ output: undefined, sink, processRow, isRowError, maxFailedRows: 9 },
      ...{ idColumn: 'id', versionOf: ({ text }) => text, ...options },
    });
    const input = (texts) => ({
      dataset: () => from(Object.entries(texts).map(([id, text]) => ({ id, text }))),
    });
    const sync = (texts, more = {}) => job.run({ ...input(texts), ...more });
    return { ...job, sink, sync, input, failed: () => readRows(job.checkpoint, 'failed/') };
  }

  it('makes the sink match the input, through edits, deletions and reverts', async () => {
    const job = await indexJob();
    const first = { a: 'one two', b: 'three', c: 'four', d: 'fünf'.repeat(40), e: 'six' };
    await job.sync(first);
    const before = job.sink.lines;
    const result = await job.sync({ a: 'uno', b: 'three', d: first.d, e: '', f: 'seven' });
    const changes = { new: 1, changed: 2, unchanged: 2, removed: 1 };
    expect(result).toEqual({ rows: 5, failed: 0, skipped: 0, finished: true, changes });
    expect(await readStatus(job.checkpoint)).toMatchObject({ changes });
    expect(job.sink.lines).toEqual(['a:uno', 'b:three', `d:${first.d}`, 'f:seven']);
    await job.sync(first);
    expect(job.sink.lines).toEqual(before);

    const done = [job.calls.length, job.sink.writes];
    expect((await job.sync(first)).changes).toMatchObject({ unchanged: 5 });
    expect([job.calls.length, job.sink.writes]).toEqual(done);
  });

  it('takes every row for a changed one under a new version of the job', async () => {
    const job = await indexJob();
    await job.sync({ a: 'one', b: 'two' }, { version: '1' });
    const { changes } = await job.sync({ a: 'one', b: 'two' }, { version: '2' });
    expect([changes.changed, job.sink.lines]).toEqual([2, ['a:one', 'b:two']]);
    await refused(job.sync({ a: 'one' }, { versionOf: undefined }), 'WRONG_JOB', 'versionOf');
  });

  it('keeps the old results of a row that fails, until it is mended, reverted or gone', async () => {
    const job = await indexJob();
    await job.sync({ a: 'one', b: 'two', c: 'three' });
    const broken = { a: 'bad', b: 'bad', c: 'bad', d: 'bad' };
    for (let run = 0; run < 2; run++)
      expect(await job.sync(broken)).toMatchObject({ rows: 3, failed: 4 });
    expect([job.sink.lines, (await job.failed()).length]).toEqual([
      ['a:one', 'b:two', 'c:three'],
      4,
    ]);
    expect(await job.sync({ a: 'uno', b: 'two' })).toMatchObject({ rows: 2, failed: 0 });
    expect([job.sink.lines, await job.failed()]).toEqual([['a:uno', 'b:two'], []]);
  });

  it('removes nothing in a run that is stopped, fails or skips a row', async () => {
    const warnings = catchWarnings();
    const job = await indexJob({ batchSize: 1 });
    await job.sync({ gone: 'old' });
    const texts = Object.fromEntries(range(9).map((i) => [`r${i}`, 'new']));
    await job.sync(texts, stopAfter(2));
    await refused(job.sync({ ...texts, z: 'bad' }, { maxFailedRows: 0 }), 'TOO_MANY_FAILURES');
    const path = join(newFolder(), 'rows.jsonl');
    writeFileSync(path, '{"id":"r0","text":"new"}\n{"id":"gone","te\n');
    await job.run({ dataset: () => jsonl(path, { onError: 'skip' }) });
    expect(job.sink.lines).toHaveLength(10);
    expect(warnings.join()).toMatch(/NOTHING_REMOVED.*skipped 1/);
  });

  it('removes nothing when the ranks found different inputs, and a row fell between them', async () => {
    const warnings = catchWarnings();
    const job = await indexJob();
    const [before, after] = [
      { a: 'one', b: 'two', c: 'three' },
      { a: 'one', c: 'three' },
    ];
    await job.sync(before);
    await Promise.all(job.runRanks(2, (rank) => job.input(rank === 0 ? after : before)));
    expect(job.sink.lines).toContain('c:three');
    expect(warnings.join()).toContain('NOTHING_REMOVED');
    await Promise.all(job.runRanks(2, () => job.input(after)));
    expect(job.sink.lines).toEqual(['a:one', 'c:three']);
  });

  it('refuses a ledger that another checkpoint has filled', async () => {
    const job = await indexJob({ ledger: newFolder() });
    await job.sync({ a: 'one' });
    await refused(job.sync({ a: 'one' }, { checkpoint: newFolder() }), 'WRONG_JOB', 'empty sink');
    expect(job.sink.lines).toEqual(['a:one']);
  });

  it('takes an empty input for the end of all rows only when told to', async () => {
    const job = await indexJob();
    await job.sync({ a: 'one' });
    await refused(job.sync({}), 'EMPTY_INPUT', 'allowEmptyInput');
    expect(job.sink.lines).toEqual(['a:one']);
    expect(await job.sync({}, { allowEmptyInput: true })).toMatchObject({ rows: 0 });
    expect([job.sink.lines, (await job.sync({ a: 'one' })).changes.new]).toEqual([[], 1]);
  });

  it('keeps integer ids apart, however large', async () => {
    const job = await indexJob({ versionOf: () => 1, processRow: (row) => row });
    await job.run({ dataset: rowsOf([0, -7, 2n ** 62n, 2n ** 62n + 1n]) });
    await job.run({ dataset: rowsOf([2n ** 62n]) });
    expect(idsOf(job.sink.rows)).toEqual([2n ** 62n]);
    await refused(job.run({ dataset: rowsOf([5, 2n ** 62n, 5]) }), 'DUPLICATE_ID', '5');
  });

  it('refuses a damaged ledger, which verify finds too', async () => {
    const job = await indexJob();
    await job.sync({ a: 'one' });
    expect(await verifyLedger(job.checkpoint)).toEqual({ ids: 1, problems: [] });
    const [key] = await job.ledger.list('');
    await flipBit(job.ledger, key);
    await refused(job.sync({ a: 'one' }), 'DAMAGED_LEDGER', key);
    expect((await verifyLedger(job.checkpoint)).problems).toHaveLength(1);
  });

  it('merges large files of its ledger too, once most of them is outdated', async () => {
    const job = await indexJob({ sink: { write: async () => {} }, processRow: () => {} });
    const id = 'x'.repeat(9e6);
    for (const text of ['1', '2', '3', '3']) await job.sync({ [id]: text });
    expect(await job.ledger.list('')).toHaveLength(1);
    expect((await job.sync({ [id]: '3' })).changes).toMatchObject({ unchanged: 1 });
  });

  it('has a ledger that does not grow with the runs', async () => {
    const job = await indexJob();
    const size = async () =>
      [...(await contents(job.ledger))].reduce((sum, [, { length }]) => sum + length, 0);
    const textsOf = (run) => ({ a: `${run}`, kept: 'same', [`r${run}`]: 'brief' });
    await job.sync(textsOf(0));
    const first = await size();
    for (const run of range(40, 1)) await job.sync(textsOf(run));
    expect((await job.ledger.list('')).length).toBeLessThanOrEqual(18);
    expect(await size()).toBeLessThan(12 * first);
    expect(job.sink.lines).toEqual(['a:40', 'kept:same', 'r40:brief']);
  });
});

it.each([
  ['ids', {}],
  ['versions', { versionOf: () => 1 }],
])('writes once an id that two ranks read, by %s', async (_, options) => {
  catchWarnings();
  const [sink, second] = [new Table(), gate()];
  const job = await newJob(0, {
    output: undefined,
    sink,
    idColumn: 'id',
    batchSize: 1,
    ...options,
  });
  // Rank 1 comes to the id only once rank 0 has committed it, and logs it before the next commit.
  const processRow = async (row) => (row.id === 1 && (await second), row);
  const ids = [0, 1, 2, 3, 4, 5, 6, 0];
  const runs = job.runRanks(2, () => ({ dataset: rowsOf(ids), processRow, commitEveryMs: 300 }));
  const ended = Promise.all(runs.map((run) => refused(run, 'DUPLICATE_ID')));
  await vi.waitFor(() => expect(idsOf(sink.rows)).toContain(0), PATIENTLY);
  second.open();
  await ended;
  expect(await job.run({ dataset: rowsOf(range(7)), processRow })).toMatchObject({ rows: 7 });
  expect(sorted(idsOf(sink.rows))).toEqual(range(7));
});

it("merges a job's files of ids, and leaves alone those of others", async () => {
  const job = await newJob(0, { idColumn: 'id' });
  await job.run();
  const ledger = await RowLedger.open(job.ledger, { idColumn: 'id' });
  await ledger.write([{ id: -1 }]);
  const [foreign] = await job.ledger.list('');
  for (const count of range(36, 1)) await job.run({ dataset: rowsOf(range(count)) });
  const keys = await job.ledger.list('');
  expect([keys.length <= 18, keys.includes(foreign)]).toEqual([true, true]);
  expect([sorted(await ledger.ids()), job.calls.flat()]).toEqual([range(37, -1), range(36)]);
});
