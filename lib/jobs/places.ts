/** The storages of a job, and what all who write to them share. */
import pRetry from 'p-retry';
import { DogearError, quoteWhole } from '../errors.js';
import type { Storage } from '../storage/index.js';
import { toStorage, type Location } from '../storage/location.js';

export interface Places {
  checkpoint: Storage;
  /** For a job without output it is the checkpoint's, which then holds `failed/`. */
  output: Storage;
  ledger: Storage;
}

export async function openPlaces(
  locations: { checkpoint: Location } & Partial<Record<keyof Places, Location>>,
): Promise<Places> {
  const checkpoint = await toStorage(locations.checkpoint);
  const output = locations.output === undefined ? undefined : await toStorage(locations.output);
  const ledger =
    locations.ledger === undefined
      ? folderOf(checkpoint, 'ledger/')
      : await toStorage(locations.ledger);
  const urls = [checkpoint, output, ledger].flatMap((storage) => storage?.url ?? []).map(asFolder);
  const shared = urls.find((url, index) => urls.indexOf(url) !== index);
  if (shared) {
    const problem = `Two of checkpoint, output and ledger are at ${quoteWhole(shared)}.`;
    throw new DogearError('INVALID_ARGUMENT', `${problem} Give each a folder of its own.`);
  }
  return { checkpoint, output: output ?? checkpoint, ledger };
}

export function asFolder(url: string): string {
  return url.endsWith('/') ? url : `${url}/`;
}

export function folderOf(storage: Storage, folder: string): Storage {
  return {
    url: asFolder(storage.url) + folder,
    get: (key, range) => storage.get(folder + key, range),
    put: (key, bytes) => storage.put(folder + key, bytes),
    putIfAbsent: (key, bytes) => storage.putIfAbsent(folder + key, bytes),
    list: async (prefix) =>
      (await storage.list(folder + prefix)).map((key) => key.slice(folder.length)),
    delete: (key) => storage.delete(folder + key),
    deletePrefix: (prefix) => storage.deletePrefix(folder + prefix),
  };
}

/** Repeats a call while its error may pass. A full disk or a missing permission does not. */
export function persist<T>(call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return pRetry(call, {
    retries: 4,
    minTimeout: 100,
    signal,
    shouldRetry: ({ error }) => !(error instanceof DogearError) || error.code === 'STORAGE_FAILED',
  });
}

/** The storage with every call repeated, as by `persist`. */
export function persistent(storage: Storage): Storage {
  return {
    url: storage.url,
    get: (key, range) => persist(() => storage.get(key, range)),
    put: (key, bytes) => persist(() => storage.put(key, bytes)),
    putIfAbsent: (key, bytes) => persist(() => storage.putIfAbsent(key, bytes)),
    list: (prefix) => persist(() => storage.list(prefix)),
    delete: (key) => persist(() => storage.delete(key)),
    deletePrefix: (prefix) => persist(() => storage.deletePrefix(prefix)),
  };
}

/** Matches the keys of published files, and captures `failed/` and the number. */
export const PART = /^(failed\/)?part-(\d{10})\.(jsonl|parquet)$/;

export const pad = (number: number): string => String(number).padStart(10, '0');
export const partName = (number: number): string => `part-${pad(number)}`;
export const failedKey = (number: number): string => `failed/${partName(number)}.jsonl`;
/** The second copy of a staged file. */
export const spareKey = (staged: string): string => `${staged}.spare`;
/** In the checkpoint's storage. It holds all that one run writes but has not published. */
export const stagingFolder = (generation: number): string => `staging/${pad(generation)}/`;
