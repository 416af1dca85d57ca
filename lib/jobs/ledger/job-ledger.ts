/** The files that a job has written to its ledger, which its checkpoint lists, and their merging. */
import { pMapIterable } from 'p-map';
import { checksum } from '../../storage/checksum.js';
import { DogearError, quoteWhole } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import type { JobState, NamedFile } from '../commit/job-state.js';
import { asFolder, persist, type Places } from '../places.js';
import { EntryTable } from './entries.js';
import { decodeIds, encodeIds, readLedger } from './files.js';
import type { Id } from './id.js';
import { Versions } from './versions.js';

type Source = Pick<Storage, 'url' | 'get'>;

/** Files are merged once there are so many, and at least half of them at a time. */
const MOST_FILES = 16;
/** A file of ids has this size at most after a merge, which holds its ids on the heap. */
const MOST_ID_BYTES = 8 * 2 ** 20;
/** A merge holds three copies of its files, so those of versions are left alone from this size on. */
const LARGE_BYTES = 8 * 2 ** 20;

/**
 * From which file on the list is to be merged, if it is time. An older file joins only if the newer
 * ones outweigh half of it, so that an entry is rewritten a few times however long the job runs.
 */
export function mergeFrom(files: NamedFile[]): number | undefined {
  if (files.length < MOST_FILES) return undefined;
  let from = MOST_FILES / 2;
  let bytes = sizeOf(files.slice(from));
  while (from > 0 && files[from - 1].bytes <= 2 * bytes) bytes += files[--from].bytes;
  return from;
}

/**
 * The same for files of versions, whose order counts. Only the small ones after the last large one
 * are merged, until most entries are outdated, when all are.
 */
export function mergeVersionsFrom(
  files: NamedFile[],
  isMostlyOutdated: boolean,
): number | undefined {
  const first = files.findLastIndex(({ bytes }) => bytes >= LARGE_BYTES) + 1;
  if (first > 0 && isMostlyOutdated) return 0;
  const small = files.slice(first);
  const from = sizeOf(small) >= 2 * LARGE_BYTES ? 0 : mergeFrom(small);
  return from === undefined ? undefined : first + from;
}

/** Whether a file of ids may still be merged, and so stays on the list. */
export function isSmall({ bytes }: NamedFile): boolean {
  return bytes < MOST_ID_BYTES / 2;
}

/** The same ids in as few files as may be. */
export async function* mergeIds(
  storage: Storage,
  files: NamedFile[],
  column: string,
): AsyncGenerator<Uint8Array> {
  let [ids, bytes]: [Id[], number] = [[], 0];
  for await (const file of readFiles(storage, files)) {
    await decodeIds(column, file, undefined, (id) => void ids.push(id));
    if ((bytes += file.length) < MOST_ID_BYTES / 2) continue;
    yield encodeIds(column, ids);
    [ids, bytes] = [[], 0];
  }
  if (ids.length > 0) yield encodeIds(column, ids);
}

/** The last entry of each id, in one file. */
export async function mergeVersions(
  storage: Source,
  files: NamedFile[],
  keepsRemovals: boolean,
): Promise<Uint8Array> {
  return new EntryTable(await readAll(storage, files)).toFile(keepsRemovals);
}

export async function readVersions(storage: Source, files: NamedFile[]): Promise<Versions> {
  return new Versions(await readAll(storage, files));
}

async function readAll(storage: Source, files: NamedFile[]): Promise<Uint8Array[]> {
  const size = sizeOf(files);
  if (size >= 2 ** 32 - 1) {
    const problem = `The versions of the job's rows take ${size} bytes, and at most 4 GiB are read.`;
    throw new DogearError('TOO_LARGE', `${problem} Divide the input among several jobs.`);
  }
  const all = [];
  for await (const file of readFiles(storage, files)) all.push(file);
  return all;
}

/** The ids that a job has committed, of which the last may not be in its ledger yet. */
export async function readCommitted(
  { checkpoint, ledger }: Places,
  { pending, isVersioned, ledgerFiles, idColumn }: JobState,
): Promise<{ has(id: Id): boolean }> {
  // These are read first, since a copy is deleted once it is published.
  const copies = new Map<string, Uint8Array>();
  for (const file of pending.filter(({ kind }) => kind === 'ledger')) {
    const bytes = await persist(() => checkpoint.get(file.staged));
    if (bytes && checksum(file.staged, bytes) === file.checksum) copies.set(file.key, bytes);
  }
  if (isVersioned) {
    const get: Source['get'] = async (key) => copies.get(key) ?? ledger.get(key);
    return readVersions({ url: ledger.url, get }, ledgerFiles);
  }
  const ids = await readLedger(ledger, idColumn as string);
  for (const bytes of copies.values()) {
    await decodeIds(idColumn as string, bytes, undefined, (id) => void ids.add(id));
  }
  return ids;
}

/** A new job would take the rows in another's ledger for new ones, and the sink would get them twice. */
export async function checkIsUnused(ledger: Storage): Promise<void> {
  const keys = await persist(() => ledger.list(''));
  const key = keys.find((key) => key.startsWith('versions/') || key.endsWith('.parquet'));
  if (key === undefined) return;
  const url = quoteWhole(asFolder(ledger.url) + key);
  const problem = `The ledger has ${url}, of which the checkpoint knows nothing.`;
  const advice = 'Use the checkpoint that it was made with, or an empty ledger and an empty sink.';
  throw new DogearError('WRONG_JOB', `${problem} ${advice}`);
}

function readFiles(storage: Source, files: NamedFile[]): AsyncIterable<Uint8Array> {
  const read = async (file: NamedFile): Promise<Uint8Array> => {
    const bytes = await persist(() => storage.get(file.key));
    if (bytes && checksum(file.staged, bytes) === file.checksum) return bytes;
    const url = quoteWhole(asFolder(storage.url) + file.key);
    const problem = `The ledger's file ${url} ${bytes ? 'does not match its checksum' : 'is missing'}.`;
    const advice =
      'Restore it from a copy, or start afresh with another checkpoint and an empty output or sink.';
    throw new DogearError('DAMAGED_LEDGER', `${problem} ${advice}`);
  };
  return pMapIterable(files, read, { concurrency: 2 });
}

function sizeOf(files: NamedFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}
