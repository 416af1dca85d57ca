import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DogearError } from '../../lib/errors.js';
import { RowLedger } from '../../lib/jobs/index.js';
import { IdSet } from '../../lib/jobs/ledger/id-set.js';
import { toId } from '../../lib/jobs/ledger/id.js';
import { folderOf } from '../../lib/jobs/places.js';
import { openStorage } from '../../lib/storage/index.js';
import { contents, memory } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { failingOn, idsOf, newJob, range, readRows, refused, rowsOf, sorted } from './jobs.js';

const idColumn = 'id';
const UUID_FILE = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\.parquet/;

describe('a RowLedger', () => {
  it('creates its folder, skips empty batches, and writes only the ids', async () => {
    const folder = join(newFolder(), 'a/b');
    const ledger = await RowLedger.open(folder, { idColumn });
    await ledger.write([]);
    expect([readdirSync(folder), (await ledger.ids()).size]).toEqual([[], 0]);
    await ledger.write([{ id: 1, text: 'secret' }, { id: 2n }]);
    expect(readdirSync(folder)).toEqual([expect.stringMatching(`^${UUID_FILE.source}$`)]);
    expect(await readRows(await openStorage(folder))).toEqual([{ id: 1n }, { id: 2n }]);
  });

  it.each([
    [
      [0, -1, 2 ** 53 - 1, 2n ** 53n + 1n, -(2n ** 63n)],
      [1, '0', 2n ** 53n, 2n ** 64n, 0.5],
    ],
    [
      ['7', 'Zoë', '\ufeffa', '__proto__'],
      [7, 'a', ''],
    ],
  ])('gives back %o from all writers', async (ids, others) => {
    const storage = await memory();
    for (const id of ids) await (await RowLedger.open(storage, { idColumn })).write([{ id }]);
    const found = await (await RowLedger.open(storage, { idColumn })).ids();
    expect([found.size, new Set(found)]).toEqual([ids.length, new Set(ids)]);
    expect([...ids, ...others].filter((id) => found.has(id))).toEqual(ids);
  });

  it.each([[['doc-0', 'doc-1']], [[4, 5]]])(
    'gives %o or an error, whichever bit is flipped',
    async (ids) => {
      const storage = await memory();
      const ledger = await RowLedger.open(storage, { idColumn });
      await ledger.write(ids.map((id) => ({ id })));
      const [[key, sound]] = await contents(storage);
      for (let bit = 0; bit < 8 * sound.length; bit++) {
        await storage.put(key, sound.with(bit >> 3, sound[bit >> 3] ^ (1 << (bit & 7))));
        const found = await ledger.ids().then(
          (set) => [...set].sort(),
          ({ code }) => code,
        );
        if (found !== 'DAMAGED_LEDGER') expect(found).toEqual(ids);
      }
    },
  );

  it('reads and checks the files that version 2 stored', async () => {
    const folder = new URL('golden/ledger-version-2', import.meta.url);
    const ledger = await RowLedger.open(folder, { idColumn });
    expect([...(await ledger.ids())]).toEqual(['doc-0', 'doc-1']);
    const [[key, bytes]] = await contents(await openStorage(folder));
    const copy = await memory();
    await copy.put(key, bytes.with(Buffer.from(bytes).indexOf('doc-0') + 4, 0x32));
    await refused((await RowLedger.open(copy, { idColumn })).ids(), 'DAMAGED_LEDGER', 'checksum');
  });

  it('retries an error that may pass, and then fails naming the file', async () => {
    const storage = await memory();
    const errors = [];
    const put = (key, bytes) =>
      errors.length ? Promise.reject(errors.pop()) : storage.put(key, bytes);
    const ledger = await RowLedger.open({ ...folderOf(storage, ''), put }, { idColumn });
    const slow = new DogearError('STORAGE_FAILED', 'Slow down.');
    errors.push(slow, new Error('ECONNRESET'));
    await ledger.write([{ id: 1 }]);
    errors.push(...Array(5).fill(slow));
    const error = await refused(ledger.write([{ id: 2 }]), 'STORAGE_FAILED', 'Slow down.');
    expect(error.message).toMatch(UUID_FILE);
    errors.push(slow, new DogearError('STORAGE_FULL', 'Full.'));
    await refused(ledger.write([{ id: 3 }]), 'STORAGE_FULL', '.parquet');
    expect([errors, [...(await ledger.ids())]]).toEqual([[slow], [1]]);
  });

  it('reads only its own kind of file, and refuses one that is torn or has no ids', async () => {
    const storage = await memory();
    const ledger = await RowLedger.open(storage, { idColumn });
    await ledger.write([{ id: 1 }]);
    const [key] = await storage.list('');
    const torn = (await storage.get(key)).slice(0, 30);
    for (const other of [
      'a.pending.parquet',
      'a.parquet.tmp',
      'a.json',
      'b/a.parquet',
      '._a.parquet',
    ]) {
      await storage.put(other, torn);
    }
    expect([...(await ledger.ids())]).toEqual([1]);
    const other = await RowLedger.open(storage, { idColumn: 'key' });
    await refused(other.ids(), 'DAMAGED_LEDGER', key, 'no column');
    await storage.put('a.parquet', torn);
    await refused(ledger.ids(), 'DAMAGED_LEDGER', 'a.parquet');
  });

  it.each([
    [[{ id: 1 }, { key: 2 }], 'MISSING_ID', 'a row with the columns "key"'],
    [[{ id: null }], 'MISSING_ID', 'found null'],
    [[{ id: '' }], 'MISSING_ID', 'found ""'],
    [[{ id: 2 ** 53 }], 'MISSING_ID', 'found 9007199254740992'],
    [['text'], 'MISSING_ID', 'a row that is "text"'],
    [[{ id: 1 }, { id: '2' }], 'MISSING_ID', 'all strings, or all integers'],
    [[{ id: 1 }, { id: 1n }], 'DUPLICATE_ID', 'found 1 twice'],
    [{ id: 1 }, 'INVALID_ARGUMENT', 'an array'],
  ])('writes nothing of %o', async (rows, code, phrase) => {
    const storage = await memory();
    await refused((await RowLedger.open(storage, { idColumn })).write(rows), code, phrase);
    expect(await storage.list('')).toEqual([]);
  });

  it('holds ids as a Set would', () => {
    const anId = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.maxSafeInteger(), fc.nat(9));
    const law = (values) => {
      const [ids, model] = [new IdSet(), new Set()];
      for (const id of values.map(toId)) {
        if (ids.has(id) !== model.has(id) || ids.add(id) === model.has(id)) return false;
        model.add(id);
      }
      return (
        ids.size === model.size && [...ids].filter((id) => model.delete(id)).length === ids.size
      );
    };
    fc.assert(fc.property(fc.array(anId, { maxLength: 3000, size: 'max' }), law), { numRuns: 10 });
  });
});

