/** Small jobs, and what they leave behind. */
import { parquetReadObjects } from 'hyparquet';
import { expect } from 'vitest';
import { from } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { folderOf } from '../../lib/jobs/places.js';
import { openStorage } from '../../lib/storage/index.js';
import { rejection } from '../checkpoint/stores.js';
import { times } from '../state/exact.js';

export const range = (length, first = 0) => times(length, (index) => first + index);
export const rowsOf = (ids) => () => from(ids.map((id) => ({ id })));
export const idsOf = (rows) => rows.map(({ id }) => id);
export const sorted = (ids) => [...ids].sort((a, b) => a - b);

/** A job in memory that copies `count` rows, and notes in `calls` the ids of each call. */
export async function newJob(count, defaults = {}) {
  const [checkpoint, output] = [await openStorage('memory:'), await openStorage('memory:')];
  const calls = [];
  const run = (changes = {}) => {
    const { process = (rows) => rows, processRow, ...options } = { ...defaults, ...changes };
    const work = processRow
      ? { processRow: (row, call) => (calls.push([row.id]), processRow(row, call)) }
      : { process: (rows, ...call) => (calls.push(idsOf(rows)), process(rows, ...call)) };
    return runJob({
      ...{ dataset: rowsOf(range(count)), checkpoint, output },
      ...{ batchSize: 4, retryDelayMs: 0, progress: false, ...options },
      ...work,
    });
  };
  return {
    ...{ checkpoint, output, calls, run, ledger: folderOf(checkpoint, 'ledger/') },
    runRanks: (worldSize, changes = () => ({})) =>
      times(worldSize, (rank) => run({ rank, worldSize, ...changes(rank) })),
    results: () => readRows(output),
    ids: async () => idsOf(await readRows(output)),
    failures: () => readRows(output, 'failed/'),
  };
}

/** The rows of the files directly in a folder, in the order of their names. */
export async function readRows(storage, folder = '') {
  const rows = [];
  for (const key of await storage.list(folder)) {
    if (key.includes('/', folder.length)) continue;
    const bytes = new Uint8Array(await storage.get(key));
    if (key.endsWith('.parquet')) {
      rows.push(await parquetReadObjects({ file: bytes.buffer, utf8: false }));
    } else {
      const lines = Buffer.from(bytes).toString().split('\n');
      expect(lines.pop()).toBe('');
      rows.push(lines.map((line) => JSON.parse(line)));
    }
  }
  return rows.flat();
}

/** Options that stop a job once it has finished so many rows, over all runs. */
export function stopAfter(count) {
  const stop = new AbortController();
  return { signal: stop.signal, onProgress: ({ rows }) => rows >= count && stop.abort() };
}

export function failingOn(...bad) {
  return (rows) => {
    const row = rows.find(({ id }) => bad.includes(id));
    if (row) throw Object.assign(new RangeError(`Row ${row.id} is bad`), { code: 'BAD' });
    return rows;
  };
}

/** As the SDKs of paid services throw them. */
export function httpError(status, headers = {}) {
  return Object.assign(new Error(`Status ${status}`), { status, headers });
}

export const isRowError = (error) => error.status === 400;

/** A `processRow` for a service that answers 400 to these rows. */
export function rejecting(...bad) {
  return async (row) => (bad.includes(row.id) ? Promise.reject(httpError(400)) : row);
}

/** A promise that the test resolves. */
export function gate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return Object.assign(promise, { open });
}

export async function refused(promise, code, ...phrases) {
  await rejection(promise, code);
  const error = await promise.catch((error) => error);
  for (const phrase of phrases) expect(error.message).toContain(phrase);
  return error;
}

export const HOUR = 3_600_000;
export const PATIENTLY = { timeout: 30_000, interval: 5 };