describe('a job with an idColumn', () => {
  it('processes only new ids, in full batches, when the input has changed', async () => {
    const job = await newJob(6, { idColumn, maxFailedRows: 1, process: failingOn(2) });
    await job.run();
    job.calls.length = 0;
    const dataset = rowsOf([9, 5, 2, 8, 0, 7, 6, 1, 10]);
    expect(await job.run({ dataset })).toMatchObject({ rows: 10, failed: 1, finished: true });
    const output = await contents(job.output);
    expect(await job.run({ dataset })).toMatchObject({ rows: 10, failed: 1, finished: true });
    expect([job.calls, await contents(job.output)]).toEqual([[[9, 8, 7, 6], [10]], output]);
    expect(await job.ids()).toEqual([0, 1, 3, 4, 5, 9, 8, 7, 6, 10]);
    expect(sorted(idsOf(await readRows(job.ledger)).map(Number))).toEqual(range(11));
  });

  it('publishes no id before its result', async () => {
    const [job, ledger] = [await newJob(8, { idColumn, commitEveryMs: 3_600_000 }), await memory()];
    const putIfAbsent = () => Promise.reject(new DogearError('CLOSED', 'The output is gone.'));
    const output = { ...folderOf(job.output, ''), putIfAbsent };
    const process = (rows) => rows.filter(({ id }) => id >= 4);
    await refused(job.run({ output, ledger, process }), 'CLOSED');
    expect(await ledger.list('')).toEqual([]);
  });

  it('skips what a ledger from elsewhere has', async () => {
    const ledger = await memory();
    await (await RowLedger.open(ledger, { idColumn })).write([{ id: 1 }, { id: 3 }]);
    const job = await newJob(5, { idColumn, ledger });
    expect(await job.run()).toMatchObject({ rows: 3 });
    expect(await job.ids()).toEqual([0, 2, 4]);
  });

  it.each([
    [[0, 1, 2, 3, 4, undefined], 'MISSING_ID'],
    [[0, 1, 2, 3, 4, 1], 'DUPLICATE_ID'],
  ])('stops at the ids %o each time, and keeps what came before', async (ids, code) => {
    const job = await newJob(0, { idColumn, dataset: rowsOf(ids) });
    for (let run = 0; run < 2; run++) await refused(job.run(), code, '"id"');
    expect([await job.ids(), job.calls]).toEqual([range(4), [range(4)]]);
  });

  it('does not start over if the ids have become strings, or the ledger is gone', async () => {
    const job = await newJob(4, { idColumn });
    await job.run();
    await refused(job.run({ dataset: rowsOf(['0', '1']) }), 'MISSING_ID', 'found "0"');
    await job.ledger.deletePrefix('');
    await refused(job.run(), 'DAMAGED_LEDGER', 'finished 4 rows', 'only 0 ids');
    expect(job.calls).toHaveLength(1);
  });
});
